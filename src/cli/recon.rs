//! `clarmor recon`

use std::path::PathBuf;

use clap::Args;

use super::failure::Outcome;
use super::globals::Globals;
use super::recon_flags::ReconFlags;

/// Reconstructs an image from MRI raw data
#[derive(Args)]
pub(super) struct Recon {
    /// The raw file (.h5, .mrd), or an array of k-space (.cfl, .npy, .mat)
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the image (.nii.gz, .nii, .png, .cfl, .npy, .mat); repeatable
    #[arg(short, long = "output", required = true, value_name = "OUT")]
    outputs: Vec<PathBuf>,
    #[command(flatten)]
    flags: ReconFlags,
}

impl Recon {
    pub(super) fn run(self, globals: &Globals) -> Outcome {
        let options = self.flags.options(globals)?;
        options.check_outputs(&self.input, &self.outputs)?;
        let scan = options.load(&self.input)?;
        let image = globals.with_app(|app| options.reconstruct(app, scan))?;
        Ok(options.save(image, &self.outputs)?)
    }
}
