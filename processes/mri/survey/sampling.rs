//! The one pass over all of k-space, and the sampling pattern that it finds.

use clarmor::num_complex::Complex32;
use clarmor::{Axis, Data, Result, Shape};
use rayon::prelude::*;

use crate::processes::mri::kspace::{Block, Kspace, frame_axes};

/// The samples of one task: their flags stay in the first-level cache while the coils stream past.
const SPAN: usize = 8192;

/// Σ|y|² for each (slice, coil), and for each (slice, frame, sample) whether any coil is not zero.
pub(super) fn scan(kspace: Kspace) -> (Vec<f64>, Vec<bool>) {
    let (samples, coils, frames) = (kspace.samples(), kspace.coils(), kspace.frames());
    let mut filled = vec![false; kspace.values.len() / coils];
    let pictures = filled.par_chunks_mut(samples).zip(kspace.values.par_chunks(samples * coils));
    let spans: Vec<Vec<f64>> = pictures
        .flat_map(|(filled, picture)| {
            filled.par_chunks_mut(SPAN).enumerate().map(move |(span, filled)| {
                let coils = picture.chunks(samples);
                coils.map(|coil| mark(&coil[span * SPAN..][..filled.len()], filled)).collect()
            })
        })
        .collect();
    // Summed in a fixed order, so that the result does not depend on the threads.
    let slices = spans.chunks(frames * samples.div_ceil(SPAN));
    let energy =
        slices.flat_map(|spans| (0..coils).map(move |coil| spans.iter().map(|span| span[coil]).sum()));
    (energy.collect(), filled)
}

/// Marks where `values` are not zero, and returns Σ|y|² in f64, where no finite f32 overflows or vanishes.
fn mark(values: &[Complex32], filled: &mut [bool]) -> f64 {
    const LANES: usize = 8;
    for (filled, value) in filled.iter_mut().zip(values) {
        *filled |= (value.re != 0.0) | (value.im != 0.0);
    }
    let (groups, rest) = bytemuck::cast_slice::<_, f32>(values).as_chunks::<LANES>();
    let square = |value: f32| f64::from(value) * f64::from(value);
    let mut sums = [0.0; LANES];
    for group in groups {
        for lane in 0..LANES {
            sums[lane] += square(group[lane]);
        }
    }
    rest.iter().map(|&value| square(value)).chain(sums).sum()
}

/// The mask of [`scan`]'s flags, with only the axes along which they vary.
///
/// An empty slice gives zeros under any mask, so it takes another's and does not make the mask vary.
pub(in crate::processes::mri) fn mask(
    kspace: &Shape,
    mut filled: Vec<bool>,
    has_signal: &[bool],
) -> Result<Data> {
    let length = filled.len() / has_signal.len();
    let model = has_signal.iter().position(|&signal| signal).unwrap_or(0);
    for slice in (0..has_signal.len()).filter(|&slice| !has_signal[slice]) {
        filled.copy_within(model * length..(model + 1) * length, slice * length);
    }
    let mut shape = kspace.without(Axis::Coil).squeezed();
    for (axis, size) in shape.dims().to_vec() {
        let stride = shape.stride(axis);
        let blocks = || filled.chunks(size * stride);
        if blocks().all(|block| block[stride..] == block[..block.len() - stride]) {
            filled = blocks().flat_map(|block| &block[..stride]).copied().collect();
            shape = shape.without(axis);
        }
    }
    Data::from_slice(shape, &filled.into_iter().map(f32::from).collect::<Vec<_>>())
}

/// The share of the smallest box around all samples that is sampled, on average over the pictures.
pub(super) fn density(mask: &Data) -> Result<f64> {
    let (shape, values) = (mask.shape(), mask.values::<f32>()?);
    let (grid, strides) = (Block::whole(shape.space()), Axis::SPACE.map(|axis| shape.stride(axis)));
    let pictures = frame_axes(shape).count() * shape.size(Axis::Slice);
    let (mut first, mut last, mut count) = (grid.size, [0; 3], 0_usize);
    for index in (0..values.len()).filter(|&index| values[index] != 0.0) {
        count += 1;
        for axis in 0..3 {
            let at = index.checked_div(strides[axis]).unwrap_or(0) % grid.size[axis];
            (first[axis], last[axis]) = (first[axis].min(at), last[axis].max(at));
        }
    }
    let volume: usize = (0..3).map(|axis| last[axis].saturating_sub(first[axis]) + 1).product();
    Ok(count as f64 / (volume * pictures) as f64)
}
