//! MRD (ISMRMRD): raw data and images, in HDF5 or as a stream.
//!
//! Raw data in HDF5 is a group with an XML header, `xml`, and one record for each readout, `data`.

mod content;
mod element;
mod heap;
pub(crate) mod image;
mod read;
mod received;
mod record;
pub(crate) mod stream;
mod study;
mod write;
mod xml;

pub(super) use content::{read, recording, write, write_recording};
pub(super) use read::parse_header;
pub(crate) use received::save_received;
