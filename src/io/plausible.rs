//! Whether an array's values contradict a reading of it as Cartesian k-space that only its sizes suggested.

use num_complex::Complex32;

use super::recast::Recast;
use crate::{Axis, Data, Result};

/// An index with this many times the mean energy of its axis is a peak.
const PEAK: f64 = 4.0;

/// K-space peaks near its centre along both Fourier axes, and not along the coils. Spokes peak along one axis, a spiral
/// at its start, and a volume along all three. Values with no peak contradict nothing.
pub(super) fn contradicts_cartesian(data: &Data) -> Result<bool> {
    let values = Recast::Borrowed(data).converted::<Complex32>()?;
    let [nx, ny, coils] = [Axis::X, Axis::Y, Axis::Coil].map(|axis| data.shape().size(axis));
    let mut energies = [nx, ny, coils].map(|size| vec![0.0; size]);
    for (row, line) in values.values::<Complex32>()?.chunks(nx).enumerate() {
        for (x, value) in line.iter().enumerate() {
            for (energies, index) in energies.iter_mut().zip([x, row % ny, row / ny]) {
                energies[index] += f64::from(value.re).powi(2) + f64::from(value.im).powi(2);
            }
        }
    }
    let [x, y, coil] = energies.map(|energies| distance_of_peak(&energies));
    let is_off_centre = |peak: Option<usize>, size: usize| peak.is_some_and(|distance| distance > size / 4);
    // Along a short axis, even a true peak is too broad to tell.
    let lacks_peak = |peak: Option<usize>, size: usize| peak.is_none() && size >= 16;
    Ok(is_off_centre(x, nx)
        || is_off_centre(y, ny)
        || (x.is_some() && lacks_peak(y, ny))
        || (y.is_some() && lacks_peak(x, nx))
        || coil == Some(0))
}

/// How far from the centre the peak lies, if there is one.
fn distance_of_peak(energies: &[f64]) -> Option<usize> {
    let mean = energies.iter().sum::<f64>() / energies.len() as f64;
    let (index, &most) = energies.iter().enumerate().max_by(|one, other| one.1.total_cmp(other.1))?;
    (most > PEAK * mean).then(|| index.abs_diff(energies.len() / 2))
}
