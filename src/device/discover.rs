//! Finding the machine's devices, and saying what to install where there are none.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;

use super::{DeviceInfo, PlatformInfo};
use crate::{Error, ErrorKind, Result};

const INSTALL: &str = "install your GPU's driver, or PoCL to run on the CPU (`apt install pocl-opencl-icd`)";

/// All OpenCL devices of this machine.
///
/// # Errors
/// There is no loader or no driver; the message says what to install.
pub fn devices() -> Result<&'static [DeviceInfo]> {
    // Loaders and drivers race when several threads enumerate at once, so only one ever does.
    static FOUND: OnceLock<Result<Vec<DeviceInfo>, String>> = OnceLock::new();
    FOUND.get_or_init(enumerate).as_deref().map_err(|message| Error::new(ErrorKind::NoDriver, message))
}

fn enumerate() -> Result<Vec<DeviceInfo>, String> {
    let platforms = match keeping_variable("OCL_ICD_FILENAMES", get_platforms) {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(format!("no OpenCL loader (libOpenCL) was found; {INSTALL}"));
        }
        other => other.unwrap_or_default(),
    };
    let mut found = Vec::new();
    for platform in platforms {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            let query = |platform| DeviceInfo::query(found.len(), platform, Device::new(id));
            match PlatformInfo::query(&platform).and_then(query) {
                Ok(device) => found.push(device),
                Err(code) => log::warn!("an OpenCL device does not answer ({code}) and is left out"),
            }
        }
    }
    let has_nvidia = found.iter().any(|device| device.vendor.contains("NVIDIA"));
    let hint = if has_nvidia { None } else { unregistered_nvidia(Path::new("/")) };
    match (found.is_empty(), hint) {
        (true, hint) => {
            Err(format!("no OpenCL driver offers a device; {}", hint.as_deref().unwrap_or(INSTALL)))
        }
        (false, hint) => {
            hint.inspect(|hint| log::warn!("{hint}"));
            Ok(found)
        }
    }
}

/// The Khronos loader splits its list of drivers in place, which would leave child processes only the first.
fn keeping_variable<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let before = std::env::var_os(name);
    let result = work();
    if let Some(value) = before.filter(|value| std::env::var_os(name).as_ref() != Some(value)) {
        // SAFETY: Rust's readers of the environment take a lock. For others, the variable exists, so the C
        // library swaps one pointer and frees nothing; the loader has just written the old text with no lock.
        unsafe { std::env::set_var(name, value) };
    }
    result
}

/// Container runtimes mount NVIDIA's libraries, but not the file by which the loader finds them.
fn unregistered_nvidia(root: &Path) -> Option<String> {
    const LIBRARY: &str = "libnvidia-opencl.so.1";
    const FOLDERS: [&str; 4] =
        ["usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64", "usr/local/nvidia/lib64"];
    let present = FOLDERS.iter().any(|folder| root.join(folder).join(LIBRARY).exists());
    let mut files = fs::read_dir(root.join("etc/OpenCL/vendors")).into_iter().flatten().flatten();
    let registered =
        files.any(|file| fs::read_to_string(file.path()).is_ok_and(|text| text.contains("nvidia")));
    (present && !registered).then(|| {
        format!(
            "NVIDIA's OpenCL driver is installed but not registered; register it with \
             `mkdir -p /etc/OpenCL/vendors && echo {LIBRARY} > /etc/OpenCL/vendors/nvidia.icd`"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_with_no_icd_file_gets_the_command_that_registers_it() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        };
        assert_eq!(unregistered_nvidia(root.path()), None);
        write("usr/lib64/libnvidia-opencl.so.1", "");
        write("etc/OpenCL/vendors/pocl.icd", "libpocl.so");
        assert!(unregistered_nvidia(root.path()).unwrap().contains("> /etc/OpenCL/vendors/nvidia.icd"));
        write("etc/OpenCL/vendors/nvidia.icd", "libnvidia-opencl.so.1\n");
        assert_eq!(unregistered_nvidia(root.path()), None);
    }
}
