//! The flags that every command takes, and what a command makes of them.

use clap::{ArgAction, Args};
use log::LevelFilter;

use super::console;
use super::failure::Outcome;
use crate::io::LoadOptions;
use crate::registry::Registry;
use crate::{Axis, Bytes, ClApp, DeviceTraits, Result};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Globals {
    /// The device to work on; by default the fastest
    #[arg(long, global = true, env = "CLARMOR_DEVICE", value_name = "cpu|gpu|all|INDEX|NAME")]
    device: Option<DeviceTraits>,
    /// The most memory to use on each device, such as 512M or 2G
    #[arg(long, global = true, value_name = "SIZE")]
    memory: Option<Bytes>,
    /// Names the input's axes in the order that NumPy or MATLAB shows them, such as coil,y,x
    #[arg(long, global = true, value_delimiter = ',', value_name = "NAMES")]
    axes: Vec<Axis>,
    /// Says more about what is done
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// Says nothing but errors
    #[arg(short, long, global = true)]
    quiet: bool,
}

impl Globals {
    pub(super) fn log_level(&self) -> LevelFilter {
        match (self.quiet, self.verbose) {
            (true, _) => LevelFilter::Error,
            (false, 0) => LevelFilter::Info,
            (false, 1) => LevelFilter::Debug,
            (false, _) => LevelFilter::Trace,
        }
    }

    /// How to read the command's input.
    pub(super) fn load_options(&self) -> LoadOptions {
        LoadOptions::new().axes(self.axes.iter().copied())
    }

    /// `registry` with the plugins that the flags name.
    pub(super) fn registry(&self, registry: Registry) -> Outcome<Registry> {
        Ok(registry)
    }

    /// Opens the devices and does `work` on them, with progress bars and the profile as the flags ask.
    pub(super) fn with_app<T>(&self, work: impl FnOnce(&mut ClApp) -> Result<T>) -> Result<T> {
        let mut builder = ClApp::builder().device(self.device.clone().unwrap_or_default());
        if let Some(Bytes(bytes)) = self.memory {
            builder = builder.memory(bytes);
        }
        let mut app = builder.build()?;
        app.devices().for_each(|device| log::debug!("working on {}", device.name));
        console::watch(&mut app);
        let result = work(&mut app)?;
        app.finish()?;
        console::clear_progress();
        Ok(result)
    }
}
