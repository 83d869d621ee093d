//! Whether an array's values are those of Cartesian k-space, where only its sizes or nothing at all says so.

use num_complex::{Complex32, Complex64};

use super::recast::Recast;
use crate::{Axis, Data, Result, Shape};

/// An index with this many times the mean energy of its axis is a peak.
const PEAK: f64 = 4.0;

/// K-space peaks near its centre along both Fourier axes, and not along the coils. Spokes peak along one axis, a spiral
/// at its start, and a volume along all three. Values with no peak contradict nothing.
pub(super) fn contradicts_cartesian(data: &Data) -> Result<bool> {
    let values = Recast::Borrowed(data).converted::<Complex32>()?;
    let [nx, ny] = [Axis::X, Axis::Y].map(|axis| data.shape().size(axis));
    let [x, y, coil] =
        [Axis::X, Axis::Y, Axis::Coil].map(|axis| distance_of_peak(&energies(&values, data.shape(), axis)));
    let is_off_centre = |peak: Option<usize>, size: usize| peak.is_some_and(|distance| distance > size / 4);
    // Along a short axis, even a true peak is too broad to tell.
    let lacks_peak = |peak: Option<usize>, size: usize| peak.is_none() && size >= 16;
    Ok(is_off_centre(x, nx)
        || is_off_centre(y, ny)
        || (x.is_some() && lacks_peak(y, ny))
        || (y.is_some() && lacks_peak(x, nx))
        || coil == Some(0))
}

/// Whether complex values, read as `shape`, peak close to the centre along every spatial axis and not along the coils.
pub(crate) fn looks_like_kspace(data: &Data, shape: &Shape) -> bool {
    let peak = |axis| distance_of_peak(&energies(data, shape, axis));
    let space = Vec::from_iter(Axis::SPACE.into_iter().filter(|&axis| shape.size(axis) > 1));
    data.element().is_complex()
        && space.len() >= 2
        && space.into_iter().all(|axis| peak(axis).is_some_and(|distance| distance <= shape.size(axis) / 8))
        && peak(Axis::Coil) != Some(0)
}

/// Σ|y|² of complex values for each index along `axis`.
fn energies(data: &Data, shape: &Shape, axis: Axis) -> Vec<f64> {
    fn sum<T>(values: &[T], shape: &Shape, axis: Axis, energy: impl Fn(&T) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; shape.size(axis)];
        if let stride @ 1.. = shape.stride(axis) {
            for block in values.chunks(stride * sums.len()) {
                for (sum, run) in sums.iter_mut().zip(block.chunks(stride)) {
                    *sum += run.iter().map(&energy).sum::<f64>();
                }
            }
        }
        sums
    }

    match data.values::<Complex32>() {
        Ok(values) => {
            sum(values, shape, axis, |value| f64::from(value.re).powi(2) + f64::from(value.im).powi(2))
        }
        Err(_) => sum(data.values().unwrap_or_default(), shape, axis, Complex64::norm_sqr),
    }
}

/// How far from the centre the peak lies, if there is one.
fn distance_of_peak(energies: &[f64]) -> Option<usize> {
    let mean = energies.iter().sum::<f64>() / energies.len() as f64;
    let (index, &most) = energies.iter().enumerate().max_by(|one, other| one.1.total_cmp(other.1))?;
    (most > PEAK * mean).then(|| index.abs_diff(energies.len() / 2))
}
