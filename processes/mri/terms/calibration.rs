//! Coil maps from a scan whose centre of k-space is not that of a plain image.
//!
//! A coarse image of each coil is solved alone with all terms. That frees it of off-resonance and of the other bands, and of a
//! series the first coefficient remains. The centre of its k-space then calibrates as a separate scan would.

use std::array::from_fn;
use std::f64::consts::TAU;

use clarmor::ndarray::Axis as Dimension;
use clarmor::prelude::*;
use clarmor::{AxisRole, Meta, Selection};
use rustfft::FftDirection;

use super::arrays::{product, renamed, tabulated};
use super::bands::{as_slices, turn};
use super::{FIELD_MAP, Terms, basis, field_map, pooling};
use crate::processes::mri::calibrate::Estimator;
use crate::processes::mri::encoding::Factored;
use crate::processes::mri::groups::{replace_part, select, step, with_only};
use crate::processes::mri::kspace::Block;
use crate::processes::mri::lines::transform_volumes;
use crate::processes::mri::{Sense, shots};

/// The size of the coil images along a trajectory, in two dimensions and in three. A field moves the signal away from the
/// centre of k-space, so they are finer than the maps need.
const GRID: [usize; 2] = [64, 32];
/// The size of the centre that calibrates.
const CENTRE: usize = 32;

/// How the coil images are solved. One coil cannot tell the object from its aliases, so each round after the first favours
/// the voxels that all coils together found bright.
struct Effort {
    rounds: usize,
    iterations: usize,
    damping: f32,
    /// A voxel's emphasis is its brightness to this power.
    power: f64,
}

const USUAL: Effort = Effort {
    rounds: 2,
    iterations: 10,
    damping: 1e-3,
    power: 0.5,
};
/// A point of k-space that few echoes sampled leaves its coefficients open, and only their known sizes settle them.
const WITH_BASIS: Effort = Effort {
    rounds: 3,
    iterations: 40,
    damping: 1e-5,
    power: 1.0,
};

/// The maps of surveyed `kspace`, with a slice for each band.
pub(crate) fn coil_maps(
    cx: &mut Context,
    terms: &Terms,
    estimator: &Estimator,
    kspace: DataHandle,
) -> Result<DataHandle> {
    let desc = cx.desc(kspace)?.clone();
    let (sizes, grid) = match desc.part(part::TRAJECTORY) {
        Some(_) => shots::matrix(&desc).map(|sizes| {
            (
                sizes,
                sizes.map(|size| size.min(GRID[usize::from(sizes[2] > 1)])),
            )
        })?,
        None => (desc.shape().space(), desc.shape().space()),
    };
    let (scan, encoding) = coil_by_coil(cx, terms, kspace, sizes, grid)?;
    let effort = if terms.has_basis(&desc) {
        WITH_BASIS
    } else {
        USUAL
    };
    let mut images = effort.solve(cx, scan, encoding, ones(grid)?)?;
    for _ in 1..effort.rounds {
        images = effort.solve(cx, scan, encoding, brightness(&images, effort.power)?)?;
    }
    cx.delete(scan)?;

    if images.shape().size(Axis::Coefficient) > 1 {
        images = images.selected(&Selection::all().with(Axis::Coefficient, 0..1, 1))?;
    }
    let mut images = renamed(as_slices(images)?, Axis::Average, Axis::Coil)?;
    if let Ok(field) = cx.part(kspace, FIELD_MAP) {
        let field = field_map::on_grid(cx.get(field)?, &desc, sizes)?.converted::<Complex32>()?;
        remove_field_phase(&mut images, &thinned(&field, grid)?)?;
    }
    transform_volumes(images.values_mut()?, grid, FftDirection::Forward);
    let Block { start, size } = Block::central(grid, CENTRE);
    let window = (0..3)
        .filter(|&axis| grid[axis] > 1)
        .fold(Selection::all(), |window, axis| {
            window.with(Axis::SPACE[axis], start[axis]..start[axis] + size[axis], 1)
        });
    estimator.maps_of_centre(cx, images.selected(&window)?, sizes, desc.meta())
}

/// The k-space for images on a `grid`, with its coils as averages, which are images of their own.
fn coil_by_coil(
    cx: &mut Context,
    terms: &Terms,
    kspace: DataHandle,
    sizes: [usize; 3],
    grid: [usize; 3],
) -> Result<(DataHandle, Factored)> {
    let basis = basis::of(cx, terms, kspace)?;
    let (shape, series) = (
        cx.shape(kspace)?.squeezed(),
        basis.as_ref().map(|basis| basis::axis(basis.shape())),
    );
    let has_trajectory = cx.part(kspace, part::TRAJECTORY).is_ok();
    let scan = cx.duplicate(kspace)?;
    let mut scan = with_only(cx, scan, |name| name != part::CALIBRATION)?;
    for axis in shape.axes().filter(|&axis| Some(axis) != series) {
        if axis.role() == AxisRole::Frame && has_trajectory {
            scan = pooling::pool(cx, scan, axis)?;
        } else if axis.role() == AxisRole::Frame || axis == Axis::Average {
            scan = step(cx, scan, |cx, scan| select(cx, scan, axis, 0..1))?;
        }
    }
    let scan = replace_part(cx, scan, part::MAPS, Some(ones(sizes)?))?;
    let (scan, encoding) = terms.factored(cx, scan, basis.as_ref(), true, false)?;

    let mut scan = renamed(cx.take(scan)?, Axis::Coil, Axis::Average)?.with_meta(Meta::default());
    if let Some(factors) = scan.take_part(Factored::VOXEL_FACTORS) {
        scan = scan.with_part(Factored::VOXEL_FACTORS, thinned(&factors, grid)?);
    }
    if let (Some(path), Some(factors)) = (
        scan.part(part::TRAJECTORY),
        scan.part(Factored::SAMPLE_FACTORS),
    ) {
        let factors = product(factors, &within(path, grid)?)?;
        scan = scan.with_part(Factored::SAMPLE_FACTORS, factors);
    }
    Ok((cx.add(scan), encoding))
}

