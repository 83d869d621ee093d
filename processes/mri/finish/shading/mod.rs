//! Shading correction: an image over the smooth field by which its coils brighten it.
//!
//! The device reduces the image to blocks and applies the field. Fitting the field to the blocks is a small problem, which the
//! host solves.

mod field;
mod passes;
mod spline;

use std::sync::Arc;

use clarmor::prelude::*;
use clarmor::{Chunked, Geometry};

use super::spectral;
use crate::processes::mri::groups::{advance, replace_part};
use crate::processes::mri::piecewise::Piecewise;
use crate::processes::mri::placed;
use field::Plane;
use passes::{ApplyGain, BlockMoments, GAIN};

/// The most blocks along the two axes of a plane, and the most planes.
const BLOCKS: usize = 64;
const PLANES: usize = 16;

/// Evens out the shading of an image, and keeps its phase and its mean brightness. Real images give float32.
///
/// The field is what a [reference](Self::reference) shows, or else it is estimated from the image: tissue is taken to be even
/// between its edges. All frames, echoes and coils of a slice share it, so their ratios stay as they are.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CorrectShading {
    reference: Option<Arc<[Data; 2]>>,
}

impl CorrectShading {
    /// Takes the field from two oriented volumes of the same contrast: one with the image's coils, and one with the body coil.
    pub fn reference(surface: Data, body: Data) -> Self {
        Self {
            reference: Some(Arc::new([surface, body])),
        }
    }

    /// The logarithm of the field in each plane of a stack, whose grid has this `geometry`.
    fn field(
        &self,
        planes: &[Plane],
        size: [usize; 2],
        geometry: Option<&Geometry>,
    ) -> Result<Vec<Vec<f64>>> {
        if let Some(reference) = &self.reference {
            let on_blocks = |volume: &Data| {
                let from = volume
                    .meta()
                    .geometry
                    .as_ref()
                    .filter(|own| own.is_oriented());
                let values = Vec::from_iter(
                    volume
                        .try_clone()
                        .and_then(Data::converted::<Complex32>)
                        .ok()?
                        .values::<Complex32>()
                        .ok()?
                        .iter()
                        .map(|value| value.norm()),
                );
                placed::resampled(
                    &values,
                    (from?, placed::grid(volume.shape())),
                    (geometry?, [size[0], size[1], planes.len()]),
                )
            };
            match (on_blocks(&reference[0]), on_blocks(&reference[1])) {
                (Some(surface), Some(body)) => {
                    log::info!("the shading is taken from the body-coil reference");
                    return Ok(field::measured(planes, size, &surface, &body));
                }
                _ => log::warn!(
                    "the body-coil reference does not lie where the image does, so the shading is estimated from the image"
                ),
            }
        }
        Ok(field::estimated(planes, size))
    }

    /// The gain on the blocks of each slice, from their `moments`.
    fn gain(&self, image: &Desc, moments: &Data) -> Result<Data> {
        let (shape, blocks) = (moments.shape(), moments.shape().space());
        let (voxels, slices) = (blocks.iter().product::<usize>(), shape.size(Axis::Slice));
        // A picture that lies in y and z is a plane too.
        let is_volume = !blocks.contains(&1);
        let size = if blocks[0] > 1 && blocks[1] > 1 {
            [blocks[0], blocks[1]]
        } else {
            [voxels / blocks[2], blocks[2]]
        };
        let size = if size[0] == 1 { [size[1], 1] } else { size };
        let area = size[0] * size[1];
        let layers = Vec::from_iter(
            moments
                .values::<Complex32>()?
                .chunks(shape.count() / slices)
                .flat_map(|slice| {
                    (0..voxels / area).map(move |layer| {
                        Plane::sum(
                            slice
                                .chunks(voxels)
                                .map(|picture| &picture[layer * area..][..area]),
                        )
                    })
                }),
        );

        // Only a geometry says that slices are neighbours.
        let geometry = image
            .meta()
            .geometry
            .as_ref()
            .filter(|own| own.is_oriented());
        let depth = if is_volume {
            blocks[2]
        } else if geometry.is_some() {
            slices
        } else {
            1
        };
        let count = depth.min(PLANES);
        let fine = placed::grid(image.shape());
        let coarse = if is_volume || blocks[2] == 1 {
            [blocks[0], blocks[1], count]
        } else {
            blocks
        };
        let geometry = geometry
            .filter(|_| layers.len() == depth)
            .map(|own| placed::coarser(own, fine, coarse));
        let mut gain = Vec::new();
        for stack in layers.chunks(depth) {
            let planes = Vec::from_iter((0..count).map(|plane| {
                Plane::merged(&stack[plane * depth / count..(plane + 1) * depth / count])
            }));
            let field = self.field(
                &planes,
                size,
                geometry.as_ref().filter(|_| coarse[..2] == size),
            )?;
            for layer in 0..depth {
                let place = (layer as f64 + 0.5) * count as f64 / depth as f64 - 0.5;
                let below = (place.max(0.0) as usize).min(count.saturating_sub(2));
                let pairs = field[below].iter().zip(&field[(below + 1).min(count - 1)]);
                gain.extend(pairs.map(|(one, other)| {
                    (-one - (place - below as f64) * (other - one)).exp() as f32
                }));
            }
        }
        Data::from_slice(
            shape.filter(|axis| axis.is_spatial() || axis == Axis::Slice),
            &gain,
        )
    }
}

/// The sizes of the grid of blocks. A block has at least two voxels along each axis of its plane, so that it has a deviation.
fn blocks(sizes: [usize; 3]) -> [usize; 3] {
    let mut blocks = sizes.map(|size| (size / size.div_ceil(BLOCKS).max(2)).max(1));
    if blocks[0] > 1 && blocks[1] > 1 {
        blocks[2] = sizes[2].min(PLANES);
    }
    blocks
}

impl Process for CorrectShading {
    type Plan = Ports;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        spectral::describe(inputs)
    }

    fn init(&self, _: &mut Context, ports: &Ports) -> Result<Ports> {
        Ok(ports.clone())
    }

    fn launch(&self, cx: &mut Context, ports: &mut Ports) -> Result<()> {
        let desc = cx.desc(ports.input(0))?.clone().without_parts();
        let image = cx.redescribed(ports.input(0), &desc)?;
        let grid = blocks(desc.shape().space());
        let moments = cx.run(
            &mut Chunked::new(Piecewise::new(Axis::SPACE, move || {
                Chain::new().then(BlockMoments(grid))
            })),
            image,
        )?;
        let gain = self.gain(&desc, &cx.take(moments)?)?;
        let image = replace_part(cx, image, GAIN, Some(gain))?;
        let even = advance(
            cx,
            Chunked::new(Piecewise::new(Axis::SPACE, || Chain::new().then(ApplyGain))),
            image,
        )?;
        cx.assign_values(ports.output(0), even)
    }
}
