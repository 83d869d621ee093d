//! Device memory that another API has allocated (`cl_khr_external_memory_opaque_fd`).

use std::ffi::{CStr, c_void};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::ptr;

use opencl3::command_queue::{CommandQueue, enqueue_copy_buffer};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{cl_command_queue, cl_event, cl_mem};

use super::status::{While, failure};
use super::{DeviceInfo, OpenDevice};
use crate::{Error, Result};

const EXTENSION: &str = "cl_khr_external_memory_opaque_fd";
/// `CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR`
const OPAQUE_FD: u64 = 0x2060;

/// Takes memory from its other user, or gives it back.
type HandOver = unsafe extern "system" fn(
    cl_command_queue,
    u32,
    *const cl_mem,
    u32,
    *const cl_event,
    *mut cl_event,
) -> i32;

/// Memory that has been imported into one device's context.
pub(crate) struct Imported {
    native: Buffer<u8>,
    pub(crate) bytes: usize,
    /// The identity of the device that imported it.
    device: u64,
    acquire: HandOver,
    release: HandOver,
}

/// Which way a copy goes, and the app's own buffer at its other end.
#[derive(Clone, Copy)]
pub(crate) enum Exchange {
    Into(cl_mem),
    From(cl_mem),
}

impl DeviceInfo {
    /// The UUID by which other APIs know it, if it can [import](crate::raw::ExternalMemory) their memory.
    pub fn sharing_uuid(&self) -> Option<[u8; 16]> {
        let imports = self.extensions.iter().any(|name| name == EXTENSION);
        imports.then(|| self.native.uuid_khr().ok()).flatten()
    }

    fn hand_over(&self, name: &CStr) -> Option<HandOver> {
        let library = cl3::load_library().as_ref().ok()?;
        let address = library.clGetExtensionFunctionAddressForPlatform(
            self.native.platform().ok()?,
            name.as_ptr(),
        )?;
        // SAFETY: the extension gives both of its functions this signature, and a null address becomes `None`.
        unsafe { std::mem::transmute::<*mut c_void, Option<HandOver>>(address) }
    }
}

impl OpenDevice {
    pub(crate) fn import(&self, file: OwnedFd, bytes: usize) -> Result<Imported> {
        let info = self.info;
        let names = [
            c"clEnqueueAcquireExternalMemObjectsKHR",
            c"clEnqueueReleaseExternalMemObjectsKHR",
        ];
        let (Some(_), [Some(acquire), Some(release)]) =
            (info.sharing_uuid(), names.map(|name| info.hand_over(name)))
        else {
            return Err(Error::unsupported(format!(
                "{} cannot import memory, as it lacks {EXTENSION}",
                info.name
            )));
        };
        let properties = [OPAQUE_FD, file.as_raw_fd() as u64, 0];
        // SAFETY: the list ends in 0 and names an open file, which the driver checks. There is no host pointer.
        let native = unsafe {
            Buffer::create_with_properties(
                &self.context,
                properties.as_ptr(),
                CL_MEM_READ_WRITE,
                bytes,
                ptr::null_mut(),
            )
        };
        let native = native.during(format_args!("importing memory into {}", info.name))?;
        // From here on the file is the driver's, which closes it with the buffer.
        let _ = file.into_raw_fd();
        Ok(Imported {
            native,
            bytes,
            device: self.identity,
            acquire,
            release,
        })
    }
}

impl Imported {
    pub(crate) fn is_on(&self, device: &OpenDevice) -> bool {
        self.device == device.identity
    }

    /// Enqueues a copy of its first `bytes`, for which OpenCL takes it from its other user.
    pub(crate) fn exchange(&self, queue: &CommandQueue, way: Exchange, bytes: usize) -> Result<()> {
        let own = self.native.get();
        let hand_over = |function: HandOver| {
            // SAFETY: `own` is a list of one live buffer of the queue's context, and no event is given or asked for.
            match unsafe { function(queue.get(), 1, &own, 0, ptr::null(), ptr::null_mut()) } {
                0 => Ok(()),
                code => Err(failure("handing over external memory", code)),
            }
        };
        let (from, to) = match way {
            Exchange::Into(target) => (own, target),
            Exchange::From(source) => (source, own),
        };
        hand_over(self.acquire)?;
        // SAFETY: both are live buffers, against whose sizes the driver checks the range.
        let copied =
            unsafe { enqueue_copy_buffer(queue.get(), from, to, 0, 0, bytes, 0, ptr::null()) };
        let copied = copied
            .map(|event| drop(opencl3::event::Event::new(event)))
            .map_err(|code| failure("copying external memory", code));
        copied.and(hand_over(self.release))
    }
}