impl Effort {
    /// The images of `scan` that are the least over this `emphasis`.
    fn solve(
        &self,
        cx: &mut Context,
        scan: DataHandle,
        encoding: Factored,
        emphasis: Data,
    ) -> Result<Data> {
        let scan = cx.duplicate(scan)?;
        let scan = replace_part(cx, scan, part::MAPS, Some(emphasis.try_clone()?))?;
        let sense = Sense::default()
            .on_trial("the calibration data")
            .encoding(encoding);
        let images = sense
            .l2(self.damping)
            .iterations(self.iterations)
            .solve(cx, scan)?;
        product(&cx.take(images)?, &emphasis)
    }
}

fn ones(sizes: [usize; 3]) -> Result<Data> {
    tabulated(Shape::default().with_space(sizes), |_| Complex32::ONE)
}

/// The root sum of squares of all `images` of each slice, band and coefficient, to this `exponent`. Its peak is 1.
fn brightness(images: &Data, exponent: f64) -> Result<Data> {
    let is_kept = |axis: Axis| {
        axis.is_spatial() || matches!(axis, Axis::Slice | Axis::Band | Axis::Coefficient)
    };
    let mut power = images
        .view::<Complex32>()?
        .mapv(|value| f64::from(value.norm()).powi(2));
    for (dimension, _) in images
        .shape()
        .dims()
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, (axis, _))| !is_kept(*axis))
    {
        power = power.sum_axis(Dimension(dimension));
    }
    let peak = power.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let values = Vec::from_iter(
        power
            .iter()
            .map(|power| Complex32::from((power / peak).powf(exponent / 2.0) as f32)),
    );
    Data::from_slice(images.shape().filter(is_kept), &values)
}

/// 1 for the samples along a trajectory that lie on a `grid`, and 0 for the others.
fn within(path: &Data, grid: [usize; 3]) -> Result<Data> {
    let (shape, coordinates) = (path.shape(), path.values::<f32>()?);
    let (points, rank) = (shape.stride(Axis::Component), shape.size(Axis::Component));
    tabulated(shape.without(Axis::Component), |index| {
        let k = coordinates[index / points * rank * points + index % points..]
            .iter()
            .step_by(points)
            .take(rank);
        Complex32::from(f32::from(
            k.zip(grid).all(|(k, size)| k.abs() <= size as f32 / 2.0),
        ))
    })
}

/// The voxels that lie nearest to those of a coarser `grid`.
fn thinned(images: &Data, grid: [usize; 3]) -> Result<Data> {
    let (sizes, values, coarse) = (
        images.shape().space(),
        images.values::<Complex32>()?,
        Block::whole(grid),
    );
    tabulated(images.shape().with_space(grid).squeezed(), |index| {
        let point = coarse.point(index % coarse.count());
        let [x, y, z] = from_fn(|axis| {
            let offset = (point[axis] as f64 - (grid[axis] / 2) as f64) * sizes[axis] as f64
                / grid[axis] as f64;
            ((offset + (sizes[axis] / 2) as f64).round() as usize).min(sizes[axis] - 1)
        });
        values[((index / coarse.count() * sizes[2] + z) * sizes[1] + y) * sizes[0] + x]
    })
}

/// Takes from each picture the phase that the `field` has given it by its echo time, which would spread its k-space far
/// beyond the centre. That time is fitted to the steps of phase between neighbours.
fn remove_field_phase(images: &mut Data, field: &Data) -> Result<()> {
    let shape = images.shape().clone();
    let (grid, hertz) = (Block::whole(shape.space()), field.values::<Complex32>()?);
    let (voxels, per_slice) = (
        grid.count(),
        shape
            .filter(Axis::counts_images)
            .without(Axis::Slice)
            .count(),
    );
    for (number, picture) in images
        .values_mut::<Complex32>()?
        .chunks_mut(voxels * shape.size(Axis::Coil))
        .enumerate()
    {
        let hertz = &hertz[number / per_slice * voxels..][..voxels];
        let (mut along, mut spread) = (0.0, f64::MIN_POSITIVE);
        for (voxel, point) in grid.points().enumerate() {
            for axis in (0..3).filter(|&axis| point[axis] + 1 < grid.size[axis]) {
                let next = voxel + grid.size[..axis].iter().product::<usize>();
                let step: Complex32 = picture
                    .chunks(voxels)
                    .map(|coil| coil[next] * coil[voxel].conj())
                    .sum();
                let (weight, change) = (
                    f64::from(step.norm()),
                    f64::from(hertz[next].re - hertz[voxel].re),
                );
                along += weight * change * f64::from(step.arg()) / TAU;
                spread += weight * change * change;
            }
        }
        let turns = Vec::from_iter(
            hertz
                .iter()
                .map(|hertz| turn(f64::from(hertz.re) * along / spread)),
        );
        picture
            .iter_mut()
            .zip(turns.iter().cycle())
            .for_each(|(value, turn)| *value *= turn);
    }
    Ok(())
}
