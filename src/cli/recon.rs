//! `clarmor recon`

use std::path::PathBuf;

use clap::Args;

use super::failure::Outcome;
use super::globals::Globals;
use crate::io::{self, ComplexPart, FourierSign, SaveOptions};
use crate::processes::mri::{self, Method, Regulariser, ScanFiles, TrajectoryUnit};
use crate::processes::solve::Solver;
use crate::{Data, Error, Process, Result, part};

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
    #[arg(long, default_value_t, value_name = "auto|rss|sense|grappa")]
    method: Method,
    /// A regulariser: l2, wavelet, haar, tv, time-tv or low-rank; repeatable. Its weight follows the noise unless given
    #[arg(long = "reg", value_name = "NAME[=WEIGHT]")]
    regularisers: Vec<Regulariser>,
    /// The iterative method
    #[arg(long, default_value_t, value_name = "auto|cg|fista|admm|pdhg")]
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
    /// Writes the coil maps; as .cfl or .npy they can be fed back through --maps
    #[arg(long, value_name = "FILE")]
    save_maps: Option<PathBuf>,
    /// Mixes the coils into N first, which is faster
    #[arg(long, value_name = "N")]
    compress: Option<usize>,
    /// Leaves the missing side of partial-Fourier k-space empty
    #[arg(long)]
    no_partial_fourier: bool,
    /// The sign in exp(±2πi k·x) of the file's k-space; auto is positive for Siemens
    #[arg(long, default_value = "auto", value_name = "auto|negative|positive")]
    fourier_sign: FourierSign,
    #[command(flatten)]
    noncartesian: NonCartesian,
}

#[derive(Args)]
#[command(next_help_heading = "Non-Cartesian scans")]
struct NonCartesian {
    /// The trajectory, as real vectors or as kx + i·ky
    #[arg(long, value_name = "FILE")]
    traj: Option<PathBuf>,
    /// The trajectory's unit; a CFL file's is fov
    #[arg(long, value_name = "fov|pixel|radian|per-metre")]
    traj_unit: Option<TrajectoryUnit>,
    /// The field of view in millimetres, such as 240 or 240x180
    #[arg(long, value_delimiter = 'x', allow_negative_numbers = true, value_name = "MM")]
    fov: Vec<f64>,
    /// The image size, such as 256 or 256x256
    #[arg(long, value_delimiter = 'x', value_name = "SIZES")]
    matrix: Vec<usize>,
    /// Density weights to use instead of computed ones
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Estimates and corrects the gradient delays of a radial scan
    #[arg(long)]
    correct_delays: bool,
    /// Bins golden-angle spokes into frames of this many
    #[arg(long, value_name = "N")]
    spokes_per_frame: Option<usize>,
}

impl NonCartesian {
    /// Only CFL fixes a trajectory's unit. Cycles per metre look just like cycles per field of view.
    fn require_unit(&self, scan: &Data) -> Result<()> {
        let unknown = self.traj.as_ref().filter(|path| self.traj_unit.is_none() && !io::is_cfl(path));
        let Some((path, trajectory)) = unknown.zip(scan.part(part::TRAJECTORY)) else { return Ok(()) };
        let range = |(least, most): (f32, f32), &k: &f32| (least.min(k), most.max(k));
        let (least, most) = trajectory.values()?.iter().fold((f32::MAX, f32::MIN), range);
        Err(Error::data(format!(
            "the trajectory in {} spans {least:.3} to {most:.3}, and its format does not say in which unit; \
             pass --traj-unit fov, pixel, radian or per-metre",
            path.display()
        )))
    }
}

impl Recon {
    pub(super) fn run(self, globals: &Globals) -> Outcome {
        let (files, mut recon) = (self.files(globals), self.recipe());
        io::check_outputs(&Vec::from_iter(self.outputs.iter().chain(&self.save_maps)), &files.paths())?;
        let scan = files.load()?;
        self.noncartesian.require_unit(&scan)?;
        recon.describe(std::slice::from_ref(scan.desc()))?;
        let mut image = globals.with_app(|app| {
            let scan = app.add(scan);
            let image = app.run(&mut recon, scan)?;
            app.take(image)
        })?;
        let maps = image.take_part(part::MAPS);
        let mut results = vec![(&image, self.outputs.as_slice(), SaveOptions::new().part(self.part))];
        // Maps keep their phase, whatever part of the image is asked for.
        results.extend(maps.as_ref().map(|maps| (maps, self.save_maps.as_slice(), SaveOptions::new())));
        Ok(io::save_together(&results)?)
    }

    fn files(&self, globals: &Globals) -> ScanFiles {
        let files =
            ScanFiles::new(&self.input).options(globals.load_options().fourier_sign(self.fourier_sign));
        let files = self.noncartesian.traj.iter().fold(files, ScanFiles::trajectory);
        let files = self.noncartesian.weights.iter().fold(files, ScanFiles::weights);
        self.maps.iter().fold(files, ScanFiles::maps)
    }

    fn recipe(&self) -> mri::Recon {
        let NonCartesian { traj_unit, fov, matrix, correct_delays, spokes_per_frame, .. } =
            &self.noncartesian;
        let recon = mri::Recon::default()
            .method(self.method)
            .solver(self.solver)
            .keep_maps(self.save_maps.is_some())
            .partial_fourier(!self.no_partial_fourier)
            .fov(fov.clone())
            .matrix(matrix.clone())
            .correct_delays(*correct_delays);
        let recon = self.regularisers.iter().cloned().fold(recon, mri::Recon::regularise);
        let recon = self.iters.into_iter().fold(recon, mri::Recon::iterations);
        let recon = self.map_sets.into_iter().fold(recon, mri::Recon::map_sets);
        let recon = self.compress.into_iter().fold(recon, mri::Recon::compress_coils);
        let recon = traj_unit.iter().copied().fold(recon, mri::Recon::trajectory_unit);
        spokes_per_frame.iter().copied().fold(recon, mri::Recon::spokes_per_frame)
    }
}
