//! Coil maps from non-Cartesian data: the centre of k-space is put on a grid, and [`Espirit`] does the rest.

use std::f32::consts::PI;

use clarmor::prelude::*;
use clarmor::{AxisRole, Chunked, Footprint, Recipe};
use rayon::prelude::*;

use super::Estimator;
use crate::processes::Routine;
use crate::processes::fourier::{DensityWeights, NufftOperator, Transform};
use crate::processes::mri::Espirit;
use crate::processes::mri::dense::{narrow, turn_into_phase, widen};
use crate::processes::mri::encoding::WEIGHTS;
use crate::processes::mri::kspace::frame_axes;
use crate::processes::mri::methods::gridding::footprint;
use crate::processes::mri::shots::{Shots, offset};
use crate::processes::solve::{Operator, Problem};

/// The grid's size. Its edges miss what lies beyond them, so it is wider than the lines that are used.
const GRID: usize = 32;

/// The calibration lines: as many as are sampled without gaps, within these bounds.
const LINES: [usize; 2] = [12, 24];

/// Plain gridding would leave the errors of the density weights, which mix voxels and so bias the maps.
/// With those weights the fit is well conditioned, and these few steps remove the errors.
const ITERATIONS: usize = 8;

/// The ℓ2 weight that keeps the fit at zero in gaps of the trajectory.
const DAMPING: f32 = 1e-3;

/// Frames are pooled only until the centre has this many samples, far more than it has unknowns.
const ENOUGH_SAMPLES: usize = 1 << 20;

/// More echoes and sets than this are represented by so many, evenly spread.
const MOST_CONTRASTS: usize = 8;

/// Maps for images of `matrix` voxels, by `espirit`. All echoes and sets of a slice calibrate, and share them.
pub(crate) fn coil_maps(
    cx: &mut Context,
    kspace: DataHandle,
    matrix: [usize; 3],
    espirit: Espirit,
) -> Result<DataHandle> {
    let desc = cx.desc(kspace)?.clone();
    let stack = desc
        .shape()
        .filter(|axis| matches!(axis, Axis::Coil | Axis::Slice));
    let grid = matrix.map(|size| size.min(GRID));
    let all_contrasts = contrast_axes(desc.shape()).count();
    let contrasts = all_contrasts.min(MOST_CONTRASTS);
    let mut centres = Data::zeros(
        stack.with_space(grid).with(Axis::Echo, contrasts),
        ElementType::Complex64,
    )?;
    let mut lines = LINES[1].min(espirit.lines);
    if stack.size(Axis::Coil) > 1 {
        let one = stack.without(Axis::Slice).with_space(grid);
        for (index, target) in centres
            .values_mut::<Complex32>()?
            .chunks_mut(one.count())
            .enumerate()
        {
            let contrast = index % contrasts * (all_contrasts - 1) / (contrasts - 1).max(1);
            let centre = Centre::of(&Shots::of(cx, kspace)?, index / contrasts, contrast, grid)?;
            let ((gridded, dense), _scope) = cx.scoped(|cx| centre.fit(cx, &one))?;
            target.copy_from_slice(gridded.values()?);
            lines = lines.min(dense);
        }
    }

    Estimator::Espirit(espirit.lines(lines)).maps_of_centre(cx, centres, matrix, desc.meta())
}

/// The axes along which pictures differ by more than time.
fn contrast_axes(kspace: &Shape) -> Shape {
    frame_axes(kspace).filter(|axis| axis.role() != AxisRole::Frame)
}

/// The samples of one contrast of one slice that lie on the grid.
pub(super) struct Centre {
    points: Vec<[f32; 3]>,
    rank: usize,
    /// (coil, sample)
    values: Data,
}

impl Centre {
    /// The frames of the contrast are pooled, in phase with the first.
    pub(super) fn of(
        shots: &Shots,
        slice: usize,
        contrast: usize,
        grid: [usize; 3],
    ) -> Result<Self> {
        let contrasts = contrast_axes(&shots.shape);
        let is_of_contrast =
            |&picture: &usize| offset(&shots.pictures, picture, &contrasts) == contrast;
        let is_inside = |k: [f32; 3]| {
            k.iter()
                .zip(grid)
                .all(|(k, size)| k.abs() <= size as f32 / 2.0)
        };
        let coils = shots.shape.size(Axis::Coil);
        let (mut points, mut values) = (Vec::new(), vec![Vec::new(); coils]);
        let mut first_centre = None;
        for picture in shots.frames(slice).filter(is_of_contrast) {
            if points.len() >= ENOUGH_SAMPLES {
                break;
            }
            let path = shots.path(picture);
            let inside: Vec<_> = (0..shots.points())
                .into_par_iter()
                .with_min_len(1 << 14)
                .filter(|&point| is_inside(path(point)))
                .collect();
            points.extend(inside.iter().map(|&point| path(point)));
            let nearest = inside
                .iter()
                .copied()
                .min_by(|&a, &b| radius(&path(a)).total_cmp(&radius(&path(b))));
            let centre = nearest
                .iter()
                .flat_map(|&at| (0..coils).map(move |coil| shots.values(picture, coil)[at]));
            let centre = Vec::from_iter(centre.map(widen));
            let first_centre = first_centre.get_or_insert_with(|| centre.clone());
            let turn = narrow(turn_into_phase(first_centre.iter().copied().zip(centre)));
            values
                .par_iter_mut()
                .enumerate()
                .for_each(|(coil, values)| {
                    let own = shots.values(picture, coil);
                    values.extend(inside.iter().map(|&point| own[point] * turn));
                });
        }
        if !points.iter().any(|k| radius(k) < 2.0) {
            return Err(Error::data(
                "the trajectory misses the centre of k-space, from which coil maps come; supply them (--maps)",
            ));
        }
        let shape = Shape::new([(Axis::Coil, coils), (Axis::Sample, points.len())])?;
        Ok(Self {
            values: Data::from_slice(shape, &values.concat())?,
            points,
            rank: shots.rank(),
        })
    }

