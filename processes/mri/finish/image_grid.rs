//! From the grid on which k-space was encoded to the one that the scanner meant the image to have.

use clarmor::prelude::*;
use clarmor::{Footprint, Recipe};

use crate::processes::array::{Crop, ScalarMultiply};
use crate::processes::fourier::Fft;
use crate::processes::mri::TABLE_BYTES;
use crate::processes::mri::prepare::units::dimensions;

/// Along one axis, for zero-filling.
const MOST_VOXELS: usize = 16_384;

/// Interpolates complex images by zero-filling and crops their oversampling, as their
/// [`Acquisition`](clarmor::Acquisition) asks. Values and world positions are kept.
///
/// It comes after the solve, which then has no unknowns that the data says nothing about.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ToImageGrid {}

impl ToImageGrid {
    /// The sizes along x, y and z: as they are, once zero-filled, and once cropped.
    pub(crate) fn sizes(image: &Desc) -> [[usize; 3]; 3] {
        let (sizes, acquisition) = (image.shape().space(), image.meta().acquisition.as_ref());
        let filled = acquisition
            .and_then(|known| known.zero_fill)
            .unwrap_or(sizes);
        let kept = acquisition
            .and_then(|known| known.image_size)
            .unwrap_or(filled);
        let filled: [usize; 3] = std::array::from_fn(|axis| filled[axis].max(sizes[axis]));
        [
            sizes,
            filled,
            std::array::from_fn(|axis| kept[axis].min(filled[axis])),
        ]
    }

    /// The description of an image, or of its k-space, that asks for the same field of view in so many voxels: one size for
    /// each axis from x on, or one for the longest side, with voxels that stay as square as they are. `encoded` is its grid now.
    pub(crate) fn asking_for(data: &Desc, encoded: [usize; 3], wanted: &[usize]) -> Result<Desc> {
        let [_, mut filled, mut kept] = Self::sizes(
            &data
                .clone()
                .with_shape(Shape::default().with_space(encoded)),
        );
        let axes = Vec::from_iter((0..3).filter(|&axis| encoded[axis] > 1));
        let longest = axes
            .iter()
            .take(2)
            .map(|&axis| kept[axis])
            .max()
            .unwrap_or(1);
        let wanted = match *wanted {
            [size] => Vec::from_iter(
                axes.iter()
                    .take(2)
                    .map(|&axis| (kept[axis] * size + longest / 2) / longest),
            ),
            _ => wanted.to_vec(),
        };
        if wanted.len() > axes.len()
            || axes
                .iter()
                .zip(&wanted)
                .any(|(&axis, size)| !(kept[axis]..=MOST_VOXELS).contains(size))
        {
            let own = Vec::from_iter(axes.iter().map(|&axis| kept[axis]));
            return Err(Error::parameter(format!(
                "an image of {} voxels cannot be zero-filled to {}: give each axis at least its size, and at most {MOST_VOXELS}",
                dimensions(&own),
                dimensions(&wanted)
            )));
        }
        for (axis, size) in axes.into_iter().zip(wanted) {
            (filled[axis], kept[axis]) =
                ((filled[axis] * size + kept[axis] / 2) / kept[axis], size);
        }
        let mut data = data.clone();
        let acquisition = data.meta_mut().acquisition.get_or_insert_default();
        (acquisition.zero_fill, acquisition.image_size) = (Some(filled), Some(kept));
        Ok(data)
    }

    /// The axes along which `image` is zero-filled or cropped.
    pub(crate) fn changed_axes(image: &Desc) -> Vec<Axis> {
        let [sizes, filled, kept] = Self::sizes(image);
        let changed =
            (0..3).filter(|&axis| filled[axis] > sizes[axis] || kept[axis] < filled[axis]);
        changed.map(|axis| Axis::SPACE[axis]).collect()
    }

    /// The description of the output.
    pub(crate) fn result(image: &Desc) -> Result<Desc> {
        let image = image.clone().without_parts();
        let Outputs::Known(mut outputs) = Self::steps(&image, &Axis::SPACE).describe(&[image])?
        else {
            return Err(Error::unsupported(
                "the steps to the image grid must foresee their output",
            ));
        };
        // What it asked for is done, and must not be done again.
        outputs[0].meta_mut().matrix = None;
        if let Some(acquisition) = &mut outputs[0].meta_mut().acquisition {
            (acquisition.zero_fill, acquisition.image_size) = (None, None);
        }
        Ok(outputs.swap_remove(0))
    }

    /// The work along some of the spatial axes. It does not depend on the sizes along the others.
    pub(crate) fn steps(image: &Desc, along: &[Axis]) -> Chain {
        let [sizes, filled, kept] = Self::sizes(image);
        let treated = || (0..3).filter(|&axis| along.contains(&Axis::SPACE[axis]));
        let grown: Vec<usize> = treated()
            .filter(|&axis| filled[axis] > sizes[axis])
            .collect();

        let mut steps = Chain::new();
        if !grown.is_empty() {
            let axes = || grown.iter().map(|&axis| Axis::SPACE[axis]);
            let back = grown
                .iter()
                .fold(Fft::inverse().over(axes()), |fft, &axis| {
                    fft.padded(Axis::SPACE[axis], filled[axis])
                });
            // A unitary transform spreads the same energy over more voxels.
            let gain: f64 = grown
                .iter()
                .map(|&axis| filled[axis] as f64 / sizes[axis] as f64)
                .product();
            steps = steps
                .then(Fft::forward().over(axes()))
                .then(back)
                .then(ScalarMultiply::new(gain.sqrt()).in_place());
        }
        let cropped = treated().filter(|&axis| kept[axis] < filled[axis]);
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
        Self::result(image).map(Outputs::from)
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Self::Plan> {
        let steps = Self::steps(cx.desc(ports.input(0))?, &Axis::SPACE);
        Ok((Step::new(cx, steps, ports.inputs())?, ports.output(0)))
    }

    fn launch(&self, cx: &mut Context, (steps, output): &mut Self::Plan) -> Result<()> {
        steps.launch(cx)?;
        cx.assign_values(*output, steps.output(0))?;
        cx.discard(steps.output(0))
    }
}

impl Recipe for ToImageGrid {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs
            .iter()
            .flat_map(|image| image.shape().axes())
            .filter(|axis| !axis.is_spatial())
            .collect()
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    /// The input, and three arrays of its zero-filled size: a step's input, its scratch and its output.
    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        let need = |image: &Desc| {
            let [voxels, filled, _] =
                Self::sizes(image).map(|sizes| sizes.iter().product::<usize>());
            let largest = (image.shape().count() / voxels * filled * size_of::<Complex32>()) as u64;
            Footprint::of(image).and(Footprint::new(3 * largest + TABLE_BYTES as u64, largest))
        };
        inputs.first().map(need).unwrap_or_default()
    }

    fn passes_on(&self, inputs: &[Desc]) -> bool {
        inputs
            .iter()
            .all(|image| Self::changed_axes(image).is_empty())
    }
}
