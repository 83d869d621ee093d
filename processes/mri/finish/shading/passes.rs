//! The two passes over an image that shading correction takes.

use clarmor::prelude::*;
use clarmor::{Call, Schedule};

use crate::processes::array::kernels::line_of;
use crate::processes::mri::finish::spectral;

/// The part with the gain on the blocks of each slice: `f32`.
pub(super) const GAIN: &str = "gain";

/// A kernel of `shading.cl` from the input to the output, with the sizes of the image and of its `blocks`.
fn call(cx: &mut Context, kernel: &str, ports: &Ports, blocks: [usize; 3]) -> Result<Call> {
    let (image, output) = (cx.desc(ports.input(0))?, cx.desc(ports.output(0))?);
    let source = Source::new(
        "shading.cl",
        include_str!("../../../../kernels/mri/shading.cl"),
    );
    let result = if image.element().is_complex() {
        ElementType::Complex64
    } else {
        ElementType::F32
    };
    let [size, coarse] = [image.shape().space(), blocks].map(|[x, y, z]| [x, y, z, 1]);
    let (source, voxels) = (
        source.element("T", image.element()).element("OUT", result),
        output.shape().clone(),
    );
    Ok(cx
        .build(&source)?
        .call(kernel)
        .each(&voxels)
        .reads("image", ports.input(0))
        .value("size", size)
        .value("coarse", coarse))
}

/// For each of so many blocks along x, y and z, the mean of its magnitudes plus i times their deviation.
pub(super) struct BlockMoments(pub [usize; 3]);

impl Process for BlockMoments {
    type Plan = BoundKernel;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [image] = expect_inputs(inputs)?;
        Ok(Desc::new(image.shape().with_space(self.0), ElementType::Complex64).into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
        call(cx, "block_moments", ports, self.0)?
            .writes("moments", ports.output(0))
            .bind(cx)
    }

    fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        cx.launch(kernel).map(drop)
    }
}

/// The image times its part [`GAIN`], which is interpolated linearly.
pub(super) struct ApplyGain;

impl Process for ApplyGain {
    type Plan = BoundKernel;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [image] = expect_inputs(inputs)?;
        spectral::describe(&[image.clone().without_parts()])
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
        let (shape, gain) = (cx.shape(ports.input(0))?, cx.part(ports.input(0), GAIN)?);
        let items = if cx.limits().schedule == Schedule::Cpu {
            shape.without(Axis::X).count()
        } else {
            shape.count()
        };
        call(cx, "apply_gain", ports, cx.shape(gain)?.space())?
            .over(line_of(cx, items))
            .reads("gain", gain)
            .writes("out", ports.output(0))
            .value(
                "volumes",
                shape
                    .filter(|axis| !axis.is_spatial() && axis != Axis::Slice)
                    .count(),
            )
            .bind(cx)
    }

    fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        cx.launch(kernel).map(drop)
    }
}
