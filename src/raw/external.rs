//! Exchanging data with CUDA or Vulkan, with no way through the host.

use std::os::fd::OwnedFd;

use super::task;
use crate::device::external::{Exchange, Imported};
use crate::{Context, DataHandle, Error, Event, Result};

/// Memory of the current device that another API has allocated, and exported as an opaque file descriptor.
///
/// That API must have finished with the memory before each copy, and may use it again once the copy's event is done.
/// [`DeviceInfo::sharing_uuid`](crate::DeviceInfo::sharing_uuid) tells whether both mean the same device.
pub struct ExternalMemory(Imported);

impl ExternalMemory {
    /// Imports an allocation of so many `bytes`.
    ///
    /// # Errors
    /// The device lacks the extension `cl_khr_external_memory_opaque_fd`, or refuses the file.
    pub fn import(cx: &Context, file: OwnedFd, bytes: usize) -> Result<Self> {
        cx.devices[cx.current].import(file, bytes).map(Self)
    }

    /// Overwrites the main array of `target` with the start of this memory.
    pub fn copy_into(&self, cx: &mut Context, target: DataHandle) -> Result<Event> {
        let bytes = self.bytes_of(cx, target)?;
        task(cx, "import", &[], &[target], |task| {
            self.0
                .exchange(task.queue, Exchange::Into(task.outputs[0]), bytes)
        })
    }

    /// Overwrites the start of this memory with the main array of `source`.
    pub fn copy_from(&self, cx: &mut Context, source: DataHandle) -> Result<Event> {
        let bytes = self.bytes_of(cx, source)?;
        task(cx, "export", &[source], &[], |task| {
            self.0
                .exchange(task.queue, Exchange::From(task.inputs[0]), bytes)
        })
    }

    fn bytes_of(&self, cx: &Context, data: DataHandle) -> Result<usize> {
        let desc = cx.desc(data)?;
        if !self.0.is_on(&cx.devices[cx.current]) {
            return Err(Error::parameter(
                "the external memory was imported into another app or device",
            ));
        }
        if desc.bytes() > self.0.bytes {
            return Err(Error::shape(format!(
                "{desc} does not fit into external memory of {} bytes",
                self.0.bytes
            )));
        }
        Ok(desc.bytes())
    }
}
