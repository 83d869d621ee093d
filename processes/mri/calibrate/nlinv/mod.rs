//! Coil maps by nonlinear inversion (NLINV), which needs no fully sampled centre beyond a few lines.
//!
//! Maps are smooth, so the image that is estimated along with them has a low resolution.

mod ghosts;
mod model;

use clarmor::prelude::*;
use rayon::prelude::*;
use rustfft::FftDirection;

use super::espirit::read_centre;
use super::trajectory::Centre;
use crate::processes::mri::kspace::{self, Block, Kspace};
use crate::processes::mri::lines::transform_volumes;
use crate::processes::mri::shots::Shots;
use crate::processes::solve::{GaussNewton, Operator};
pub use model::ImageAndCoils;
use model::Masked;

/// The central lines that are fitted, in two dimensions and in three. They hold a few times the bandwidth of the maps.
const LINES: [usize; 2] = [48, 24];
/// The grid is wider by so many lines, since the maps spread the image's k-space across the edge of those that are fitted.
const MARGIN: usize = 8;
const STEPS: usize = 12;
const ITERATIONS: usize = 10;
/// The norm to which the samples are scaled, against an image of ones and a first weight of 1.
const DATA_NORM: f64 = 100.0;

/// One set of maps of unit norm for images of these `sizes`, from `kspace` or else from its calibration scan.
pub(super) fn coil_maps(cx: &mut Context, kspace: DataHandle, sizes: [usize; 3]) -> Result<Data> {
    let desc = cx.desc(kspace)?.clone();
    let stack = desc
        .shape()
        .filter(|axis| matches!(axis, Axis::Coil | Axis::Slice));
    let mut maps = Data::zeros(stack.with_space(sizes), ElementType::Complex64)?;
    let width = LINES[usize::from(!sizes.contains(&1))];
    let lines = match desc.part(part::TRAJECTORY) {
        Some(_) => None,
        None => Some(Lines::of(
            cx,
            cx.part(kspace, part::CALIBRATION).unwrap_or(kspace),
            width,
        )?),
    };
    let grid = sizes.map(|size| size.min(width + MARGIN));
    let coil_images = stack.without(Axis::Slice).with_space(grid);

    let length = maps.shape().without(Axis::Slice).count();
    for (slice, maps) in maps
        .values_mut::<Complex32>()?
        .chunks_mut(length)
        .enumerate()
    {
        let (coefficients, _scope) = cx.scoped(|cx| {
            let (sampling, samples) = match &lines {
                Some(lines) => lines.sampling(cx, slice, &coil_images)?,
                None => Centre::of(
                    &Shots::of(cx, kspace)?,
                    slice,
                    0,
                    sizes.map(|size| size.min(width)),
                )?
                .sampling(cx, &coil_images)?,
            };
            solve(cx, sampling, samples)
        })?;
        fill(maps, sizes, &coefficients, grid);
    }
    Ok(maps)
}

/// The k-space of each coil's sensitivity.
fn solve(
    cx: &mut Context,
    sampling: Box<dyn Operator>,
    mut samples: Data,
) -> Result<Vec<Complex32>> {
    let coil_images = sampling.domain();
    let values = samples.values_mut::<Complex32>()?;
    let norm = values
        .iter()
        .map(|value| f64::from(value.norm()).powi(2))
        .sum::<f64>()
        .sqrt();
    if norm == 0.0 {
        return Ok(vec![Complex32::ZERO; coil_images.count()]);
    }
    values
        .iter_mut()
        .for_each(|value| *value *= (DATA_NORM / norm) as f32);

    // The image starts as ones, and the sensitivities as zeros.
    let model = ImageAndCoils::new(cx, sampling)?;
    let grid = Block::whole(coil_images.space());
    let mut first = Data::zeros(model.unknowns(), ElementType::Complex64)?;
    let centre = grid
        .points()
        .position(|point| point == grid.size.map(|size| size / 2));
    first.values_mut()?[centre.unwrap_or(0)] = Complex32::from((grid.count() as f32).sqrt());
    let (samples, unknowns) = (cx.add(samples), cx.add(first));
    GaussNewton::new(STEPS, ITERATIONS)
        .purpose("coil maps")
        .bind(cx, &model, samples, unknowns)?
        .launch(cx)?;

    ghosts::without_ghosts(cx, &model, samples, unknowns)
}

