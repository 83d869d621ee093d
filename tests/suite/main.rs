//! The test suite: one binary, whose modules mirror the source tree.

mod array;
mod cli;
mod fourier;
mod framework;
mod imaging;
mod io;
mod motion;
mod mri;
mod oclgrind;
mod pipeline;
mod registry;
mod solve;
mod support;
