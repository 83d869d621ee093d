//! The OpenCL layer: every `unsafe` block and every call into the driver is in this module.
#![allow(unsafe_code)]

mod buffer;
mod discover;
mod dump;
mod event;
mod info;
mod limits;
mod open;
mod pool;
mod program;
mod status;
mod traits;
mod transfer;
mod watch;

pub(crate) use buffer::Buffer;
pub use discover::devices;
pub use dump::system_summary;
pub(crate) use event::Command;
pub use event::Event;
pub use info::{DeviceInfo, DeviceType, PlatformInfo};
pub use limits::{Limits, Schedule};
pub(crate) use open::OpenDevice;
pub use pool::MemoryUse;
pub(crate) use program::{Binary, KernelLimits, NativeKernel, Parameter, Signature, Space};
pub use status::{name_opencl_error, opencl_error_name};
pub(crate) use traits::select;
pub use traits::{DeviceTraits, PlatformTraits};
pub(crate) use transfer::Rows;
pub(crate) use watch::Logged;
