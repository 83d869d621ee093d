//! The flags that every command takes, and what a command makes of them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgAction, Args, Command};
use log::LevelFilter;

use super::console;
use super::flags::{Flags, Layout};
use crate::device::select;
use crate::io::{LoadOptions, folder_of};
use crate::processes::mri::ReconOptions;
use crate::registry::Registry;
use crate::{Bytes, ClApp, DeviceInfo, DeviceTraits, Error, PlatformTraits, Profile, Result};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Globals {
    /// The device to work on; by default the fastest
    #[arg(
        long,
        global = true,
        env = "CLARMOR_DEVICE",
        value_name = "cpu|gpu|all|INDEX|NAME"
    )]
    device: Option<DeviceTraits>,
    /// The most memory to use on each device, such as 512M or 2G
    #[arg(long, global = true, value_name = "SIZE")]
    memory: Option<Bytes>,
    /// A folder of plugins, whose processes become steps; repeatable
    #[arg(long, global = true, env = "CLARMOR_PLUGINS", value_name = "FOLDER")]
    pub(super) plugins: Vec<OsString>,
    /// Prints the time of each process and kernel; with =FILE, also writes a trace for Perfetto
    #[arg(long, global = true, require_equals = true, value_name = "FILE.json")]
    profile: Option<Option<PathBuf>>,
    #[command(flatten)]
    layout: Flags<Layout>,
    /// Reads Philips' DICOM with its private scale, under which the series of one scan compare
    #[arg(long, global = true)]
    philips_scale: bool,
    /// Says more about what is done
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// Says nothing but errors
    #[arg(short, long, global = true)]
    quiet: bool,
}

impl Globals {
    /// Adds the `--plugins` that stand before the subcommand in `words`, which clap drops if more follow it.
    pub(super) fn with_leading_plugins(
        mut self,
        words: impl IntoIterator<Item = OsString>,
    ) -> Self {
        let alone = Self::augment_args(Command::new("clarmor")).allow_external_subcommands(true);
        let Ok(leading) = alone.try_get_matches_from(words) else {
            return self;
        };
        if leading.value_source("plugins") == Some(ValueSource::CommandLine) {
            let leading = Vec::from_iter(
                leading
                    .get_many::<OsString>("plugins")
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
            self.plugins.retain(|folder| !leading.contains(folder));
            self.plugins.splice(..0, leading);
        }
        self
    }

    pub(super) fn log_level(&self) -> LevelFilter {
        match (self.quiet, self.verbose) {
            (true, _) => LevelFilter::Error,
            (false, 0) => LevelFilter::Info,
            (false, 1) => LevelFilter::Debug,
            (false, _) => LevelFilter::Trace,
        }
    }

    /// The options of a reconstruction: these flags with the command's own, which may name what `registry` provides.
    pub(super) fn recon_options<G>(
        &self,
        own: &Flags<G>,
        registry: &Registry,
    ) -> Result<ReconOptions> {
        own.added_to(self.layout.added_to(ReconOptions::for_registry(registry))?)
    }

    /// How to read the command's input.
    pub(super) fn load_options(&self) -> Result<LoadOptions> {
        self.load_options_after(ReconOptions::new())
    }

    /// The same for a command that has read its own flags into `options`.
    pub(super) fn load_options_after(&self, options: ReconOptions) -> Result<LoadOptions> {
        Ok(self
            .layout
            .added_to(options)?
            .load_options()
            .philips_scale(self.philips_scale))
    }

    pub(super) fn is_verbose(&self) -> bool {
        self.verbose > 0
    }

    /// `registry` with the plugins that the flags name.
    pub(super) fn registry(&self, registry: Registry) -> Result<Registry> {
        let folders = self.plugins.iter().flat_map(std::env::split_paths);
        folders
            .filter(|folder| !folder.as_os_str().is_empty())
            .try_fold(registry, Registry::with_plugins)
    }

    /// The devices that work would go to. None match on a machine that `CLARMOR_DEVICE` was not set for.
    pub(super) fn chosen_devices(&self) -> Vec<&'static DeviceInfo> {
        let traits = self.device.clone().unwrap_or_default();
        let matches = select(&PlatformTraits::any(), &traits).unwrap_or_else(|error| {
            log::warn!("{error}");
            Vec::new()
        });
        let builder = self.app_builder();
        let usable = matches
            .into_iter()
            .filter(|device| builder.known_refusal(device).is_none());
        usable.take(traits.most_devices()).collect()
    }

