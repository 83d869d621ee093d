//! Plain gridding: the root sum of squares of the coils' adjoint NUFFTs.

use clarmor::Recipe;
use clarmor::prelude::*;

use crate::processes::array::{Convert, RootSumOfSquares};
use crate::processes::fourier::{Nufft, Sampling};
use crate::processes::mri::TABLE_BYTES;

/// Takes k-space that is multiplied by its density weights and has its trajectory.
pub(in crate::processes::mri) struct Gridding {
    pub matrix: [usize; 3],
}

impl Gridding {
    fn steps(&self) -> Chain {
        Nufft::adjoint(self.matrix)
            .then(RootSumOfSquares::over(Axis::Coil))
            .then(Convert::to(ElementType::Complex64))
    }
}

impl Process for Gridding {
    type Plan = <Chain as Process>::Plan;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        self.steps().describe(inputs)
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Self::Plan> {
        self.steps().init(cx, ports)
    }

    fn launch(&self, cx: &mut Context, plan: &mut Self::Plan) -> Result<()> {
        self.steps().launch(cx, plan)
    }
}

impl Recipe for Gridding {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs.iter().flat_map(|kspace| kspace.shape().axes()).filter(|&axis| axis > Axis::Coil).collect()
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        let peak = |kspace: &Desc| {
            let stack = kspace.shape().filter(|axis| axis > Axis::Component);
            let images = Axis::SPACE
                .into_iter()
                .zip(self.matrix)
                .fold(stack, |shape, (axis, size)| shape.with(axis, size));
            let workspace =
                Sampling::new(&images, kspace.part(part::TRAJECTORY)?, None).ok()?.workspace_bytes();
            Some(
                workspace
                    + (kspace.total_bytes() + 3 * images.count() * size_of::<Complex32>() + TABLE_BYTES)
                        as u64,
            )
        };
        inputs.iter().filter_map(peak).sum()
    }
}
