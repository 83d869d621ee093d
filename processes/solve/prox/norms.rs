//! R(x) = Σ |x| and R(x) = ½‖x‖².

use clarmor::prelude::*;

use super::interface::{Prox, around, common_shape, lines_range, threshold_layout};
use crate::processes::Routine;
use crate::processes::solve::program::build;

/// The ℓ1 norm, whose proximal operator is soft thresholding: magnitudes shrink, and phases stay.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct L1 {
    group: Option<Axis>,
}

impl L1 {
    /// The sum of the magnitudes of all elements.
    pub fn new() -> Self {
        Self::default()
    }

    /// The sum of the lengths of the vectors along `axis`, which thus vanish as a whole.
    pub fn grouped(axis: Axis) -> Self {
        Self { group: Some(axis) }
    }
}

/// Half the squared ℓ2 norm. Of x itself, [`Problem::l2`](crate::processes::solve::Problem::l2) is quicker.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct L2 {}

fn bind(
    cx: &mut Context,
    kernel: &str,
    group: Option<Axis>,
    [v, z, thresholds]: [DataHandle; 3],
) -> Result<Routine> {
    let (shape, problems) = (common_shape(cx, v, z)?, cx.shape(thresholds)?.squeezed());
    let (stack, stride, length) = match group.filter(|&axis| shape.size(axis) > 1) {
        Some(axis) => {
            around(&shape, axis).map(|(stack, stride)| (stack, stride, shape.size(axis)))?
        }
        None => {
            let stack = Shape::new(shape.dims().iter().copied().take(problems.dims().len()))?;
            (stack.clone(), shape.count() / stack.count(), 1)
        }
    };
    let program = build(
        cx,
        Source::new("norms.cl", include_str!("../../../kernels/solve/norms.cl")),
    )?;
    let call = program
        .call(kernel)
        .over(lines_range(cx, stride, &stack))
        .reads("v", v)
        .writes("z", z)
        .value("stride", stride)
        .value("length", length)
        .reads_through(
            "thresholds",
            thresholds,
            threshold_layout(cx, thresholds, &stack)?,
        );
    Ok(call.bind(cx)?.into())
}

impl Prox for L1 {
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        bind(cx, "shrink", self.group, [v, z, thresholds])
    }

    fn is_homogeneous(&self) -> bool {
        true
    }
}

impl Prox for L2 {
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        bind(cx, "damp", None, [v, z, thresholds])
    }
}
