//! The test suite: one binary, whose modules mirror the source tree.

mod mri;
