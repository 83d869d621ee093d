//! `clarmor recon`

use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;

use super::console;
use super::failure::Outcome;
use super::flags::{Flags, Reconstruction};
use super::globals::Globals;
use crate::processes::mri::ReconOptions;
use crate::registry::Registry;
use crate::report::Reported;
use crate::{Progress, Result, Stack};

/// Reconstructs an image from MRI raw data
#[derive(Args)]
pub(super) struct Recon {
    /// The raw file (.h5, .mrd, .dat, .7) or Bruker scan folder, or an array of k-space (.cfl, .npy, .mat)
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the image (.nii.gz, .nii, .png, .cfl, .npy, .mat); repeatable
    #[arg(short, long = "output", required = true, value_name = "OUT")]
    outputs: Vec<PathBuf>,
    /// Writes the image with its sampling, maps, convergence, times and warnings as a page, or the facts as JSON; repeatable
    #[arg(long = "report", value_name = "FILE.html|FILE.json")]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags<Reconstruction>,
}

impl Recon {
    pub(super) fn run(self, globals: &Globals, registry: &Registry) -> Outcome {
        let options = globals.recon_options(&self.flags, registry)?.of_stack(1);
        options.check_outputs(&self.input, &self.outputs)?;
        if !self.reports.is_empty() {
            let count = options.turns(self.report(&options, globals)?);
            for number in 2..=count {
                self.report(&options.of_stack(number), globals)?;
            }
            return Ok(());
        }
        let open = || {
            let scan = options.open(&self.input)?;
            if scan.stack().is_some() {
                let (writing, files) = (
                    options.save_options().images(true),
                    options.files(&self.input),
                );
                options.check_names(&writing, scan.stack(), &self.outputs, &files.paths())?;
            }
            Ok(scan)
        };
        Ok(globals.with_app_between(
            open,
            |app, scan| options.reconstruct_stacks(app, &self.input, scan),
            |images| {
                images
                    .into_iter()
                    .try_for_each(|image| options.save(image, &self.outputs))
            },
        )?)
    }

    /// Reconstructs one stack with its reports, and tells which it was.
    fn report(&self, options: &ReconOptions, globals: &Globals) -> Result<Option<Stack>> {
        let reported = Reported::new(&self.input, options, &self.reports)
            .outputs(&self.outputs)
            .device_words(globals.device_words());
        let show = |progress: &Progress| {
            console::show(progress);
            ControlFlow::Continue(())
        };
        let (image, profile) =
            reported.reconstruct(options.load_options(), || globals.open_app(), show)?;
        globals.show_profile(&profile)?;
        Ok(image.meta().stack)
    }
}
