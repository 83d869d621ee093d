//! From the grid on which k-space was encoded to the one that the scanner meant the image to have.

use clarmor::prelude::*;

use crate::processes::array::{Crop, ScalarMultiply};
use crate::processes::fourier::Fft;

/// Interpolates complex images by zero-filling and crops their oversampling, as their
/// [`Acquisition`](clarmor::Acquisition) asks. Values and world positions are kept.
///
/// It comes after the solve, which then has no unknowns that the data says nothing about.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ToImageGrid {}

impl ToImageGrid {
    fn steps(image: &Desc) -> Chain {
        let sizes = image.shape().space();
        let acquisition = image.meta().acquisition.clone().unwrap_or_default();
        let filled = acquisition.zero_fill.unwrap_or(sizes);
        let kept = acquisition.image_size.unwrap_or(filled);
        let grown: Vec<usize> = (0..3).filter(|&axis| filled[axis] > sizes[axis]).collect();

        let mut steps = Chain::new();
        if !grown.is_empty() {
            let axes = || grown.iter().map(|&axis| Axis::SPACE[axis]);
            let back = grown
                .iter()
                .fold(Fft::inverse().over(axes()), |fft, &axis| fft.padded(Axis::SPACE[axis], filled[axis]));
            // A unitary transform spreads the same energy over more voxels.
            let gain: f64 = grown.iter().map(|&axis| filled[axis] as f64 / sizes[axis] as f64).product();
            steps = steps
                .then(Fft::forward().over(axes()))
                .then(back)
                .then(ScalarMultiply::new(gain.sqrt()).in_place());
        }
        let cropped = (0..3).filter(|&axis| kept[axis] < filled[axis].max(sizes[axis]));
        match Vec::from_iter(cropped.map(|axis| (Axis::SPACE[axis], kept[axis]))) {
            sizes if sizes.is_empty() => steps,
            sizes => steps.then(Crop::to(sizes)),
        }
    }
}

impl Process for ToImageGrid {
    type Plan = (Step<Chain>, DataHandle);

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [image] = expect_inputs(inputs)?;
        let image = image.clone().without_parts();
        let Outputs::Known(mut outputs) = Self::steps(&image).describe(&[image])? else {
            return Err(Error::unsupported("the steps to the image grid must foresee their output"));
        };
        // What it asked for is done, and must not be done again.
        if let Some(acquisition) = &mut outputs[0].meta_mut().acquisition {
            (acquisition.zero_fill, acquisition.image_size) = (None, None);
        }
        Ok(Outputs::Known(outputs))
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Self::Plan> {
        let steps = Self::steps(cx.desc(ports.input(0))?);
        Ok((Step::new(cx, steps, ports.inputs())?, ports.output(0)))
    }

    fn launch(&self, cx: &mut Context, (steps, output): &mut Self::Plan) -> Result<()> {
        steps.launch(cx)?;
        cx.assign_values(*output, steps.output(0))?;
        cx.discard(steps.output(0))
    }
}
