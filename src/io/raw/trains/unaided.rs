//! The ghost of EPI that has no phase-correction lines, from the image itself.
//!
//! Let F and R be the images of the forward and of the reversed lines alone. The energy of F + R·exp(iφ) is the same for
//! any φ, but a ghost spreads it, and so raises the sum of the magnitudes. The φ(x) = a + b·x with the least sum wins.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::phase::{Phase, Profiles};
use crate::{Error, Result};

/// The values of φ at which each column's sum is tabled.
const ANGLES: usize = 64;

/// The largest delay between forward and reversed echoes that is tried, as a share of the line and at least in samples.
const LARGEST_DELAY: (f32, f32) = (1.0 / 16.0, 8.0);

/// The delays that are tried for each sample.
const DELAYS_PER_SAMPLE: f32 = 8.0;

/// A slice's own fit starts with steps of so many radians, which are halved so many times.
const REFINEMENT: (f32, usize) = (0.25, 8);

/// Sums that differ by less than this share do not tell φ from φ + π.
const SAME_SUM: f32 = 0.005;

/// Energy that is this much nearer to the middle of the image than to its edge, or further, tells the two apart.
const LEAST_CENTREDNESS: f32 = 0.1;

/// One line of an image: its number, whether it is reversed, and the profiles of its coils.
pub(super) type Line = (u16, bool, Vec<Complex32>);

/// What |F + R·exp(iφ)|², summed over the coils, is made of in each voxel of one slice.
pub(super) struct Halves {
    /// (column, row) of |F|² + |R|² and F·conj(R). Columns are in the FFT's order, and row 0 is the image's middle.
    voxels: Vec<(f32, Complex32)>,
    rows: usize,
    /// Whether lines were skipped, so that the image is folded.
    is_folded: bool,
}

impl Halves {
    /// Of at least one line, with profiles of so many `columns`.
    pub(super) fn new(lines: &[Line], columns: usize) -> Self {
        let numbers = || lines.iter().map(|&(number, ..)| usize::from(number));
        let first = numbers().min().unwrap_or(0);
        let step = numbers()
            .fold(0, |step, number| common_divisor(step, number - first))
            .max(1);
        let span = (numbers().max().unwrap_or(0) - first) / step + 1;
        // A stray counter cannot ask for much more room than the lines take.
        let rows = span.min(8 * lines.len()).next_multiple_of(2);
        let fft = FftPlanner::new().plan_fft_inverse(rows);

        // The sums are of squares, for which the units of a scanner can be too small or too large.
        let samples = lines.iter().flat_map(|(.., profiles)| profiles);
        let scale = samples
            .map(|value| value.l1_norm())
            .fold(f32::MIN_POSITIVE, f32::max);
        let mut voxels = vec![(0.0, Complex32::ZERO); columns * rows];
        for coil in 0..lines[0].2.len() / columns {
            let mut halves = [0; 2].map(|_| vec![Complex32::ZERO; columns * rows]);
            for (number, is_reversed, profiles) in lines {
                let index = (usize::from(*number) - first) / step;
                // With no window, an edge would ring as far as the ghost, and the φ that cancels some of that would win.
                let weight = (PI * (index as f32 + 0.5) / span as f32).sin();
                let row = index % rows;
                let targets = halves[usize::from(*is_reversed)][row..]
                    .iter_mut()
                    .step_by(rows);
                targets
                    .zip(&profiles[coil * columns..])
                    .for_each(|(target, value)| *target = value / scale * weight);
            }
            halves.iter_mut().for_each(|half| fft.process(half));
            for ((energy, product), (forward, reversed)) in
                voxels.iter_mut().zip(halves[0].iter().zip(&halves[1]))
            {
                *energy += forward.norm_sqr() + reversed.norm_sqr();
                *product += forward * reversed.conj();
            }
        }
        Self {
            voxels,
            rows,
            is_folded: step > 1,
        }
    }

    /// The energy of each row of a column under the phase `angle`.
    fn energies(&self, column: usize, angle: f32) -> impl Iterator<Item = f32> {
        let turn = Complex32::cis(-angle);
        let voxels = self.voxels[column * self.rows..][..self.rows].iter();
        voxels.map(move |(energy, product)| (energy + 2.0 * (product * turn).re).max(0.0))
    }

    fn column_sum(&self, column: usize, angle: f32) -> f32 {
        self.energies(column, angle).map(f32::sqrt).sum()
    }

    fn sum(&self, phase: Phase, profiles: &Profiles) -> f32 {
        profiles
            .places()
            .enumerate()
            .map(|(column, x)| self.column_sum(column, phase.at(x)))
            .sum()
    }

