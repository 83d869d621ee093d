//! The host's side of `metric.cl`: from the coefficients of the fields to the metric's gradient.

use clarmor::prelude::*;

use super::frames::Frames;
use super::grid::Grid;
use super::{build, or_stand_in, volumes};
use crate::processes::Routine;
use crate::processes::solve::rows_range;

/// ½ Σ |y_t − r|² over the frames, and over the samples within a region.
#[derive(Clone, Copy)]
pub(super) struct Metric<'a> {
    pub(super) frames: &'a Frames,
    pub(super) region: Option<DataHandle>,
    /// Whether r is the first frame, rather than the mean.
    pub(super) is_anchored: bool,
}

impl Metric<'_> {
    /// The metric of complex `images`, times `gain`. `variances` gets the mean of |y_t − r|² at each sample.
    ///
    /// The array that it returns gets the gradient for each frame, and as one more frame a bound on the curvature.
    pub(super) fn bind(
        &self,
        cx: &mut Context,
        grid: &Grid,
        [images, coefficients]: [DataHandle; 2],
        variances: DataHandle,
        gain: f64,
    ) -> Result<(DataHandle, Routine)> {
        let (frames, samples, dims, groups) = (
            self.frames,
            grid.samples(),
            grid.dims,
            self.frames.groups.count(),
        );
        let program = build(
            cx,
            Source::new("metric.cl", include_str!("../../kernels/motion/metric.cl")),
            dims,
        )?;
        let fields = volumes(cx, samples, frames.field_count() * dims, ElementType::F32)?;
        let seen = volumes(
            cx,
            samples,
            frames.image_count() * (1 + dims),
            ElementType::Complex64,
        )?;
        let pulls = volumes(
            cx,
            samples,
            groups * (frames.count() + 1) * dims,
            ElementType::F32,
        )?;
        let forces = frames
            .vectors(grid.knots())?
            .with(frames.axis, frames.count() + 1);
        let forces = cx.alloc(&Desc::new(forces, ElementType::F32))?;

        let kernel = |name| {
            program
                .call(name)
                .value("size", grid.size)
                .value("samples", samples)
                .value("origin", grid.origin())
                .value("stride", grid.stride)
                .value("channels", frames.channels)
        };
        let look = kernel("look")
            .over(rows_range(cx, samples, frames.image_count()))
            .reads("images", images)
            .reads("fields", fields)
            .writes("seen", seen)
            .bind(cx)?;
        let pull = kernel("pull")
            .over(rows_range(cx, samples, groups))
            .reads("seen", seen)
            .reads("region", or_stand_in(cx, self.region)?)
            .value("has_region", self.region.is_some())
            .value("frames", frames.count())
            .value("anchored", self.is_anchored)
            .value("gain", gain)
            .writes("forces", pulls)
            .writes("variances", variances)
            .bind(cx)?;
        let routine = grid
            .evaluate(cx, coefficients, fields)?
            .then(look)
            .then(pull);
        Ok((forces, routine.then(grid.collect(cx, pulls, forces)?)))
    }
}
