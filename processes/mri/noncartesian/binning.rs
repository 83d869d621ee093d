//! Consecutive shots of a continuous scan as frames.

use clarmor::ndarray::{self, Slice};
use clarmor::prelude::*;

use super::encoding::WEIGHTS;

/// The k-space with a time axis whose frames have `count` shots each. Shots that fill no frame are left out.
pub(in crate::processes::mri) fn bin(
    cx: &mut Context,
    kspace: DataHandle,
    count: usize,
) -> Result<DataHandle> {
    let desc = cx.desc(kspace)?.clone();
    let (shape, shots) = (desc.shape(), desc.shape().size(Axis::Shot));
    if !(1..=shots).contains(&count) {
        return Err(Error::parameter(format!(
            "a frame can have from 1 to the scan's {shots} shots, not {count}"
        )));
    }
    if shape.size(Axis::Time) > 1 {
        return Err(Error::shape(format!(
            "the k-space, {shape}, has frames already; leave out --spokes-per-frame"
        )));
    }
    log::info!("the {shots} shots are binned into {} frames of {count}", shots / count);
    if !shots.is_multiple_of(count) {
        log::warn!("the last {} shots fill no frame, and are left out", shots % count);
    }

    let mut meta = desc.meta().clone();
    meta.frame_time = None;
    let mut binned = split::<Complex32>(cx, kspace, count)?.with_meta(meta);
    for (name, part) in desc.parts() {
        let handle = cx.part(kspace, name)?;
        let follows = [part::TRAJECTORY, WEIGHTS].contains(&name) && part.shape().size(Axis::Shot) > 1;
        binned =
            binned.with_part(name, if follows { split::<f32>(cx, handle, count)? } else { cx.get(handle)? });
    }
    Ok(cx.add(binned))
}

fn split<T: clarmor::Element>(cx: &mut Context, array: DataHandle, count: usize) -> Result<Data> {
    let shape = cx.shape(array)?;
    let (frames, mut values) = (shape.size(Axis::Shot) / count, cx.read::<T>(array)?);
    if let Some(position) = shape.position(Axis::Shot) {
        values.slice_axis_inplace(ndarray::Axis(position), Slice::from(..frames * count));
    }
    let dims = shape.without(Axis::Time).dims().to_vec().into_iter().flat_map(|(axis, size)| match axis {
        Axis::Shot => vec![(Axis::Time, frames), (Axis::Shot, count)],
        _ => vec![(axis, size)],
    });
    Data::from_array(shape.axes(), values)?.reshaped(Shape::new(dims)?)?.into_standard_layout()
}
