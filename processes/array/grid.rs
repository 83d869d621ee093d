//! What becomes of geometry and parts when elements move.

use std::sync::Arc;

use clarmor::{Axis, Desc, Shape};

/// The axes along which the three indices of a geometry run: x, y, and z or else slice.
pub(crate) fn volume_axes(shape: &Shape) -> [Axis; 3] {
    let is_stack = shape.size(Axis::Z) == 1 && shape.size(Axis::Slice) > 1;
    [
        Axis::X,
        Axis::Y,
        if is_stack { Axis::Slice } else { Axis::Z },
    ]
}

/// `desc` without the parts that vary along an axis which `is_changed`.
pub(crate) fn without_parts_along(desc: &Desc, is_changed: impl Fn(Axis) -> bool) -> Desc {
    let stale = desc
        .parts()
        .filter(|(_, part)| part.shape().squeezed().axes().any(&is_changed));
    stale.fold(desc.clone(), |desc, (name, _)| desc.without_part(name))
}

/// Has the echo times, b-values and so on of `desc` follow its images. `sources` gives the old index of each new one along
/// an axis that has changed.
pub(super) fn follow_images(desc: &mut Desc, sources: impl Fn(Axis) -> Option<Vec<usize>>) {
    for axis in [Axis::Echo, Axis::Time] {
        if let Some((indices, study)) = sources(axis).zip(desc.meta_mut().study.as_mut()) {
            Arc::make_mut(study).sequence.pick(axis, &indices);
        }
    }
}

/// Where the indices of one axis lie on the old grid: index i at `offset + i·step`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Placement {
    pub(super) offset: f64,
    pub(super) step: f64,
}

impl Placement {
    pub(super) const SAME: Self = Self {
        offset: 0.0,
        step: 1.0,
    };
}

/// The description of `input` on a grid of `shape`, whose axes lie on the old ones as `placement` says.
pub(super) fn regridded(input: &Desc, shape: Shape, placement: impl Fn(Axis) -> Placement) -> Desc {
    let old = input.shape();
    let is_changed =
        |axis| old.size(axis) != shape.size(axis) || placement(axis) != Placement::SAME;
    let mut output = without_parts_along(input, is_changed);
    follow_images(&mut output, |axis| {
        let Placement { offset, step } = placement(axis);
        // Images that are padded, summed or interpolated have no time.
        let is_picked = step.abs() == 1.0 && shape.size(axis) <= old.size(axis);
        let indices = (0..shape.size(axis)).map(|index| (offset + step * index as f64) as usize);
        is_changed(axis).then(|| indices.filter(|_| is_picked).collect())
    });
    // Echoes may lie along another axis, which `fit` then finds by its length.
    let echoes = input
        .meta()
        .study
        .as_ref()
        .map_or(0, |study| study.sequence.echo_times.len());
    let may_hold_echoes =
        |axis: Axis| !axis.is_spatial() && old.size(axis) == echoes && is_changed(axis);
    if echoes > 1 && old.size(Axis::Echo) == 1 && old.axes().any(may_hold_echoes) {
        follow_images(&mut output, |axis| (axis == Axis::Echo).then(Vec::new));
    }

    let (before, after) = (volume_axes(old), volume_axes(&shape));
    let is_deep = (old.size(before[2]) > 1, shape.size(after[2]) > 1);
    let placements = if is_deep.0 { before } else { after }.map(placement);
    // One geometry cannot describe both the planes of a slab and a stack of slabs.
    let is_lost = is_deep == (true, true) && before != after;
    output.meta_mut().geometry =
        input
            .meta()
            .geometry
            .as_ref()
            .filter(|_| !is_lost)
            .map(|geometry| {
                let step = |new: usize| {
                    [0, 1, 2].map(|old| {
                        if new == old {
                            placements[new].step
                        } else {
                            0.0
                        }
                    })
                };
                geometry.regridded(
                    placements.map(|placement| placement.offset),
                    [0, 1, 2].map(step),
                )
            });
    output.with_shape(shape)
}
