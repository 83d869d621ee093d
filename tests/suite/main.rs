//! The test suite: one binary, whose modules mirror the source tree.

mod framework;
mod mri;
mod support;
