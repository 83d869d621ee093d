//! The OpenCL layer: every `unsafe` block and every call into the driver is in this module.
#![allow(unsafe_code)]

mod buffer;
mod bypass;
mod discover;
mod dump;
mod event;
#[cfg(unix)]
pub(crate) mod external;
mod image;
mod info;
mod limits;
mod missing;
mod open;
mod pool;
mod process_limit;
mod program;
mod rows;
mod staging;
mod status;
mod traits;
mod transfer;
mod turns;
mod watch;

pub(crate) use buffer::{Buffer, WaitList};
pub use discover::devices;
pub use dump::system_summary;
pub(crate) use event::Command;
pub use event::Event;
pub(crate) use image::ImageForm;
pub use image::{Edge, Sampler};
pub use info::{DeviceInfo, DeviceType, PlatformInfo};
pub use limits::{Limits, Schedule};
pub(crate) use missing::INSTALL_POCL;
pub(crate) use open::OpenDevice;
pub use pool::MemoryUse;
pub(crate) use process_limit::ProcessLimit;
pub(crate) use program::{Binary, KernelLimits, NativeKernel, Parameter, Signature, Space};
pub(crate) use rows::Rows;
pub(crate) use status::failure;
pub use status::{name_opencl_error, opencl_error_name};
pub(crate) use traits::select;
pub use traits::{DeviceTraits, PlatformTraits};
pub(crate) use watch::Logged;
