//! Fits B-spline fields from coarse to fine; see `descent.cl`. The host only enqueues.

use clarmor::prelude::*;

use super::free_form::{FreeForm, Scale};
use super::grid::Grid;
use super::metric::Metric;
use super::{build, volumes};
use crate::processes::Routine;
use crate::processes::array::elementwise::Formula;
use crate::processes::array::kernels::group_size;
use crate::processes::imaging::Gaussian;
use crate::processes::solve::rows_range;

/// The momentum after k steps is k/(k + `LAG`), up to a limit that lets it die out within a level.
const LAG: f32 = 3.0;
const MOST_MOMENTUM: f32 = 0.9;

/// A registration of frames.
pub(super) struct Descent<'a> {
    pub(super) form: &'a FreeForm,
    pub(super) metric: Metric<'a>,
    /// The voxel size along each axis over the smallest.
    pub(super) aspect: [f64; 3],
}

impl Descent<'_> {
    /// From complex `images` of a typical magnitude of 1, made by [`volumes`], to their `fields`.
    pub(super) fn bind(
        &self,
        cx: &mut Context,
        images: DataHandle,
        fields: DataHandle,
    ) -> Result<Routine> {
        let frames = self.metric.frames;
        let (mut routine, mut before) = (Routine::new(), None::<(Grid, DataHandle)>);
        for level in (0..self.form.levels).rev() {
            let scale = Scale {
                level,
                aspect: self.aspect,
            };
            let grid = self.form.grid(scale, frames.size(), frames.dims);
            let coefficients =
                cx.alloc(&Desc::new(frames.vectors(grid.knots())?, ElementType::F32))?;
            let start = match before {
                Some((coarse, old)) => grid.refine(cx, &coarse, [old, coefficients])?,
                None => Formula::new("fill", ElementType::F32)
                    .bind(cx, &[], coefficients)?
                    .into(),
            };
            routine =
                routine
                    .then(start)
                    .then(self.level(cx, scale, &grid, [images, coefficients])?);
            if level == 0 {
                routine = routine.then(grid.evaluate(cx, coefficients, fields)?);
            }
            before = Some((grid, coefficients));
        }
        Ok(routine)
    }

    /// All steps of one level.
    fn level(
        &self,
        cx: &mut Context,
        scale: Scale,
        grid: &Grid,
        [images, coefficients]: [DataHandle; 2],
    ) -> Result<Routine> {
        let Metric {
            frames,
            is_anchored,
            ..
        } = self.metric;
        let (knots, groups, like) = (
            grid.knots(),
            frames.groups.count(),
            cx.desc(coefficients)?.clone(),
        );
        let (ahead, proposals) = (cx.alloc(&like)?, cx.alloc(&like)?);
        let (smooth, blur) = blurred(cx, images, scale.sigma(grid.dims))?;
        let variances = volumes(cx, grid.samples(), groups, ElementType::F32)?;
        let (forces, measure) =
            self.metric
                .bind(cx, grid, [smooth, ahead], variances, 1.0 / grid.density())?;

        let source = Source::new(
            "descent.cl",
            include_str!("../../kernels/motion/descent.cl"),
        );
        let program = build(cx, source, grid.dims)?;
        let propose = program
            .call("propose")
            .over(rows_range(cx, knots, frames.field_count() * grid.dims))
            .reads("ahead", ahead)
            .reads("forces", forces)
            .value("knots", knots)
            .value("frames", frames.count())
            .value("cyclic", frames.is_cyclic())
            .value("weights", self.form.weights(scale, frames.count()))
            .value("areas", self.aspect.map(|size| size * size))
            .value("spacings", grid.spacing)
            .writes("proposals", proposals);
        let mut propose = measure.then(propose.bind(cx)?);

        let stride = grid.dims * knots.iter().product::<usize>();
        let range = Range::new([stride, groups])
            .local([group_size(cx).clamp(32, 64), 1])
            .padded();
        let mut accept = program
            .call("accept")
            .over(range)
            .reads("proposals", proposals)
            .updates("coefficients", coefficients)
            .writes("ahead", ahead)
            .value("stride", stride)
            .value("frames", frames.count())
            .value("anchored", is_anchored)
            .value("momentum", 0)
            .bind(cx)?;

        let (from, to, iterations) = (
            cx.view(coefficients)?,
            cx.view(ahead)?,
            self.form.iterations,
        );
        Ok(blur.then(Routine::from_fn(move |cx| {
            cx.copy(&from, &to)?;
            (0..iterations).try_for_each(|done| {
                propose.launch(cx)?;
                accept.set(
                    cx,
                    "momentum",
                    Arg::value((done as f32 / (done as f32 + LAG)).min(MOST_MOMENTUM)),
                )?;
                cx.launch(&mut accept).map(drop)
            })
        })))
    }
}

/// An array for smoothed `images`, and the work that fills it.
pub(super) fn blurred(
    cx: &mut Context,
    images: DataHandle,
    sigma: [f64; 3],
) -> Result<(DataHandle, Routine)> {
    let mut blur = Step::new(cx, Gaussian::per_axis(sigma), &[images])?;
    Ok((blur.output(0), Routine::from_fn(move |cx| blur.launch(cx))))
}