    /// Σ energy·cos(2π y / N), and Σ energy.
    fn centredness(&self, phase: Phase, profiles: &Profiles) -> Complex32 {
        let columns = profiles.places().enumerate();
        let voxels = columns.flat_map(|(column, x)| self.energies(column, phase.at(x)).enumerate());
        let weight = |row: usize| (TAU * row as f32 / self.rows as f32).cos();
        voxels
            .map(|(row, energy)| Complex32::new(energy * weight(row), energy))
            .sum()
    }

    /// The least sum near `start`, by a pattern search.
    fn refined(&self, start: Phase, profiles: &Profiles) -> Phase {
        let (mut best, mut step) = ((self.sum(start, profiles), start), REFINEMENT.0);
        for _ in 0..REFINEMENT.1 {
            let tilt = 2.0 * step / profiles.len() as f32;
            for (offset, slope) in [(step, 0.0), (-step, 0.0), (0.0, tilt), (0.0, -tilt)] {
                let phase = Phase {
                    offset: best.1.offset + offset,
                    slope: best.1.slope + slope,
                };
                let sum = self.sum(phase, profiles);
                if sum < best.0 {
                    best = (sum, phase);
                }
            }
            step /= 2.0;
        }
        best.1
    }
}

/// φ of each slice. All slices together find it roughly, as some may hold little signal.
pub(super) fn ghosts(slices: &[Halves], profiles: &Profiles) -> Result<Vec<Phase>> {
    let common = unshifted(roughly(slices, profiles), slices, profiles)?;
    Ok(slices
        .par_iter()
        .map(|slice| slice.refined(common, profiles))
        .collect())
}

fn roughly(slices: &[Halves], profiles: &Profiles) -> Phase {
    let angle = |index: usize| TAU * index as f32 / ANGLES as f32;
    let sums_of = |column: usize| -> [f32; ANGLES] {
        std::array::from_fn(|index| {
            slices
                .iter()
                .map(|slice| slice.column_sum(column, angle(index)))
                .sum()
        })
    };
    let table: Vec<_> = (0..profiles.len()).into_par_iter().map(sums_of).collect();

    let length = profiles.len() as f32;
    let most = (DELAYS_PER_SAMPLE
        * (LARGEST_DELAY.0 * length)
            .max(LARGEST_DELAY.1)
            .min(length / 4.0)) as i32;
    let with_delay = |delay: i32| {
        let slope = TAU * delay as f32 / DELAYS_PER_SAMPLE / length;
        let mut sums = [0.0; ANGLES];
        for (own, x) in table.iter().zip(profiles.places()) {
            let shift = (slope * x / angle(1)).round().rem_euclid(ANGLES as f32) as usize;
            sums.iter_mut()
                .zip(own.iter().cycle().skip(shift))
                .for_each(|(sum, own)| *sum += own);
        }
        (0..ANGLES).map(move |index| {
            (
                sums[index],
                Phase {
                    offset: angle(index),
                    slope,
                },
            )
        })
    };
    let tried = (-most..=most).flat_map(with_delay);
    tried
        .min_by(|one, other| one.0.total_cmp(&other.0))
        .map(|(_, phase)| phase)
        .unwrap_or_default()
}

/// With lines that alternate, φ + π gives the same image half a field of view away. The object is taken to lie nearer to
/// the middle than to the edge. If that does not tell, the scan is refused.
fn unshifted(phase: Phase, slices: &[Halves], profiles: &Profiles) -> Result<Phase> {
    let offset = (phase.offset + FRAC_PI_2).rem_euclid(PI) - FRAC_PI_2;
    let small = Phase { offset, ..phase };
    let large = Phase {
        offset: offset + PI,
        ..phase
    };
    let [of_small, of_large] = [small, large].map(|phase| {
        slices
            .iter()
            .map(|slice| slice.sum(phase, profiles))
            .sum::<f32>()
    });
    if (of_small - of_large).abs() > SAME_SUM * of_small {
        return Ok(if of_small < of_large { small } else { large });
    }
    let moments: Complex32 = slices
        .iter()
        .map(|slice| slice.centredness(small, profiles))
        .sum();
    if slices.iter().any(|slice| slice.is_folded)
        || moments.re.abs() < LEAST_CENTREDNESS * moments.im
    {
        return Err(Error::data(
            "the EPI has no phase-correction lines, and its image cannot be told from one that is shifted by half its field \
             of view; give a scan with no phase encoding as --calibration",
        ));
    }
    Ok(if moments.re >= 0.0 { small } else { large })
}

fn common_divisor(one: usize, other: usize) -> usize {
    if other == 0 {
        one
    } else {
        common_divisor(other, one % other)
    }
}
