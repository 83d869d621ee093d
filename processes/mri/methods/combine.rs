//! Coil combination: x = Σ conj(S)·F⁻¹y / Σ |S|², summed over coils.

use clarmor::Recipe;
use clarmor::prelude::*;

use crate::processes::Routine;
use crate::processes::fourier::{Factor, Transform};
use crate::processes::mri::TABLE_BYTES;
use crate::processes::mri::encoding::cartesian::image_shape;

/// The image of fully sampled k-space that has [coil maps](part::MAPS): what SENSE gives, with no iteration.
///
/// Unlike the root sum of squares it keeps the phase and adds no noise floor. Several map sets must be
/// orthogonal, as ESPIRiT's are, and give an image each.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CombineCoils {}

impl Process for CombineCoils {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [kspace] = expect_inputs(inputs)?;
        Ok(Desc::new(image_shape(kspace)?, ElementType::Complex64)
            .with_meta(kspace.meta().clone())
            .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        bind(cx, ports, &Axis::SPACE)
    }

    fn launch(&self, cx: &mut Context, combine: &mut Routine) -> Result<()> {
        combine.launch(cx)
    }
}

impl Recipe for CombineCoils {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs.first().map_or_else(Vec::new, |kspace| {
            kspace.shape().filter(Axis::counts_images).axes().collect()
        })
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        let image = |kspace: &Desc| {
            image_shape(kspace).map_or(0, |shape| shape.count() * size_of::<Complex32>())
        };
        inputs
            .iter()
            .map(|kspace| kspace.total_bytes() + kspace.bytes() + image(kspace) + TABLE_BYTES)
            .sum::<usize>() as u64
    }
}

/// The same for the coils' images in place of their k-space, so that each voxel is independent.
pub(crate) struct CombineImages;

impl Process for CombineImages {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        CombineCoils::default().describe(inputs)
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        bind(cx, ports, &[])
    }

    fn launch(&self, cx: &mut Context, combine: &mut Routine) -> Result<()> {
        combine.launch(cx)
    }
}

impl Recipe for CombineImages {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        [
            CombineCoils::default().independent_axes(inputs),
            Axis::SPACE.to_vec(),
        ]
        .concat()
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        CombineCoils::default().peak_bytes(inputs)
    }
}

/// The combination, after an inverse transform along `axes`.
fn bind(cx: &mut Context, ports: &Ports, axes: &[Axis]) -> Result<Routine> {
    let (kspace, image) = (ports.input(0), ports.output(0));
    let maps = cx.part(kspace, part::MAPS)?;
    let combine = Transform::inverse(axes.iter().copied())
        .after(Factor::conj(maps))
        .bind(cx, kspace, image)?;

    let program = cx.build(&Source::new(
        "combine.cl",
        include_str!("../../../kernels/mri/combine.cl"),
    ))?;
    let divide = program.call("divide_by_map_power").each(&cx.shape(image)?);
    Ok(combine.then(
        divide
            .updates("image", image)
            .reads_along("maps", maps, Axis::Coil)
            .bind(cx)?,
    ))
}
