//! One module for each format, and the tables that lead to them. No format imports a table or the dispatcher.

mod bids;
mod binary;
mod bruker;
pub(super) mod cfl;
pub(super) mod dicom;
mod fastmri;
pub(super) mod foreign;
mod ge;
mod hdf5;
pub(super) mod input;
pub(super) mod mat;
pub(crate) mod mrd;
mod nifti;
pub(super) mod numpy;
mod output;
mod picture;
mod pulseq;
pub(super) mod raw_formats;
pub(super) mod table;
mod twix;
