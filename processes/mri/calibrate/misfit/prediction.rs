//! The coils' images that an image and its maps predict, F⁻¹·M·F·S·x, and two uses of them.
//!
//! The input of both has the parts `maps`, `mask` and [`IMAGE`].

use clarmor::prelude::*;
use clarmor::{Footprint, Program, Recipe};

use super::block_axes;
use crate::processes::Routine;
use crate::processes::fourier::{Factor, Transform};
use crate::processes::mri::TABLE_BYTES;

/// The part that holds the image, with an axis for its map sets if there are several.
pub(crate) const IMAGE: &str = "image";

/// The rows and columns of a block.
pub(super) const BLOCK: usize = 4;

/// For each block of each coil's image, the variance of the residual and that of the data, times the block's
/// voxels. They lie along `component`.
#[derive(Clone)]
pub(crate) struct Details {
    /// The axes that blocks span, slowest first.
    axes: Vec<Axis>,
    /// What the values are multiplied by.
    scale: f32,
    /// Whether the input is the coils' zero-filled images already, and not k-space.
    is_transformed: bool,
}

impl Details {
    /// For k-space of this shape.
    pub(crate) fn of_kspace(shape: &Shape, scale: f32) -> Self {
        Self {
            axes: block_axes(shape),
            scale,
            is_transformed: false,
        }
    }

    /// The same for the coils' images, which in a volume can be cut along the readout too.
    pub(crate) fn transformed(self) -> Self {
        Self {
            is_transformed: true,
            ..self
        }
    }
}

impl Process for Details {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        let mut shape = input.shape().with(Axis::Component, 2);
        for &axis in &self.axes {
            shape = shape.with(axis, shape.size(axis).div_ceil(BLOCK));
        }
        Ok(Desc::new(shape, ElementType::F32).into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        let (input, details) = (ports.input(0), ports.output(0));
        let shape = cx.shape(input)?;
        let coil_images = Desc::new(shape.clone(), ElementType::Complex64);
        let (mut routine, mut measured) = (Routine::new(), input);
        if !self.is_transformed {
            measured = cx.alloc(&coil_images)?;
            let sampled =
                Transform::inverse(Axis::SPACE).before(Factor::of(cx.part(input, part::MASK)?));
            routine = sampled.bind(cx, input, measured)?;
        }
        let predicted = cx.alloc(&coil_images)?;
        routine = routine.then(predict(cx, input, predicted)?);

        let [rows, columns] =
            [0, 1].map(|index| self.axes.get(index).map_or(1, |&axis| shape.size(axis)));
        let depth = shape.space().iter().product::<usize>() / (rows * columns);
        let count = cx.shape(details)?.count() / 2;
        let program = program(cx)?;
        Ok(routine.then(
            program
                .call("block_details")
                .over(Range::new([count]).padded())
                .reads("measured", measured)
                .reads("predicted", predicted)
                .writes("details", details)
                .value("rows", rows)
                .value("columns", columns)
                .value("depth", depth)
                .value("scale", self.scale)
                .value("count", count)
                .bind(cx)?,
        ))
    }

    fn launch(&self, cx: &mut Context, routine: &mut Routine) -> Result<()> {
        routine.launch_afresh(cx)
    }
}

impl Recipe for Details {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        let can_cut_x = self.is_transformed && !self.axes.contains(&Axis::X);
        inputs
            .first()
            .map_or_else(Vec::new, |input| independent_axes(input, can_cut_x))
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        footprint(inputs, if self.is_transformed { 1 } else { 2 })
    }
}

/// The coils' images with their gaps filled by the prediction, and with the image's phase taken out. That moves all
/// signal to the centre of k-space, where calibration sees it, and leaves the maps as they are.
///
/// The input is the coils' zero-filled images, and its mask is 1 in the gaps.
#[derive(Clone)]
pub(crate) struct Demodulated;

impl Process for Demodulated {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        Ok(input.clone().without_parts().into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        let (measured, output) = (ports.input(0), ports.output(0));
        let shape = cx.shape(output)?;
        let first_set = cx.view(cx.part(measured, IMAGE)?)?.at(Axis::MapSet, 0)?;
        let finish = program(cx)?
            .call("complete_and_demodulate")
            .each(&shape)
            .reads("measured", measured)
            .updates("predicted", output)
            .reads_broadcast("image", &first_set)
            .bind(cx)?;
        Ok(predict(cx, measured, output)?.then(finish))
    }

    fn launch(&self, cx: &mut Context, routine: &mut Routine) -> Result<()> {
        routine.launch_afresh(cx)
    }
}

impl Recipe for Demodulated {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs
            .first()
            .map_or_else(Vec::new, |input| independent_axes(input, true))
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        footprint(inputs, 1)
    }
}

fn program(cx: &mut Context) -> Result<Program> {
    cx.build(
        &Source::new(
            "misfit.cl",
            include_str!("../../../../kernels/mri/misfit.cl"),
        )
        .define("BLOCK", BLOCK),
    )
}

/// Writes F⁻¹·M·F·S·x, from the parts of `input`. Along the axes that the mask lacks, F⁻¹·F cancels.
fn predict(cx: &mut Context, input: DataHandle, predicted: DataHandle) -> Result<Routine> {
    let (mask, maps, image) = (
        cx.part(input, part::MASK)?,
        cx.part(input, part::MAPS)?,
        cx.part(input, IMAGE)?,
    );
    let axes = cx.shape(mask)?.squeezed().filter(Axis::is_spatial);
    let sampled = Transform::filter(axes.axes(), Factor::of(mask));
    sampled
        .before(Factor::of(maps))
        .sum_before(Axis::MapSet)
        .bind(cx, image, predicted)
}

/// Frames, slices and coils; and x if it `can_cut_x` and the readouts are whole.
fn independent_axes(input: &Desc, can_cut_x: bool) -> Vec<Axis> {
    let has_whole_readouts = input
        .part(part::MASK)
        .is_some_and(|mask| mask.shape().size(Axis::X) == 1);
    let mut axes = Vec::from_iter(input.shape().filter(Axis::counts_images).axes());
    axes.push(Axis::Coil);
    axes.extend((can_cut_x && has_whole_readouts).then_some(Axis::X));
    axes
}

/// The input with its parts, so many more `arrays` like it, and the details.
fn footprint(inputs: &[Desc], arrays: usize) -> Footprint {
    let need = |input: &Desc| {
        let held = arrays * input.bytes() + input.bytes() / BLOCK + TABLE_BYTES;
        Footprint::of(input).and(Footprint::new(held as u64, input.bytes() as u64))
    };
    inputs.first().map(need).unwrap_or_default()
}