    /// The weighted NUFFT of coil images of this shape, and the samples that it is to give.
    pub(super) fn sampling(
        mut self,
        cx: &mut Context,
        coil_images: &Shape,
    ) -> Result<(Box<dyn Operator>, Data)> {
        let (trajectory, weights, _) = self.weigh(cx, coil_images)?;
        let nufft =
            NufftOperator::new(cx, coil_images.clone(), trajectory)?.weighted(cx, weights)?;
        Ok((Box::new(nufft), self.values))
    }

    /// Multiplies the samples by the root of their density weights. Gives the trajectory, those weights, and how many lines
    /// of a grid of this `shape` have no gaps.
    fn weigh(
        &mut self,
        cx: &mut Context,
        shape: &Shape,
    ) -> Result<(DataHandle, DataHandle, usize)> {
        let path = Shape::new([
            (Axis::Component, self.rank),
            (Axis::Sample, self.points.len()),
        ])?;
        let coordinates = Vec::from_iter(
            (0..self.rank).flat_map(|axis| self.points.iter().map(move |k| k[axis])),
        );
        let trajectory = cx.add(Data::from_slice(path, &coordinates)?);
        let weights = cx.run(
            &mut Chunked::new(DensityWeights::new(shape.space())),
            trajectory,
        )?;
        let areas = Vec::from_iter(cx.read::<f32>(weights)?.iter().copied());
        let lines = self.dense_lines(&areas);
        for (value, area) in self
            .values
            .values_mut::<Complex32>()?
            .iter_mut()
            .zip(areas.iter().cycle())
        {
            *value *= area.sqrt();
        }
        Ok((trajectory, weights, lines))
    }

    /// The Cartesian k-space of `shape` that explains the samples best, and how many of its lines have no gaps.
    fn fit(mut self, cx: &mut Context, shape: &Shape) -> Result<(Data, usize)> {
        let (trajectory, weights, lines) = self.weigh(cx, shape)?;
        let samples = cx.add(self.values);
        let samples = cx.with_part(samples, part::TRAJECTORY, trajectory)?;
        let samples = cx.with_part(samples, WEIGHTS, weights)?;
        let gridded = cx.run(&mut Chunked::new(Fit(shape.without(Axis::Coil))), samples)?;
        Ok((cx.take(gridded)?, lines))
    }

    /// The diameter of the widest ball whose outer shell, two cycles thick, is covered by samples.
    fn dense_lines(&self, areas: &[f32]) -> usize {
        let ball = |reach: f32| {
            PI * if self.rank == 2 {
                reach.powi(2)
            } else {
                reach.powi(3) * 4.0 / 3.0
            }
        };
        let fills = |lines: &usize| {
            let shell = *lines as f32 / 2.0 - 2.0..*lines as f32 / 2.0;
            let inside = self
                .points
                .iter()
                .zip(areas)
                .filter(|(k, _)| shell.contains(&radius(k)));
            inside.map(|(_, area)| area.min(1.0)).sum::<f32>()
                > 0.8 * (ball(shell.end) - ball(shell.start))
        };
        (LINES[0]..=LINES[1])
            .rev()
            .step_by(2)
            .find(fills)
            .unwrap_or(LINES[0])
    }
}

/// From weighted samples with their trajectory and weights to k-space on this grid. Each coil is fitted alone.
struct Fit(Shape);

impl Process for Fit {
    type Plan = Routine;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [samples] = expect_inputs(inputs)?;
        Ok(Desc::new(
            self.0.with(Axis::Coil, samples.shape().size(Axis::Coil)),
            ElementType::Complex64,
        )
        .into())
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Routine> {
        let (samples, images) = (ports.input(0), ports.output(0));
        let nufft = NufftOperator::new(cx, cx.shape(images)?, cx.part(samples, part::TRAJECTORY)?)?;
        let problem = Problem::new(nufft.weighted(cx, cx.part(samples, WEIGHTS)?)?)
            .independent_along([Axis::Coil]);
        let solve = problem
            .purpose("the calibration data")
            .l2(DAMPING)
            .iterations(ITERATIONS)
            .bind(cx, samples, images)?;
        Ok(solve.then(Transform::forward(Axis::SPACE).bind(cx, images, images)?))
    }

    fn launch(&self, cx: &mut Context, fit: &mut Routine) -> Result<()> {
        fit.launch_afresh(cx)
    }
}

impl Recipe for Fit {
    fn independent_axes(&self, _: &[Desc]) -> Vec<Axis> {
        vec![Axis::Coil]
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    /// Conjugate gradients hold four vectors.
    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        inputs
            .first()
            .and_then(|samples| footprint(samples, self.0.space(), 4))
            .unwrap_or_default()
    }
}

fn radius(k: &[f32; 3]) -> f32 {
    k.iter().map(|k| k * k).sum::<f32>().sqrt()
}
