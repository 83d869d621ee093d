//! Medical-image processing and MRI reconstruction on any OpenCL device.
//!
//! A [`ClApp`] opens devices and holds [`Data`] behind [`DataHandle`]s. A [`Process`] turns data into new data,
//! and processes [chain](Process::then).
//!
//! | To | See |
//! |---|---|
//! | Reconstruct a scan | [`processes::mri::Recon`] |
//! | Reconstruct from file to file, or a whole cohort | [`processes::mri::ReconOptions`], [`batch`] |
//! | Use a built-in process | [`processes`] |
//! | Write a process or launch a kernel | [`KernelTask`], [`Process`], [`Call`] |
//! | Solve an inverse problem of your own | [`processes::solve`], [`processes::fourier::Transform`] |
//! | Read and write files | [`io`] |
//! | Offer a process on the command line | [`registry`], [`cli::main`] |

// `processes` names the framework as a user's crate would; `tests/public_api.rs` holds it to that.
extern crate self as clarmor;

mod app;
pub mod batch;
mod bytes;
pub mod cli;
mod compare;
mod context;
mod data;
mod device;
mod digest;
mod error;
pub mod host;
pub mod io;
mod journal;
mod kernel;
mod pipeline;
mod process;
#[path = "../processes/mod.rs"]
pub mod processes;
mod profile;
pub mod raw;
mod redact;
pub mod registry;
pub mod report;
mod serve;
pub mod view;

pub use app::{Background, ClApp, ClAppBuilder, ProcessHandle};
pub use bytes::Bytes;
pub use compare::Comparison;
pub use context::{
    Context, Counts, DataHandle, Footprint, HostArrays, Layout, Progress, Scope, SolveState, View,
};
pub use data::{Access, Patient, Scanner, Sequence, Series, Study};
pub use data::{
    Acquisition, Axis, AxisRole, Bands, Data, Desc, Element, ElementType, Geometry, Meta, Piece,
    Quantity, Selection, Shape, Stack, part,
};
pub use device::{
    DeviceInfo, DeviceTraits, DeviceType, Edge, Event, Limits, MemoryUse, PlatformInfo,
    PlatformTraits, Sampler, Schedule,
};
pub use device::{devices, name_opencl_error, opencl_error_name, system_summary};
pub use error::{Error, ErrorKind, Result};
pub use kernel::{
    Arg, BoundKernel, Call, Number, Operand, Program, Range, Source, Value, round_up,
};
pub use pipeline::{Pipeline, Steps};
pub use process::{
    Chain, Chunked, HostTask, KernelTask, Outputs, Ports, Process, Recipe, Step, expect_inputs,
};
pub use profile::{ProcessTime, Profile, Total};
pub use {ndarray, num_complex};

/// What nearly every application and process needs: `use clarmor::prelude::*`.
pub mod prelude {
    pub use crate::{Arg, BoundKernel, Range, Source};
    pub use crate::{Axis, Data, DataHandle, Desc, ElementType, Shape, View, part};
    pub use crate::{Chain, KernelTask, Outputs, Ports, Process, Step, expect_inputs};
    pub use crate::{ClApp, Context, DeviceTraits, Error, PlatformTraits, Result};
    pub use num_complex::Complex32;
}

/// The manual's code, which runs with the doctests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/guide/writing-a-process.md"), include_str!("../docs/reference/devices.md"))]
mod manual {}
