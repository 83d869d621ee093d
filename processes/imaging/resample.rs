//! Resampling onto another grid.

use clarmor::Geometry;
use clarmor::prelude::*;

use super::correlate::{Taps, separable};
use super::target::Target;
use super::volumes::{self, Edge, Volumes, strips};
use crate::processes::array::Kernels;
use crate::processes::array::grid::{volume_axes, without_parts_along};
use crate::processes::array::types::floating;

/// How a value between voxels is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The nearest voxel's, in the same element type: for labels and masks.
    Nearest,
    /// Linear along each axis.
    #[default]
    Linear,
    /// The cubic B-spline through the voxels, which is sharper and can overshoot.
    Cubic,
}

/// The same anatomy on another grid, with the geometry that keeps it at its place in the world.
///
/// Within the input's voxels this is SciPy's `affine_transform` with `mode="mirror"`; outside them it is zero.
/// Nothing is smoothed first, so put a [`Gaussian`](super::Gaussian) before a much coarser grid.
#[derive(Clone, Debug)]
pub struct Resample {
    target: Target,
    interpolation: Interpolation,
}

impl Resample {
    /// Output voxel (x, y, z) is the input at the indices `rows`·(x, y, z, 1). With no `size` the input's stays.
    pub fn affine(rows: [[f64; 4]; 3], size: Option<[usize; 3]>) -> Self {
        Self::to(Target::Affine(
            rows,
            size.map_or([None; 3], |size| size.map(Some)),
        ))
    }

    /// The same field of view in this many voxels.
    pub fn to_size(size: [usize; 3]) -> Self {
        Self::to(Target::Size(size.map(Some)))
    }

    /// The same field of view, to the nearest voxel, in voxels of this size in millimetres.
    /// An axis of one voxel stays as it is.
    pub fn to_voxel_size(millimetres: [f64; 3]) -> Self {
        Self::to(Target::VoxelSize(millimetres))
    }

    /// Onto a grid in the world.
    pub fn onto(geometry: Geometry, size: [usize; 3]) -> Self {
        Self::to(Target::Geometry(geometry, size))
    }

    /// Onto the grid of a second input, whose values are not read.
    pub fn onto_reference() -> Self {
        Self::to(Target::SecondInput)
    }

    pub(super) fn to(target: Target) -> Self {
        Self {
            target,
            interpolation: Interpolation::default(),
        }
    }

    /// Sets the interpolation, which is linear otherwise.
    #[must_use]
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self {
            interpolation,
            ..self
        }
    }
}

impl Process for Resample {
    type Plan = Kernels;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let (grid, input) = (self.target.grid(inputs)?, &inputs[0]);
        let axes = volume_axes(input.shape());
        let changes = axes
            .into_iter()
            .zip(grid.size)
            .filter(|&(axis, size)| size != input.shape().size(axis));
        let shape = changes.fold(input.shape().clone(), |shape, (axis, size)| {
            shape.with(axis, size)
        });
        if volume_axes(&shape) != axes && axes[2] == Axis::Z {
            return Err(Error::shape(format!(
                "slabs of {input} cannot become single planes; crop out one slab first"
            )));
        }
        let mut output = without_parts_along(input, |axis| axes.contains(&axis))
            .with_shape(Shape::new(shape.dims().iter().copied())?);
        let geometry = input.meta().geometry.as_ref();
        output.meta_mut().geometry =
            geometry.map(|own| own.regridded(grid.offset.into(), grid.steps.into()));
        let selects = self.interpolation == Interpolation::Nearest;
        Ok(output
            .with_element(if selects {
                input.element()
            } else {
                floating(input.element())
            })
            .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Kernels> {
        let inputs = ports
            .inputs()
            .iter()
            .map(|&input| cx.desc(input).cloned())
            .collect::<Result<Vec<_>>>()?;
        let grid = self.target.grid(&inputs)?;
        volumes::plan(cx, ports, |cx, kernels, input, output| {
            let (taps, input) = match self.interpolation {
                Interpolation::Nearest => (1, input),
                Interpolation::Linear => (2, input),
                Interpolation::Cubic => (4, spline_coefficients(cx, kernels, input)?),
            };
            let source = Source::new(
                "resample.cl",
                include_str!("../../kernels/imaging/resample.cl"),
            );
            let program = input.build(cx, source.define("TAPS", taps), 1)?;
            let [along_x, along_y, along_z]: [[f64; 3]; 3] = grid.steps.into();
            let resample = program
                .call("resample")
                .over(strips(cx, output.size))
                .reads("in", input.data)
                .writes("out", output.data)
                .value("in_size", input.size)
                .value("out_size", output.size)
                .value("offset", fixed_point(grid.offset.into()))
                .value("along_x", fixed_point(along_x))
                .value("along_y", fixed_point(along_y))
                .value("along_z", fixed_point(along_z));
            kernels.push(resample.bind(cx)?);
            Ok(())
        })
    }

    fn launch(&self, cx: &mut Context, kernels: &mut Kernels) -> Result<()> {
        kernels.launch(cx)
    }
}

/// Distances in voxels, with 32 bits after the point.
fn fixed_point(voxels: [f64; 3]) -> [i64; 3] {
    voxels.map(|voxels| (voxels * (1u64 << 32) as f64).round() as i64)
}

/// The coefficients of the B-splines that pass through the voxels.
///
/// The inverse of the filter (1, 4, 1)/6 is √3·(√3 − 2)^|k|. Cut off where it falls below the rounding error,
/// it needs no recursion, so all voxels can be filtered at once.
fn spline_coefficients(cx: &mut Context, kernels: &mut Kernels, input: Volumes) -> Result<Volumes> {
    let (root, radius) = (
        3f64.sqrt(),
        if input.element.real() == ElementType::F64 {
            28i32
        } else {
            13
        },
    );
    let weights = Vec::from_iter((-radius..=radius).map(|k| root * (root - 2.0).powi(k.abs())));
    let axes = (0..3).filter(|&axis| input.size[axis] > 1);
    let filters = Vec::from_iter(axes.map(|axis| Taps {
        axis,
        weights: weights.clone(),
        edge: Edge::Mirror,
    }));
    let scratch = [
        input.scratch(cx, input.size)?,
        input.scratch(cx, input.size)?,
    ];
    separable(cx, kernels, &filters, input, scratch)
}
