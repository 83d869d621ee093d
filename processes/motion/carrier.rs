//! The scale of images and the ramp in their phase, which must not move with them; see `carrier.cl`.
//!
//! An echo off the centre of k-space gives an image a ramp of up to half a turn a voxel. Interpolation would
//! cancel such an image, and moving the ramp would change the phase of all that moves.

use clarmor::Program;
use clarmor::prelude::*;

use super::volumes;
use crate::processes::Routine;
use crate::processes::array::kernels::{group_size, quiet};
use crate::processes::solve::Batch;

/// As `MOMENTS` in the kernels.
const MOMENTS: usize = 8;

/// The ramp and the typical magnitude of each group of images.
#[derive(Clone, Copy, Debug)]
pub(super) struct Carrier {
    size: [usize; 3],
    groups: usize,
    /// The images in a group.
    images: usize,
    summaries: DataHandle,
    ramps: DataHandle,
}

/// What [`Carrier::apply`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Demodulate,
    Modulate,
    /// Also divides by the typical magnitude, and takes values that are not finite to zero.
    Normalise,
    /// Undoes `Normalise`.
    Restore,
}

impl Carrier {
    pub(super) fn new(
        cx: &mut Context,
        size: [usize; 3],
        groups: usize,
        images: usize,
    ) -> Result<Self> {
        let summaries = volumes(cx, [4, 1, 1], groups, ElementType::F32)?;
        Ok(Self {
            size,
            groups,
            images,
            summaries,
            ramps: volumes(cx, size, groups, ElementType::Complex64)?,
        })
    }

    /// Measures `images`. Those that were real before they became complex have no ramp.
    pub(super) fn measure(
        &self,
        cx: &mut Context,
        images: DataHandle,
        has_phase: bool,
    ) -> Result<Routine> {
        let (batch, program) = self.batch(cx, self.groups)?;
        let peaks = batch.partials(cx)?;
        let partials = volumes(
            cx,
            [MOMENTS, 1, 1],
            cx.shape(peaks)?.count(),
            ElementType::F32,
        )?;
        let find_peak = batch
            .kernel(&program, "find_peak")
            .reads("images", images)
            .writes("peaks", peaks)
            .bind(cx)?;
        let sum = batch
            .kernel(&program, "sum_moments")
            .reads("images", images)
            .reads("peaks", peaks)
            .value("space", self.size)
            .writes("partials", partials)
            .bind(cx)?;
        let conclude = batch
            .kernel(&program, "conclude")
            .reads("partials", partials)
            .reads("peaks", peaks)
            .value("is_complex", i32::from(has_phase))
            .writes("summaries", self.summaries)
            .bind(cx)?;
        let voxels = Range::new([self.volume(), self.groups])
            .local([group_size(cx).max(32), 1])
            .padded();
        Ok(Routine::from(find_peak).then(sum).then(conclude).then(
            program
                .call("draw_ramps")
                .over(voxels)
                .reads("summaries", self.summaries)
                .value("space", self.size)
                .writes("ramps", self.ramps)
                .bind(cx)?,
        ))
    }

    pub(super) fn apply(
        &self,
        cx: &mut Context,
        change: Change,
        from: DataHandle,
        to: DataHandle,
    ) -> Result<BoundKernel> {
        let (batch, program) = self.batch(cx, self.groups * self.images)?;
        let restores = matches!(change, Change::Modulate | Change::Restore);
        let scales = matches!(change, Change::Normalise | Change::Restore);
        batch
            .kernel(&program, "modulate")
            .reads("in", from)
            .writes("out", to)
            .reads("ramps", self.ramps)
            .reads("summaries", self.summaries)
            .value("images", self.images)
            .value("restores", i32::from(restores))
            .value("scales", i32::from(scales))
            .bind(cx)
    }

    fn volume(&self) -> usize {
        self.size.iter().product()
    }

    /// All images, as this many problems.
    fn batch(&self, cx: &mut Context, problems: usize) -> Result<(Batch, Program)> {
        let elements = self.groups * self.images * self.volume() / problems;
        let batch = Batch::new(
            cx,
            Shape::new([(Axis::Y, problems), (Axis::X, elements)])?,
            &[Axis::Y],
        )?;
        let source = Source::new(
            "carrier.cl",
            include_str!("../../kernels/motion/carrier.cl"),
        );
        batch
            .build(cx, quiet(source))
            .map(|program| (batch, program))
    }
}
