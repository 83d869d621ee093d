//! Medical-image processing and MRI reconstruction on any OpenCL device.

// `processes` names the framework as a user's crate would; `tests/public_api.rs` holds it to that.
extern crate self as clarmor;

mod bytes;
mod data;
mod error;
pub mod io;
#[path = "../processes/mod.rs"]
pub mod processes;

pub use bytes::Bytes;
pub use data::{Acquisition, Axis, Data, Desc, Element, ElementType, Geometry, Meta, Shape, part};
pub use error::{Error, ErrorKind, Result};
pub use {ndarray, num_complex};
