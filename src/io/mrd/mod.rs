//! MRD (ISMRMRD) raw data in HDF5: a group with an XML header, `xml`, and one record for each readout, `data`.

mod element;
mod heap;
mod read;
mod record;
mod study;
mod write;
mod xml;

pub(super) use read::{read, recording};
pub(super) use write::{write, write_recording};
