//! MRD (ISMRMRD) raw data in HDF5: a group with an XML header, `xml`, and one record for each readout, `data`.

mod heap;
mod read;
mod record;
mod write;
mod xml;

pub(super) use read::read;
pub(super) use write::write;
