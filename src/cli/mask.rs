//! `clarmor mask`

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::failure::Outcome;
use super::globals::Globals;
use super::phantom::sizes;
use crate::io::{self, Expect, Opened};
use crate::processes::mri;
use crate::{Axis, Error, Result};

/// Makes a sampling pattern for `recon --undersample`
#[derive(Args)]
pub(super) struct Mask {
    /// Where to write the pattern of ones and zeros; repeatable
    #[arg(short, long = "output", required = true, value_name = "OUT")]
    outputs: Vec<PathBuf>,
    /// The number of lines, or the size of a plane of k-space, the faster axis first
    #[arg(long, required_unless_present = "like", value_name = "N[xN]", value_parser = sizes::<2>)]
    size: Option<[usize; 2]>,
    /// Takes the size from the phase encoding of this scan
    #[arg(long, conflicts_with = "size", value_name = "SCAN")]
    like: Option<PathBuf>,
    /// How the points are chosen
    #[arg(long, default_value = "regular")]
    pattern: Pattern,
    /// Keeps every n-th point along each axis; for the other patterns, one in so many of all points
    #[arg(long, default_value = "2", value_name = "R[xR]")]
    acceleration: String,
    /// Central lines that are always kept
    #[arg(long, default_value_t = 24, value_name = "LINES")]
    calibration: usize,
    /// Frames, each with a pattern of its own
    #[arg(long, default_value_t = 1, value_name = "N")]
    frames: usize,
    /// The seed of the random patterns
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Pattern {
    Regular,
    Random,
    #[value(alias = "poisson")]
    PoissonDisc,
}

impl Mask {
    pub(super) fn run(self, globals: &Globals) -> Outcome {
        io::check_outputs(&self.outputs, self.like.as_slice())?;
        let (size, text) = (self.size(globals)?, &self.acceleration);
        let wrong = |expected: &str| {
            Error::parameter(format!(
                "--acceleration must be {expected} for this pattern, not `{text}`"
            ))
        };
        let factor = || text.parse().map_err(|_| wrong("one number"));
        let mask = match self.pattern {
            Pattern::Regular => mri::Mask::regular(
                size,
                sizes(text).map_err(|_| wrong("whole numbers, as in 3 or 2x2,"))?,
            ),
            Pattern::Random => mri::Mask::random(size, factor()?),
            Pattern::PoissonDisc => mri::Mask::poisson_disc(size, factor()?),
        };
        let pattern = mask
            .calibration(self.calibration)
            .frames(self.frames)
            .seed(self.seed)
            .pattern()?;
        let (kept, points) = (
            pattern
                .values::<f32>()?
                .iter()
                .filter(|&&bit| bit != 0.0)
                .count(),
            pattern.shape().count(),
        );
        log::info!(
            "the mask keeps {kept} of {points} points: an acceleration of {:.2}",
            points as f64 / kept as f64
        );
        Ok(io::SaveOptions::new()
            .images(true)
            .save_all(&pattern, &self.outputs)?)
    }

    fn size(&self, globals: &Globals) -> Result<[usize; 2]> {
        let Some(scan) = &self.like else {
            return Ok(self.size.unwrap_or_default());
        };
        let shape = match globals.load_options()?.expect(Expect::KSpace).open(scan)? {
            Opened::Raw(assembly) => assembly.shape().clone(),
            Opened::Array(data) => data.shape().clone(),
        };
        Ok([
            shape.size(Axis::Y).max(shape.size(Axis::Shot)),
            shape.size(Axis::Z),
        ])
    }
}
