//! The test suite: one binary, whose modules mirror the source tree.

mod array;
mod fourier;
mod framework;
mod mri;
mod support;
