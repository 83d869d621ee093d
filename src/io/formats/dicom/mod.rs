//! DICOM images: a file or a folder in, a series out.
//!
//! Reading goes from the files of a `folder` to their `frame`s, which fall into `series`; one of those is sorted into
//! a `volume`, and only then are its `pixels` decoded.

mod attributes;
mod codecs;
mod contrast;
mod course;
mod csa;
mod dataset;
mod echo_planar;
mod file;
mod folder;
mod frame;
mod jpeg2000;
mod mosaic;
mod pixels;
mod quantise;
mod read;
mod same_scan;
mod sequence;
mod series;
mod study;
mod target;
mod vendors;
mod volume;
mod write;

pub(crate) use folder::{files_below, find};
pub(crate) use read::read;
pub(crate) use series::Listed;
pub(crate) use series::choices;
pub(crate) use target::is_series_file;
pub(crate) use target::{check_folder, is_folder_name, occupant};
pub(crate) use write::write;
