//! A volume as a stack of independent planes, one for each position along a fully sampled readout.
//!
//! After a transform along x, only a regulariser could couple the planes. Each then has step sizes and a stop
//! of its own, as a slice has, so the image is the same however many of them fit the device at once.

use clarmor::Chunked;
use clarmor::prelude::*;

use super::stage::Stage;
use super::{advance, step};
use crate::processes::array::Permute;
use crate::processes::fourier::Fft;
use crate::processes::mri::Sense;

/// The name under which x counts problems: slower than all frames, and faster than slices.
const PLANE: Axis = Axis::Other(254);

/// Some GPUs take no more work-groups than this along the dimension that counts a solver's problems.
const MOST_PROBLEMS: usize = 65_535;

/// K-space with its parts as a stack of planes, if it is a volume that `sense` can solve in that way.
pub(super) fn stacked(sense: &Sense, kspace: &Desc) -> Option<Desc> {
    let (shape, maps, mask) = (kspace.shape(), kspace.part(part::MAPS)?, kspace.part(part::MASK)?);
    let problems = shape.filter(|axis| axis == Axis::X || axis > Axis::MapSet).count();
    let is_separable =
        !shape.space().contains(&1) && mask.shape().size(Axis::X) == 1 && !sense.couples_space();
    // What the solve refuses, it should name by the scan's own axes.
    let is_valid = sense.describe(std::slice::from_ref(kspace)).is_ok() && shape.position(PLANE).is_none();
    let stack = |array: &Desc| {
        let shape = array.shape().without(Axis::X).standard().with(PLANE, shape.size(Axis::X));
        array.clone().with_shape(shape)
    };
    (is_separable && is_valid && problems <= MOST_PROBLEMS)
        .then(|| stack(kspace).with_part(part::MAPS, stack(maps)))
}

/// The images of k-space, whose [`stacked`] form is `stack`.
pub(super) fn solve(cx: &mut Context, sense: Sense, kspace: DataHandle, stack: &Desc) -> Result<DataHandle> {
    let planes = step(cx, kspace, |cx, kspace| {
        let planes = cx.redescribed(kspace, stack)?;
        let maps = [cx.part(kspace, part::MAPS)?, cx.part(planes, part::MAPS)?];
        for ([from, to], transforms) in [([kspace, planes], true), (maps, false)] {
            let bare = cx.desc(from)?.clone().without_parts();
            let (bare, order) = (cx.redescribed(from, &bare)?, with_x(&cx.shape(to)?)?);
            let moved = rearrange(cx, bare, &order, transforms)?;
            cx.assign_values(to, moved)?;
            cx.delete(moved)?;
        }
        Ok(planes)
    })?;
    let images = advance(cx, Chunked::concurrent(sense), planes)?;
    let shape = with_x(&cx.shape(images)?)?;
    let renamed = cx.desc(images)?.clone().with_shape(shape.clone());
    let images = step(cx, images, |cx, images| cx.redescribed(images, &renamed))?;
    rearrange(cx, images, &shape.standard(), false)
}

/// The shape of a stack, with its planes called x again.
fn with_x(stack: &Shape) -> Result<Shape> {
    Shape::new(stack.dims().iter().map(|&(axis, size)| (if axis == PLANE { Axis::X } else { axis }, size)))
}

/// The array with its axes in the order of `order`, after an inverse transform along x if it `transforms`.
fn rearrange(cx: &mut Context, array: DataHandle, order: &Shape, transforms: bool) -> Result<DataHandle> {
    let order = Vec::from_iter(order.axes());
    let steps = move || {
        let first = if transforms { Chain::new().then(Fft::inverse().over([Axis::X])) } else { Chain::new() };
        first.then(Permute::layout(order.clone()))
    };
    advance(cx, Chunked::new(Stage::new([Axis::X], steps)), array)
}
