//! Building programs, once each.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::{DiskCache, Source, build_log, cache};
use crate::device::{Binary, Signature};
use crate::profile::Activity;
use crate::{Context, DeviceInfo, Error, ErrorKind, Limits, Result};

/// Each new size of data may bring programs of its own, so an app that serves for long forgets the oldest.
const MOST_PROGRAMS: usize = 512;

/// A [`Source`] that is built for one device of one app. Clones are cheap.
#[derive(Clone)]
pub struct Program(Arc<Built>);

struct Built {
    source: Source,
    binary: Binary,
    app: u32,
    device: usize,
}

impl Program {
    /// The name of its first source file.
    pub fn name(&self) -> &str {
        self.0.source.name()
    }

    /// The names of its kernels, in alphabetical order.
    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.binary()
            .signatures
            .iter()
            .map(|signature| signature.name.as_str())
    }

    /// The name of kernel number `index` of [`kernel_names`](Self::kernel_names).
    pub fn kernel_name(&self, index: usize) -> Result<&str> {
        self.kernel_names()
            .nth(index)
            .ok_or_else(|| self.no_kernel(format_args!("number {index}")))
    }

    pub(crate) fn binary(&self) -> &Binary {
        &self.0.binary
    }

    pub(crate) fn signature(&self, kernel: &str) -> Result<&Signature> {
        let found = self
            .binary()
            .signatures
            .iter()
            .find(|signature| signature.name == kernel);
        found.ok_or_else(|| self.no_kernel(format_args!("`{kernel}`")))
    }

    /// The index of its device in `cx`.
    pub(super) fn device_in(&self, cx: &Context) -> Result<usize> {
        if self.0.app != cx.store.app() {
            return Err(Error::new(
                ErrorKind::Launch,
                format!("{} was built by another app", self.name()),
            ));
        }
        Ok(self.0.device)
    }

    fn no_kernel(&self, wanted: fmt::Arguments) -> Error {
        let known = self.kernel_names().collect::<Vec<_>>().join(", ");
        Error::new(
            ErrorKind::Launch,
            format!(
                "{} has no kernel {wanted}; its kernels are: {known}",
                self.name()
            ),
        )
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.name()).finish()
    }
}

/// The programs of one app.
pub(crate) struct Programs {
    all: Vec<Program>,
    by_key: HashMap<(usize, String), Program>,
    disk: Option<DiskCache>,
    unsaved: Vec<(String, Program)>,
}

impl Programs {
    pub(crate) fn new(disk: Option<DiskCache>) -> Self {
        Self {
            all: Vec::new(),
            by_key: HashMap::new(),
            disk,
            unsaved: Vec::new(),
        }
    }

    pub(crate) fn disk(&self) -> Option<&DiskCache> {
        self.disk.as_ref()
    }

    /// Plans that use the oldest program keep it alive for themselves.
    fn make_room(&mut self) {
        if self.all.len() >= MOST_PROGRAMS {
            let oldest = self.all.remove(0);
            self.by_key
                .retain(|_, program| !Arc::ptr_eq(&program.0, &oldest.0));
            self.unsaved
                .retain(|(_, program)| !Arc::ptr_eq(&program.0, &oldest.0));
        }
    }

    /// Called once kernels have run: PoCL compiles for a work-group shape at its first launch, and only
    /// a binary taken after that holds the result.
    pub(crate) fn save(&mut self) {
        let Some(disk) = &self.disk else { return };
        for (key, program) in self.unsaved.drain(..) {
            let binary = program.binary();
            if let Err(cause) = disk.store(&key, &binary.signatures, || {
                binary.to_bytes().map_err(std::io::Error::other)
            }) {
                log::debug!("{} stays out of the program cache: {cause}", program.name());
            }
        }
    }
}

/// The text and the options that the driver gets.
fn compiler_input(
    device: &DeviceInfo,
    limits: &Limits,
    source: &Source,
) -> Result<(String, String)> {
    let (text, options) = source.expand(limits)?;
    Ok((text, options + device.workaround_options()))
}

/// The name that the cache has for `source` on this device and driver.
pub(crate) fn program_key(device: &DeviceInfo, limits: &Limits, source: &Source) -> Result<String> {
    let (text, options) = compiler_input(device, limits, source)?;
    Ok(cache::key(device, &text, &options))
}

impl Context {
    /// Builds `source` for the current device, unless this app or the cache on disk has it already.
    ///
    /// # Errors
    /// It does not compile; the message holds the compiler's log, with the source's own files and lines.
    pub fn build(&mut self, source: &Source) -> Result<Program> {
        let (device, name) = (&self.devices[self.current], source.name());
        if source.needs_f64() && !device.info.has_f64 {
            let message = format!(
                "{} has no double precision; convert to float32 or complex64",
                device.info.name
            );
            return Err(Error::unsupported(message));
        }
        // Expanding and hashing a source takes longer than many a kernel does.
        let is_it = |known: &&Program| known.0.device == self.current && known.0.source == *source;
        if let Some(program) = self
            .programs
            .all
            .iter()
            .find(is_it)
            .filter(|_| source.is_self_contained())
        {
            return Ok(program.clone());
        }
        let (text, options) = compiler_input(device.info, &device.limits, source)?;
        let key = cache::key(device.info, &text, &options);
        if let Some(program) = self.programs.by_key.get(&(self.current, key.clone())) {
            return Ok(program.clone());
        }
        self.record(
            Activity::Build,
            || name.to_owned(),
            |cx| cx.load_or_compile(source, key, &text, &options),
        )
    }

    fn load_or_compile(
        &mut self,
        source: &Source,
        key: String,
        text: &str,
        options: &str,
    ) -> Result<Program> {
        let name = source.name();
        let (device, start) = (&self.devices[self.current], Instant::now());
        let stored = self.programs.disk.as_ref().and_then(|disk| disk.load(&key));
        let cached = stored.and_then(|(signatures, bytes)| {
            Binary::from_bytes(device, &bytes, options, signatures).ok()
        });
        let is_new = cached.is_none();
        let located =
            |error: Error| Error::new(error.kind(), build_log::located(&error.to_string(), text));
        let binary = cached.map_or_else(
            || Binary::compile(device, name, text, options).map_err(located),
            Ok,
        )?;
        log::debug!(
            "{} {name} in {:.0?}",
            if is_new { "compiled" } else { "loaded" },
            start.elapsed()
        );

        let program = Program(Arc::new(Built {
            source: source.clone(),
            binary,
            app: self.store.app(),
            device: self.current,
        }));
        if is_new {
            self.counts.builds += 1;
            self.programs.unsaved.push((key.clone(), program.clone()));
        }
        self.programs.make_room();
        self.programs.all.push(program.clone());
        self.programs
            .by_key
            .insert((self.current, key), program.clone());
        Ok(program)
    }

    /// The programs of this app, in the order in which they were built: the last 512 at most.
    pub fn programs(&self) -> &[Program] {
        &self.programs.all
    }
}