    /// The flags that put the work on the same devices again, with the same memory.
    pub(super) fn device_words(&self) -> Vec<OsString> {
        let device = self
            .device
            .as_ref()
            .map(|_| match self.chosen_devices()[..] {
                [only] => only.index.to_string(),
                _ => "all".to_owned(),
            });
        let flags = [
            ("--device", device),
            (
                "--memory",
                self.memory.map(|Bytes(bytes)| bytes.to_string()),
            ),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.into(), value?.into()]))
            .flatten()
            .collect()
    }

    /// Opens the devices and does `work` on them, with progress bars and the profile as the flags ask.
    pub(super) fn with_app<T>(&self, work: impl FnOnce(&mut ClApp) -> Result<T>) -> Result<T> {
        self.work_on(&mut self.open_app()?, work)
    }

    /// The same for work between a `read` and a `write`. A GPU's driver takes about as long to start and to stop as
    /// those do, so it does that beside them. A fault of the input is reported before one of the devices.
    pub(super) fn with_app_between<I, O>(
        &self,
        read: impl FnOnce() -> Result<I>,
        work: impl FnOnce(&mut ClApp, I) -> Result<O>,
        write: impl FnOnce(O) -> Result<()>,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let opening = scope.spawn(|| self.open_app());
            let input = read()?;
            let mut app = opening
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            let output = self.work_on(&mut app, |app| work(app, input))?;
            scope.spawn(move || drop(app));
            write(output)
        })
    }

    fn work_on<T>(&self, app: &mut ClApp, work: impl FnOnce(&mut ClApp) -> Result<T>) -> Result<T> {
        let result = work(app)?;
        app.finish()?;
        console::clear_progress();
        if self.profile.is_some() {
            self.show_profile(&app.finish_profile()?)?;
        }
        Ok(result)
    }

    pub(super) fn app_builder(&self) -> crate::ClAppBuilder {
        let builder = ClApp::builder().device(self.device.clone().unwrap_or_default());
        match self.memory {
            Some(Bytes(bytes)) => builder.memory(bytes),
            None => builder,
        }
    }

    pub(super) fn open_app(&self) -> Result<ClApp> {
        self.open(self.app_builder())
    }

    /// Opens the devices that the flags name, whatever is known against their drivers.
    pub(super) fn open_unchecked_app(&self) -> Result<ClApp> {
        self.open(self.app_builder().driver_check(false))
    }

    fn open(&self, builder: crate::ClAppBuilder) -> Result<ClApp> {
        self.trace().map_or(Ok(()), check_trace)?;
        let mut app = builder.build()?;
        app.devices()
            .for_each(|device| log::debug!("working on {}", device.name));
        console::watch(&mut app);
        if self.profile.is_some() {
            app.start_profile()?;
        }
        Ok(app)
    }

    /// Prints the profile and writes its trace, as far as the flags ask for that.
    pub(super) fn show_profile(&self, profile: &Profile) -> Result<()> {
        console::clear_progress();
        if self.profile.is_some() {
            console::print(profile)?;
        }
        self.trace()
            .map_or(Ok(()), |path| profile.write_trace(path))
    }

    fn trace(&self) -> Option<&Path> {
        self.profile.as_ref()?.as_deref()
    }
}

/// No input or output ends in `.json`, so a trace that does can overwrite neither.
fn check_trace(path: &Path) -> Result<()> {
    if !path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    {
        return Err(Error::parameter(format!(
            "the trace {} is JSON; end its name in .json",
            path.display()
        )));
    }
    tempfile::tempfile_in(folder_of(path))
        .map(drop)
        .map_err(|cause| Error::io("write", path, cause.kind()))
}
