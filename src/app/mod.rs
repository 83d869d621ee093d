//! The application object.

mod background;
mod processes;

pub use background::Background;
pub use processes::ProcessHandle;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use crate::device::{OpenDevice, select};
use crate::kernel::DiskCache;
use crate::{Context, DataHandle, DeviceTraits, Limits, PlatformTraits, Result, Schedule, io};

/// Picks devices by their traits, and holds the data and processes that work on them.
///
/// Most of its methods are those of [`Context`], to which it derefs.
pub struct ClApp {
    processes: processes::Processes,
    context: Context,
}

impl ClApp {
    /// Opens the fastest device that has these traits, or all of them for [`DeviceTraits::all`].
    pub fn new(platform: PlatformTraits, device: DeviceTraits) -> Result<Self> {
        Self::builder().platform(platform).device(device).build()
    }

    /// For an app with further settings.
    pub fn builder() -> ClAppBuilder {
        ClAppBuilder::default()
    }

    /// Reads a file; see [`io::load`].
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<DataHandle> {
        self.section("load", |cx| Ok(cx.add(io::load(path)?)))
    }

    /// Waits for data and writes it to a file; see [`io::save`].
    pub fn save(&mut self, handle: DataHandle, path: impl AsRef<Path>) -> Result<()> {
        self.section("save", |cx| io::save(&cx.get(handle)?, path))
    }
}

impl Deref for ClApp {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl DerefMut for ClApp {
    fn deref_mut(&mut self) -> &mut Context {
        &mut self.context
    }
}

/// The settings of a [`ClApp`]. What is not set comes from the environment variable named beside it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ClAppBuilder {
    platform: PlatformTraits,
    device: Option<DeviceTraits>,
    memory: Option<u64>,
    largest_buffer: Option<u64>,
    schedule: Option<Schedule>,
    least_limits: Option<bool>,
    synchronous: Option<bool>,
    cache: Option<Option<DiskCache>>,
}

impl ClAppBuilder {
    /// The traits of the platform.
    pub fn platform(self, platform: PlatformTraits) -> Self {
        Self { platform, ..self }
    }

    /// The traits of the device (`CLARMOR_DEVICE`).
    pub fn device(self, device: DeviceTraits) -> Self {
        Self { device: Some(device), ..self }
    }

    /// The most bytes to hold on each device.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// The most bytes to hold in one buffer, to test for a device that allows less than this one.
    pub fn largest_buffer(self, bytes: u64) -> Self {
        Self { largest_buffer: Some(bytes), ..self }
    }

    /// Forces a schedule, to test kernels for another kind of device (`CLARMOR_SCHEDULE`). A CPU with the
    /// GPU schedule acts as a small GPU: memory of its own, 32 KiB of local memory and 256 items a group.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule: Some(schedule), ..self }
    }

    /// Lowers any device's limits to 32 KiB of local memory and 256 items a group, to test kernels for the smallest
    /// (`CLARMOR_LEAST_LIMITS=1`).
    pub fn least_limits(self, on: bool) -> Self {
        Self { least_limits: Some(on), ..self }
    }

    /// Waits after each kernel, so that a fault is blamed on the one that caused it (`CLARMOR_SYNC=1`).
    pub fn synchronous(self, on: bool) -> Self {
        Self { synchronous: Some(on), ..self }
    }

    /// The folder for compiled programs, or `None` to keep none (`CLARMOR_CACHE`, a folder or `off`).
    pub fn cache(self, folder: Option<PathBuf>) -> Self {
        Self { cache: Some(folder.map(DiskCache::new)), ..self }
    }

    /// Opens the devices.
    pub fn build(self) -> Result<ClApp> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let traits = self.device.map_or_else(DeviceTraits::from_env, Ok)?;
        let schedule = self
            .schedule
            .map(Ok)
            .or_else(|| variable("CLARMOR_SCHEDULE").map(|name| name.parse()))
            .transpose()?;
        let is_on = |name| variable(name).is_some_and(|value| value != "0");
        let synchronous = self.synchronous.unwrap_or_else(|| is_on("CLARMOR_SYNC"));
        let least_limits = self.least_limits.unwrap_or_else(|| is_on("CLARMOR_LEAST_LIMITS"));
        let open = |info| {
            let mut limits = Limits::of(info, schedule);
            if least_limits {
                limits = limits.least();
            }
            limits.memory = limits.memory.min(self.memory.unwrap_or(u64::MAX));
            limits.largest_buffer = limits.largest_buffer.min(self.largest_buffer.unwrap_or(u64::MAX));
            OpenDevice::new(info, limits, synchronous)
        };
        let devices = select(&self.platform, &traits)?.into_iter().map(open).collect::<Result<_>>()?;
        let context = Context::new(devices, self.cache.unwrap_or_else(DiskCache::from_env));
        Ok(ClApp { processes: processes::Processes::default(), context })
    }
}
