//! The test suite: one binary, whose modules mirror the source tree.

mod array;
mod framework;
mod mri;
mod support;
