//! The noise level of k-space that comes with no noise scan.
//!
//! Signal is redundant across coils and neighbouring samples, because maps are smooth and the object leaves
//! air around it; noise is not. So the covariance of short runs of samples, over all coils, has a floor of
//! small eigenvalues that is noise alone, even where the signal at the edge of k-space is far above it.

use clarmor::ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::processes::mri::dense::{covariance, eigen, widen};
use crate::processes::mri::kspace::{Block, Kspace, Picture};

/// The values in one run, over all coils, that are aimed for.
const RUN_VALUES: usize = 48;

/// The most places that are tried as the start of a run.
const CANDIDATES: usize = 16_384;

/// The most runs that enter the covariance.
const RUNS: usize = 1024;

/// The widest regular undersampling that a run steps over.
const WIDEST_STEP: usize = 4;

/// A frame and a point in it.
type Place = (usize, [usize; 3]);

/// The standard deviation of a complex sample of one slice, from the coils that are listed.
pub(in crate::processes::mri) fn estimate(kspace: Kspace, slice: usize, coils: &[usize]) -> f64 {
    let pictures: Vec<Picture> = (0..kspace.frames()).map(|frame| kspace.picture(slice, frame)).collect();
    let size = kspace.shape.space();
    let axis = size.iter().position(|&size| size > 1).unwrap_or(0);
    let places = sampled_places(&pictures, size);
    if places.is_empty() || coils.is_empty() {
        return 0.0;
    }

    // Runs must be typical of the pattern: a dense centre alone would offer only the strongest signal.
    let length =
        RUN_VALUES.div_ceil(coils.len()).min(size[axis] / 4).min(places.len() / (16 * coils.len())).max(1);
    let along = |mut point: [usize; 3], distance: usize| {
        point[axis] += distance;
        point
    };
    let runs_with = |step: usize| {
        let is_run = |&(frame, start): &Place| {
            let mut points = (1..length).map(|index| along(start, index * step));
            points.all(|point| point[axis] < size[axis] && pictures[frame].is_sampled(point))
        };
        let runs: Vec<Place> = places.iter().copied().filter(is_run).collect();
        (4 * runs.len() > places.len()).then_some((runs, length, step))
    };
    let (mut runs, length, step) = (1..=WIDEST_STEP).find_map(runs_with).unwrap_or((places, 1, 1));

    // The outer quarter of k-space has the least signal.
    let radius = |&(_, start): &Place| {
        let middle = along(start, (length - 1) * step / 2);
        let offset = |axis: usize| (middle[axis].abs_diff(size[axis] / 2) << 16) / size[axis];
        std::cmp::Reverse((0..3).map(|axis| (offset(axis) as u64).pow(2)).sum::<u64>())
    };
    runs.sort_by_cached_key(radius);
    let values = length * coils.len();
    runs.truncate((runs.len() / 4).min(RUNS).max(4 * values));

    let samples = Array2::from_shape_fn((values, runs.len()), |(row, run)| {
        let (picture, start) = (&pictures[runs[run].0], runs[run].1);
        widen(picture.value(coils[row / length], picture.index(along(start, row % length * step))))
    });
    floor(&eigen(&covariance(samples)).0, runs.len()).sqrt()
}

/// Sampled places, spread evenly over the frames. The jitter keeps them from locking onto a regular pattern.
fn sampled_places(pictures: &[Picture], size: [usize; 3]) -> Vec<Place> {
    let grid = Block::whole(size);
    let total = grid.count() * pictures.len();
    let spacing = total.div_ceil(CANDIDATES);
    let mut random = Pcg64::seed_from_u64(0);
    let indices = (0..total / spacing).map(|cell| cell * spacing + random.random_range(0..spacing));
    let places = indices.map(|index| (index / grid.count(), grid.point(index % grid.count())));
    places.filter(|&(frame, point)| pictures[frame].is_sampled(point)).collect()
}

/// The noise variance behind the eigenvalues, largest first, of a covariance over `observations` vectors.
fn floor(eigenvalues: &[f64], observations: usize) -> f64 {
    // Duplicated coils give eigenvalues at the level of rounding, which say nothing of the noise.
    let rank = eigenvalues.iter().take_while(|&&value| value > 1e-13 * eigenvalues[0]).count();
    if rank == 0 {
        return 0.0;
    }
    // The lowest octile: robust to a few quiet directions. For pure noise it lies at this share of the
    // variance, by a fit to the Marchenko-Pastur law.
    let aspect = (rank - 1) as f64 / observations as f64;
    eigenvalues[rank - 1 - rank / 8] / (1.0 - 1.27 * aspect.sqrt() + 0.31 * aspect)
}
