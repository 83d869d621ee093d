//! NIfTI-1 and NIfTI-2: one file or a pair, plain or gzipped.

mod affine;
mod header;
mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;
