//! The trait of proximal operators, and what their implementations share.

use clarmor::Layout;
use clarmor::Schedule;
use clarmor::prelude::*;

use crate::processes::Routine;

/// The proximal operator of a convex function R: the z that minimises ½‖z − v‖² + t·R(z).
pub trait Prox: Send + Sync {
    /// Binds the work from `v` to `z`, two distinct complex arrays of one shape. It leaves `v` as it is.
    ///
    /// `thresholds` holds t as `f32`, one for each independent problem. Its axes are the slowest of `v`, and
    /// its values may change between launches. Whatever the routine remembers from one launch to the next,
    /// it must forget in its set-up.
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine>;

    /// Whether R(c·x) = c·R(x) for all c > 0, as for any norm. Solvers work on data of a size near 1; this
    /// spares them the passes that restore its units around each launch.
    fn is_homogeneous(&self) -> bool {
        false
    }

    /// If R changes between launches, as with cycle spinning, x never comes to rest, and solvers allow for
    /// that. This is then the most that a launch changes the elements (root mean square), in units of t.
    fn jitter(&self) -> f32 {
        0.0
    }
}

/// The shape of a proximal operator's input and output.
pub(super) fn common_shape(cx: &Context, v: DataHandle, z: DataHandle) -> Result<Shape> {
    let (from, to) = (
        cx.desc(v)?.require::<Complex32>()?,
        cx.desc(z)?.require::<Complex32>()?,
    );
    if from.shape().squeezed() != to.shape().squeezed() {
        return Err(Error::shape(format!(
            "a proximal operator cannot take {from} to {to}"
        )));
    }
    Ok(from.shape().squeezed())
}

/// The way from an element of `stack`, the axes that are not coupled, to its threshold.
pub(super) fn threshold_layout(
    cx: &Context,
    thresholds: DataHandle,
    stack: &Shape,
) -> Result<Layout> {
    let shape = cx.desc(thresholds)?.require::<f32>()?.shape();
    if !shape.broadcasts_to(stack) {
        return Err(Error::shape(format!(
            "the problems along {shape} are not independent, as the penalty leaves only {stack} uncoupled"
        )));
    }
    cx.view(thresholds)?.layout_over(stack)
}

/// The items for `lines` neighbouring lines, in lanes, for each element of `stack`.
pub(super) fn lines_range(cx: &Context, lines: usize, stack: &Shape) -> Range {
    let items = if cx.limits().schedule == Schedule::Cpu {
        1
    } else {
        cx.limits().group_size.min(64)
    };
    Range::new([lines.div_ceil(cx.limits().vector_width), stack.count()])
        .local([items, 1])
        .padded()
}

/// A shape as the axes slower than `axis`, and the distance between neighbours along it.
pub(super) fn around(shape: &Shape, axis: Axis) -> Result<(Shape, usize)> {
    let Some(position) = shape.position(axis) else {
        return Err(Error::shape(format!(
            "a penalty along {axis} needs more than one {axis}, but got {shape}"
        )));
    };
    Ok((
        shape.filter(|other| shape.position(other) < Some(position)),
        shape.stride(axis),
    ))
}
