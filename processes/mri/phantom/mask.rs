//! Sampling patterns for experiments on undersampling.

use clarmor::prelude::*;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::sampling::Sampling;

/// The most points in a mask.
const MOST_POINTS: usize = 1 << 26;

/// A pattern of ones and zeros over lines, or over a plane of k-space. [`ScanFiles::undersample`](crate::processes::mri::ScanFiles::undersample) applies it.
///
/// ```
/// use clarmor::processes::mri::Mask;
///
/// let mask = Mask::regular([96, 1], [3, 1]).calibration(0).pattern()?;
/// assert_eq!(mask.values::<f32>()?.iter().sum::<f32>(), 32.0);
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Mask {
    sampling: Sampling,
    is_random: bool,
    frames: usize,
    seed: u64,
}

impl Mask {
    /// Every n-th point along each of two axes of this `size`, the faster first. A size of 1 leaves lines.
    pub fn regular(size: [usize; 2], steps: [usize; 2]) -> Self {
        let sampling = Sampling {
            size,
            steps,
            poisson: None,
            calibration: 24,
            fraction: [1.0; 2],
        };
        Self {
            sampling,
            is_random: false,
            frames: 1,
            seed: 0,
        }
    }

    /// One in so many points, centre included, on a Poisson disc whose density falls towards the edge.
    pub fn poisson_disc(size: [usize; 2], acceleration: f32) -> Self {
        let mut mask = Self::regular(size, [1, 1]);
        mask.sampling.poisson = Some(acceleration);
        mask
    }

    /// As many, drawn at random with a density that falls with the square of the distance from the centre.
    pub fn random(size: [usize; 2], acceleration: f32) -> Self {
        Self {
            is_random: true,
            ..Self::poisson_disc(size, acceleration)
        }
    }

    /// Always samples so many central lines along each axis, instead of 24.
    pub fn calibration(mut self, lines: usize) -> Self {
        self.sampling.calibration = lines;
        self
    }

    /// Gives each of so many frames a pattern of its own. A regular one moves by a line from frame to frame.
    pub fn frames(self, frames: usize) -> Self {
        Self { frames, ..self }
    }

    /// Sets the seed of the random patterns.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The pattern as `f32`, with the axes time, y and x.
    pub fn pattern(&self) -> Result<Data> {
        let [columns, rows] = self.sampling.size;
        if !(1..=MOST_POINTS).contains(&columns.saturating_mul(rows).saturating_mul(self.frames)) {
            return Err(Error::parameter(format!(
                "a mask has from 1 to {MOST_POINTS} points, and not {} frames of {columns} x {rows}",
                self.frames
            )));
        }
        self.sampling.check("a mask")?;
        let frames = (0..self.frames).flat_map(|frame| match self.sampling.poisson {
            Some(acceleration) if self.is_random => self.drawn(acceleration, frame),
            _ => self.sampling.readouts(frame, self.seed),
        });
        let shape = Shape::new([
            (Axis::Time, self.frames),
            (Axis::Y, rows),
            (Axis::X, columns),
        ])?;
        Data::from_slice(shape.squeezed(), &Vec::from_iter(frames.map(f32::from)))
    }

    /// The points with the least of exponential waiting times, each at the rate of its density.
    fn drawn(&self, acceleration: f32, frame: usize) -> Vec<bool> {
        let (sampling, mut random) = (&self.sampling, Pcg64::seed_from_u64(self.seed));
        random.advance((frame * sampling.count()) as u128);
        let mut wait = |index: usize| {
            let (line, chance) = (sampling.line(index), -(1.0 - random.random::<f64>()).ln());
            if sampling.is_central(line) {
                -1.0
            } else {
                chance * (1.0 + (4.0 * sampling.distance(line)).powi(2))
            }
        };
        let mut order = Vec::from_iter((0..sampling.count()).map(|index| (wait(index), index)));
        order.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut is_kept = vec![false; order.len()];
        order
            .iter()
            .take((order.len() as f32 / acceleration).round() as usize)
            .for_each(|&(_, index)| is_kept[index] = true);
        is_kept
    }
}
