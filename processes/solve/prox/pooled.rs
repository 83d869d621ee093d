//! z = v·max(0, 1 − t/m), with m the root mean square of v around each element.

use clarmor::prelude::*;

use super::images::Images;
use super::interface::{Prox, common_shape, threshold_layout};
use crate::processes::Routine;
use crate::processes::solve::program::build;

/// Soft thresholding that judges each element by its neighbourhood: the windowed group lasso.
///
/// Where large values come in clusters, as the changes between frames do along moving edges, it keeps the small
/// ones among them and removes lone ones, which [`L1`](super::L1) cannot tell apart. The window is (1, 2, 1)/4
/// along each spatial axis. It stands in for the proximal operator of the sum of the windows' norms.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PooledL1 {
    frames: Option<Axis>,
}

impl PooledL1 {
    /// With a window in space.
    pub fn new() -> Self {
        Self::default()
    }

    /// With a window in space and along `axis`.
    pub fn along(axis: Axis) -> Self {
        Self { frames: Some(axis) }
    }
}

impl Prox for PooledL1 {
    fn bind(
        &self,
        cx: &mut Context,
        v: DataHandle,
        z: DataHandle,
        thresholds: DataHandle,
    ) -> Result<Routine> {
        let shape = common_shape(cx, v, z)?;
        let images = Images::of(&shape, &Axis::SPACE)?;
        if images.axes.iter().any(|axis| !axis.is_spatial()) {
            return Err(Error::shape(format!(
                "pooling needs the spatial axes of {shape} to be its fastest"
            )));
        }
        let stack = &images.stack;
        let frames = self
            .frames
            .map_or([1, 1], |axis| [stack.size(axis), stack.stride(axis).max(1)]);
        let program = build(
            cx,
            Source::new(
                "pooled.cl",
                include_str!("../../../kernels/solve/pooled.cl"),
            ),
        )?;
        let [frames, apart] = frames;
        let shrink = program
            .call("shrink_pooled")
            .over(images.range(cx, images.size))
            .reads("v", v)
            .writes("z", z)
            .value("size", images.size)
            .value("frames", frames)
            .value("apart", apart)
            .reads_through(
                "thresholds",
                thresholds,
                threshold_layout(cx, thresholds, stack)?,
            );
        Ok(shrink.bind(cx)?.into())
    }

    fn is_homogeneous(&self) -> bool {
        true
    }
}
