//! NIfTI-1 and NIfTI-2: one file or a pair, plain or gzipped.

mod affine;
mod header;
mod pair;
mod read;
mod write;

pub(crate) use pair::pair;
pub(crate) use read::read;
pub(crate) use write::{file_axes, write};
