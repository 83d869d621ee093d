//! `clarmor recon`

use std::path::PathBuf;

use clap::Args;

use super::failure::Outcome;
use super::globals::Globals;
use super::outputs;
use crate::io::{self, ComplexPart, FourierSign, SaveOptions};
use crate::processes::mri::{self, Method, ScanFiles};
use crate::processes::solve::Solver;
use crate::{Error, Process, Result, part};

/// Reconstructs an image from MRI raw data
#[derive(Args)]
pub(super) struct Recon {
    /// The raw file (.h5, .mrd), or an array of k-space (.cfl, .npy, .mat)
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the image (.nii.gz, .nii, .png, .cfl, .npy, .mat); repeatable
    #[arg(short, long = "output", required = true, value_name = "OUT")]
    outputs: Vec<PathBuf>,
    /// What a NIfTI file holds and a picture shows
    #[arg(long, default_value = "magnitude", value_name = "magnitude|phase|complex")]
    part: ComplexPart,
    /// How to reconstruct; auto reads the sampling
    #[arg(long, default_value_t, value_name = "auto|rss|sense")]
    method: Method,
    /// A regulariser
    #[arg(long = "reg", value_name = "NAME[=WEIGHT]")]
    regularisers: Vec<String>,
    /// The iterative method
    #[arg(long, default_value_t, value_name = "auto|cg")]
    solver: Solver,
    /// Takes exactly N iterations, instead of stopping at convergence
    #[arg(long, value_name = "N")]
    iters: Option<usize>,
    /// Coil maps to use instead of estimated ones
    #[arg(long, value_name = "FILE")]
    maps: Option<PathBuf>,
    /// The number of map sets to estimate; by default two where the object folds over, else one
    #[arg(long, value_name = "N")]
    map_sets: Option<usize>,
    /// Writes the coil maps, in a form that --maps takes
    #[arg(long, value_name = "FILE")]
    save_maps: Option<PathBuf>,
    /// The sign in exp(±2πi k·x) of the file's k-space; auto is positive for Siemens
    #[arg(long, default_value = "auto", value_name = "auto|negative|positive")]
    fourier_sign: FourierSign,
}

impl Recon {
    pub(super) fn run(self, globals: &Globals) -> Outcome {
        let (files, mut recon) = (self.files(globals), self.recipe()?);
        io::check_outputs(&Vec::from_iter(self.outputs.iter().chain(&self.save_maps)), &files.paths())?;
        let scan = files.load()?;
        recon.describe(std::slice::from_ref(scan.desc()))?;
        let mut image = globals.with_app(|app| {
            let scan = app.add(scan);
            let image = app.run(&mut recon, scan)?;
            app.take(image)
        })?;
        let maps = image.take_part(part::MAPS);
        let mut results = vec![(&image, self.outputs.as_slice())];
        results.extend(maps.as_ref().map(|maps| (maps, self.save_maps.as_slice())));
        Ok(outputs::save(&SaveOptions::new().part(self.part), &results)?)
    }

    fn files(&self, globals: &Globals) -> ScanFiles {
        let files =
            ScanFiles::new(&self.input).options(globals.load_options().fourier_sign(self.fourier_sign));
        self.maps.iter().fold(files, ScanFiles::maps)
    }

    fn recipe(&self) -> Result<mri::Recon> {
        let mut recon =
            mri::Recon::default().method(self.method).solver(self.solver).keep_maps(self.save_maps.is_some());
        for text in &self.regularisers {
            recon = recon.l2(text
                .strip_prefix("l2=")
                .and_then(|w| w.parse().ok())
                .ok_or_else(|| Error::parameter("use l2=W"))?);
        }
        let recon = self.iters.into_iter().fold(recon, mri::Recon::iterations);
        Ok(self.map_sets.into_iter().fold(recon, mri::Recon::map_sets))
    }
}
