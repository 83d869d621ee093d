//! `clarmor recon`

use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;

use super::console;
use super::failure::Outcome;
use super::globals::Globals;
use super::recon_flags::ReconFlags;
use super::report::Reported;
use crate::Progress;

/// Reconstructs an image from MRI raw data
#[derive(Args)]
pub(super) struct Recon {
    /// The raw file (.h5, .mrd), or an array of k-space (.cfl, .npy, .mat)
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the image (.nii.gz, .nii, .png, .cfl, .npy, .mat); repeatable
    #[arg(short, long = "output", required = true, value_name = "OUT")]
    outputs: Vec<PathBuf>,
    /// Writes the image with its sampling, maps, convergence, times and warnings as a page, or the facts as JSON; repeatable
    #[arg(long = "report", value_name = "FILE.html|FILE.json")]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    flags: ReconFlags,
}

impl Recon {
    pub(super) fn run(self, globals: &Globals) -> Outcome {
        let options = self.flags.options(globals)?;
        options.check_outputs(&self.input, &self.outputs)?;
        if !self.reports.is_empty() {
            let (input, outputs, reports) = (&self.input, &self.outputs, &self.reports);
            let reported =
                Reported { input, outputs, reports, options: &options, device_words: globals.device_words() };
            let show = |progress: &Progress| {
                console::show(progress);
                ControlFlow::Continue(())
            };
            let (_, profile) = reported.run(options.load_options(), || globals.open_app(), show)?;
            return Ok(globals.show_profile(&profile)?);
        }
        let scan = options.load(&self.input)?;
        let image = globals.with_app(|app| options.reconstruct(app, scan))?;
        Ok(options.save(image, &self.outputs)?)
    }
}
