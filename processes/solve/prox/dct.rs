//! Shrinkage in a sliding DCT (Yaroslavsky, 1996).

use clarmor::Schedule;
use clarmor::prelude::*;

use super::images::Images;
use super::interface::{Prox, common_shape, threshold_layout};
use crate::processes::Routine;
use crate::processes::array::kernels::line_of;
use crate::processes::solve::program::build;

/// As in the kernel.
const SIDE: usize = 5;

/// Every patch of 5 × 5 voxels has few large coefficients in the discrete cosine transform.
///
/// Each patch is shrunk by the garrote, c·max(0, 1 − t²/|c|²), and the patches are averaged. That is a denoiser, and the
/// proximal operator of no convex function. Patches lie in the plane of the two fastest axes of space.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SlidingDct {}

impl SlidingDct {
    /// The complex elements of scratch for an array of `shape`, with the widest vectors.
    pub(crate) fn scratch(shape: &Shape) -> usize {
        let width = Images::of(shape, &Axis::SPACE).map_or(1, |images| images.size[0]);
        (1 + SIDE) * shape.count() / width * pitch(width, 16)
    }
}

/// The length of a padded row, in which each run of `lanes` patches finds all of its voxels.
fn pitch(width: usize, lanes: usize) -> usize {
    runs(width, lanes) * lanes + SIDE - 1
}

/// The runs of patches that `gather` reads.
fn runs(width: usize, lanes: usize) -> usize {
    (width.next_multiple_of(lanes) + SIDE - 1).div_ceil(lanes)
}

impl Prox for SlidingDct {
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        let shape = common_shape(cx, v, z)?;
        let images = Images::of(&shape, &Axis::SPACE)?;
        let planes = shape.filter(|axis| !images.axes.iter().take(2).any(|&own| own == axis));
        let ([width, height, _], lanes) = (images.size, cx.limits().vector_width);
        let (rows, runs, pitch) = (
            height * planes.count(),
            runs(width, lanes),
            pitch(width, lanes),
        );
        let is_cpu = cx.limits().schedule == Schedule::Cpu;
        // The rows that one item slides its patch over. It does four more for the patches that overlap them.
        let band = if is_cpu { 64 } else { 16 };

        let source = Source::new("dct.cl", include_str!("../../../kernels/solve/dct.cl"));
        let program = build(cx, source.define("BAND", band))?;
        let scratch = |count: usize| {
            Desc::new(
                Shape::line(Axis::Sample, count * rows * pitch * 2),
                ElementType::F32,
            )
        };
        let (padded, spectra) = (cx.alloc(&scratch(1))?, cx.alloc(&scratch(SIDE))?);
        let size = [width, height, planes.count(), pitch];

        let pad = program
            .call("pad")
            .over(line_of(cx, if is_cpu { rows } else { rows * pitch }))
            .reads("v", v)
            .writes("padded", padded)
            .value("size", size)
            .bind(cx)?;
        let items = runs * SIDE * height.div_ceil(band) * planes.count();
        let shrink = program
            .call("shrink_columns")
            .over(line_of(cx, items))
            .reads("padded", padded)
            .writes("spectra", spectra)
            .value("size", size)
            .value("runs", runs)
            .reads_through(
                "thresholds",
                thresholds,
                threshold_layout(cx, thresholds, &planes)?,
            )
            .bind(cx)?;
        let gather = program
            .call("gather")
            .over(line_of(cx, rows * width.div_ceil(lanes)))
            .reads("spectra", spectra)
            .writes("z", z)
            .value("size", size)
            .bind(cx)?;
        Ok(Routine::from(pad).then(shrink).then(gather))
    }

    fn is_homogeneous(&self) -> bool {
        true
    }
}
