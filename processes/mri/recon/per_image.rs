//! Any steps that treat each slice and frame alone, as a recipe.

use clarmor::prelude::*;
use clarmor::{Chunked, Recipe};

use crate::processes::mri::TABLE_BYTES;
use crate::processes::mri::sense::image_axes;

pub(super) struct PerImage(Chain);

impl PerImage {
    pub(super) fn chunked(steps: Chain) -> Chunked<Self> {
        Chunked::new(Self(steps))
    }
}

impl Process for PerImage {
    type Plan = <Chain as Process>::Plan;

    fn name(&self) -> String {
        self.0.name()
    }

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        self.0.describe(inputs)
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Self::Plan> {
        self.0.init(cx, ports)
    }

    fn launch(&self, cx: &mut Context, plan: &mut Self::Plan) -> Result<()> {
        self.0.launch(cx, plan)
    }
}

impl Recipe for PerImage {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs.first().map_or_else(Vec::new, |input| image_axes(input.shape()))
    }

    /// The input, and three arrays of its zero-filled size: a step's input, its scratch and its output.
    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        let peak = |input: &Desc| {
            let voxels = |sizes: [usize; 3]| sizes.iter().product::<usize>();
            let filled = input.meta().acquisition.as_ref().and_then(|acquisition| acquisition.zero_fill);
            let growth = filled.map_or(1, |filled| voxels(filled).div_ceil(voxels(input.shape().space())));
            input.total_bytes() * (1 + 3 * growth) + TABLE_BYTES
        };
        inputs.iter().map(peak).sum::<usize>() as u64
    }
}
