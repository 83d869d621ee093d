//! R(x) = Σ |D·x|, with D the forward differences.

use clarmor::Program;
use clarmor::prelude::*;

use super::images::Images;
use super::interface::{Prox, around, common_shape, lines_range, threshold_layout};
use crate::processes::Routine;
use crate::processes::solve::program::build;

/// Total variation, in space or along one axis.
///
/// Its proximal operator has no closed form. Each launch takes a few steps towards it from where the last
/// one ended, so it becomes exact as a solver converges.
#[derive(Clone, Debug)]
#[must_use]
pub struct TotalVariation {
    /// The axis and whether it is cyclic; none for space.
    line: Option<(Axis, bool)>,
    steps: usize,
    /// For each line, the factor on its threshold.
    shares: Option<DataHandle>,
}

impl TotalVariation {
    /// The length of the spatial gradient, summed over voxels. No difference crosses the image's boundary.
    pub fn spatial() -> Self {
        Self {
            line: None,
            steps: 6,
            shares: None,
        }
    }

    /// The magnitudes of the differences between neighbours along `axis`.
    pub fn along(axis: Axis) -> Self {
        Self {
            line: Some((axis, false)),
            steps: 4,
            shares: None,
        }
    }

    /// The same, where the first also follows the last, as the phases of a heartbeat do.
    pub fn around(axis: Axis) -> Self {
        Self {
            line: Some((axis, true)),
            ..Self::along(axis)
        }
    }

    /// Sets the steps in each launch. Outside a solver, some hundreds are needed.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Multiplies the threshold of each line by its value in `shares`: `f32`, in the image's shape less the axis.
    pub(in crate::processes::solve) fn shares(self, shares: DataHandle) -> Self {
        Self {
            shares: Some(shares),
            ..self
        }
    }

    fn in_space(
        &self,
        cx: &mut Context,
        program: &Program,
        [v, z, thresholds]: [DataHandle; 3],
    ) -> Result<Routine> {
        let shape = common_shape(cx, v, z)?;
        let images = Images::of(&shape, &Axis::SPACE)?;
        if images.axes.iter().any(|axis| !axis.is_spatial()) {
            return Err(Error::shape(format!(
                "total variation needs the spatial axes of {shape} to be its fastest"
            )));
        }
        let (dual, clear) = dual(cx, program, images.axes.len().max(1) * shape.count())?;
        let range = images.range(cx, images.size);
        let kernel = |name| {
            program
                .call(name)
                .over(range.clone())
                .value("size", images.size)
                .value("axes", images.axes.len())
                .value("total", shape.count())
        };
        let mut primal = kernel("primal")
            .reads("v", v)
            .reads("dual", dual)
            .writes("x", z)
            .bind(cx)?;
        let mut step = kernel("dual_step")
            .reads("x", z)
            .updates("dual", dual)
            .reads_through(
                "thresholds",
                thresholds,
                threshold_layout(cx, thresholds, &images.stack)?,
            )
            .bind(cx)?;
        let steps = self.steps;
        Ok(clear.then(Routine::from_fn(move |cx| {
            cx.launch(&mut primal)?;
            (0..steps).try_for_each(|_| {
                cx.launch(&mut step)
                    .and_then(|_| cx.launch(&mut primal))
                    .map(drop)
            })
        })))
    }
}

/// The dual variable, and the set-up that clears it.
fn dual(cx: &mut Context, program: &Program, count: usize) -> Result<(DataHandle, Routine)> {
    let dual = cx.alloc(&Desc::new(
        Shape::line(Axis::Sample, count),
        ElementType::Complex64,
    ))?;
    let clear = program
        .call("clear")
        .over(Range::new([count]).padded())
        .writes("dual", dual)
        .value("total", count)
        .bind(cx)?;
    Ok((dual, Routine::from(clear).into_setup()))
}

impl Prox for TotalVariation {
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        let program = build(
            cx,
            Source::new(
                "variation.cl",
                include_str!("../../../kernels/solve/variation.cl"),
            ),
        )?;
        let Some((axis, cyclic)) = self.line else {
            return self.in_space(cx, &program, [v, z, thresholds]);
        };
        let shape = common_shape(cx, v, z)?;
        let (stack, stride) = around(&shape, axis)?;
        let (dual, clear) = dual(cx, &program, shape.count())?;
        let sweeps = program
            .call("line_steps")
            .over(lines_range(cx, stride, &stack))
            .reads("v", v)
            .updates("dual", dual)
            .writes("x", z)
            .value("stride", stride)
            .value("length", shape.size(axis))
            .value("cyclic", cyclic)
            .value("sweeps", self.steps)
            .reads_through(
                "thresholds",
                thresholds,
                threshold_layout(cx, thresholds, &stack)?,
            )
            .reads("shares", self.shares.unwrap_or(thresholds))
            .value("has_shares", self.shares.is_some());
        Ok(clear.then(sweeps.bind(cx)?))
    }

    fn is_homogeneous(&self) -> bool {
        true
    }
}
