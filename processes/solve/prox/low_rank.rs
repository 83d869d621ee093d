//! R(x) = Σ over blocks of the nuclear norm of the block's voxels × frames.

use clarmor::Schedule;
use clarmor::prelude::*;

use super::images::Images;
use super::interface::{Prox, around, common_shape, threshold_layout};
use super::spin::spinning;
use crate::processes::Routine;
use crate::processes::solve::program::build;

/// Locally low rank: neighbouring voxels follow a few common curves along an axis.
///
/// Blocks have 64 voxels: 8 × 8, or 4 × 4 × 4. Those at the boundary are cut short. By default their grid
/// spins with the seed 0.
#[derive(Clone, Debug)]
#[must_use]
pub struct LocallyLowRank {
    axis: Axis,
    seed: Option<u64>,
}

impl LocallyLowRank {
    /// The voxels in a block.
    pub(crate) const VOXELS: usize = 64;

    /// The frames lie along `axis`, which must be slower than the spatial axes.
    pub fn along(axis: Axis) -> Self {
        Self {
            axis,
            seed: Some(0),
        }
    }

    /// Sets the seed of the shifts by which the grid moves at each launch. With `None` it stands still.
    pub fn spin(self, seed: Option<u64>) -> Self {
        Self { seed, ..self }
    }

    /// The elements of scratch for an array of `shape`.
    pub(crate) fn scratch(shape: &Shape) -> Result<usize> {
        let images = Images::of(shape, &Axis::SPACE)?;
        Ok(blocks(&images).1.iter().product::<usize>() * Self::VOXELS * images.stack.count())
    }
}

/// The base-2 logarithm of a block's sides, and the number of blocks that covers any shift.
fn blocks(images: &Images) -> ([usize; 3], [usize; 3]) {
    let rank = images.axes.len().max(1);
    let bits = std::array::from_fn(|dim| {
        if dim < rank {
            LocallyLowRank::VOXELS.ilog2() as usize / rank
        } else {
            0
        }
    });
    (
        bits,
        std::array::from_fn(|dim| (images.size[dim] - 1).div_ceil(1 << bits[dim]) + 1),
    )
}

impl Prox for LocallyLowRank {
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        let shape = common_shape(cx, v, z)?;
        let (images, (outer, stride)) = (
            Images::of(&shape, &Axis::SPACE)?,
            around(&shape, self.axis)?,
        );
        if images.axes.contains(&self.axis) {
            return Err(Error::shape(format!(
                "low rank along {} needs it to be slower than space in {shape}",
                self.axis
            )));
        }
        let items = if cx.limits().schedule == Schedule::Cpu {
            1
        } else {
            cx.limits().group_size.min(32)
        };
        let source = Source::new(
            "low_rank.cl",
            include_str!("../../../kernels/solve/low_rank.cl"),
        );
        let program = build(
            cx,
            source.define("ITEMS", items).define("VOXELS", Self::VOXELS),
        )?;
        let scratch = cx.alloc(&Desc::new(
            Shape::line(Axis::Sample, Self::scratch(&shape)?),
            ElementType::Complex64,
        ))?;
        let ((bits, [x, y, planes]), inner) = (
            blocks(&images),
            stride / images.size.iter().product::<usize>(),
        );
        let range = Range::groups([x, y, planes * inner * outer.count()], [items, 1, 1]);
        let mut kernel = program
            .call("shrink_blocks")
            .over(range)
            .reads("v", v)
            .writes("z", z)
            .writes("scratch", scratch)
            .value("size", images.size)
            .value("bits", bits)
            .value("shift", [0; 3])
            .value("planes", planes)
            .value("frames", shape.size(self.axis))
            .value("inner", inner)
            .reads_through(
                "thresholds",
                thresholds,
                threshold_layout(cx, thresholds, &outer)?,
            )
            .bind(cx)?;
        Ok(spinning(self.seed, move |cx, shift| {
            let shift: [usize; 3] =
                std::array::from_fn(|dim| shift[dim] as usize % (1 << bits[dim]));
            kernel.set(cx, "shift", Arg::number(shift))?;
            cx.launch(&mut kernel).map(drop)
        }))
    }

    fn is_homogeneous(&self) -> bool {
        true
    }

    /// Each frame adds at most one singular value, whose change is spread over the block.
    fn jitter(&self) -> f32 {
        self.seed
            .map_or(0.0, |_| (Self::VOXELS as f32).sqrt().recip())
    }
}