/// Fills the `maps` of one slice from their k-space on a smaller `grid`.
fn fill(maps: &mut [Complex32], sizes: [usize; 3], coefficients: &[Complex32], grid: [usize; 3]) {
    let voxels: usize = sizes.iter().product();
    let centre = Block {
        start: std::array::from_fn(|axis| sizes[axis] / 2 - grid[axis] / 2),
        size: grid,
    };
    for (map, own) in maps
        .chunks_mut(voxels)
        .zip(coefficients.chunks(centre.count()))
    {
        for ([x, y, z], &value) in centre.points().zip(own) {
            map[(z * sizes[1] + y) * sizes[0] + x] = value;
        }
    }
    transform_volumes(maps, sizes, FftDirection::Inverse);
    let norm = |voxel: usize| {
        maps[voxel..]
            .iter()
            .step_by(voxels)
            .map(|value| value.norm_sqr())
            .sum::<f32>()
            .sqrt()
    };
    let norms: Vec<f32> = (0..voxels).into_par_iter().map(norm).collect();
    maps.par_chunks_mut(voxels).for_each(|map| {
        map.iter_mut()
            .zip(&norms)
            .for_each(|(value, norm)| *value /= norm.max(f32::MIN_POSITIVE));
    });
}

/// The centre of Cartesian k-space. What was not sampled is zero in all coils.
struct Lines {
    values: Data,
}

impl Lines {
    fn of(cx: &mut Context, kspace: DataHandle, width: usize) -> Result<Self> {
        kspace::check(cx.desc(kspace)?)?;
        Ok(Self {
            values: read_centre(cx, kspace, width)?,
        })
    }

    /// The operator and the samples of one slice. Each point comes from the first picture that has it.
    fn sampling(
        &self,
        cx: &mut Context,
        slice: usize,
        coil_images: &Shape,
    ) -> Result<(Box<dyn Operator>, Data)> {
        let kspace = Kspace {
            shape: self.values.shape(),
            values: self.values.values()?,
            mask: None,
        };
        let pictures = Vec::from_iter(
            (0..kspace.frames()).map(|frame| kspace.picture(slice.min(kspace.slices() - 1), frame)),
        );
        let (grid, own) = (
            Block::whole(coil_images.space()),
            self.values.shape().space(),
        );
        let (mut mask, mut samples) = (
            vec![0f32; grid.count()],
            vec![Complex32::ZERO; coil_images.count()],
        );
        for (index, point) in grid.points().enumerate() {
            // Points before the first line wrap round, and so lie beyond the last.
            let point: [usize; 3] = std::array::from_fn(|axis| {
                (point[axis] + own[axis] / 2).wrapping_sub(grid.size[axis] / 2)
            });
            let is_inside = (0..3).all(|axis| point[axis] < own[axis]);
            if let Some(picture) = pictures
                .iter()
                .find(|picture| is_inside && picture.is_sampled(point))
            {
                mask[index] = 1.0;
                samples[index..]
                    .iter_mut()
                    .step_by(grid.count())
                    .zip(picture.at(point))
                    .for_each(|(target, value)| *target = value);
            }
        }
        let mask = cx.add(Data::from_slice(coil_images.without(Axis::Coil), &mask)?);
        Ok((
            Box::new(Masked {
                shape: coil_images.clone(),
                mask,
            }),
            Data::from_slice(coil_images.clone(), &samples)?,
        ))
    }
}
