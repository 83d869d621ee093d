//! Coil maps that leave no ghost.
//!
//! Regular undersampling adds voxels that lie far apart. Maps that mix those voxels explain all lines as well as the true
//! ones do, but for the few central lines, and they leave a faint copy of each edge in the image. A denoiser removes such
//! copies and keeps the edges themselves. So the image is denoised and the maps are fitted to it, in turns.

use std::sync::Arc;

use clarmor::prelude::*;

use super::model::{self, ImageAndCoils};
use crate::processes::Routine;
use crate::processes::fourier::{Factor, Transform};
use crate::processes::solve::{Operator, Problem, Prox, SlidingDct};

const ROUNDS: usize = 12;
/// The iterations of conjugate gradients in each round, for the image and for the maps. Both go on from the last round.
const ITERATIONS: [usize; 2] = [6, 10];
/// Their ℓ2 weights, which only keep what no sample sees at zero.
const DAMPING: [f32; 2] = [1e-3, 2.5e-4];
/// The denoiser's threshold, as a share of the image's root mean square.
const THRESHOLD: f32 = 0.15;

/// The k-space of each coil's sensitivity, from the `unknowns` that the model was solved for.
pub(super) fn without_ghosts(
    cx: &mut Context,
    model: &ImageAndCoils,
    samples: DataHandle,
    unknowns: DataHandle,
) -> Result<Vec<Complex32>> {
    let coil_images = model.sampling.domain();
    let grid = coil_images.without(Axis::Coil);
    let (found, all_weights) = (cx.take(unknowns)?, model::weights(&coil_images)?);
    let (spectrum, of_coils) = found.values::<Complex32>()?.split_at(grid.count());
    let smooth = &all_weights.values::<f32>()?[grid.count()..][..grid.count()];
    let level =
        (spectrum.iter().map(|value| value.norm_sqr()).sum::<f32>() / grid.count() as f32).sqrt();

    let threshold = cx.add(Data::from_slice(Shape::default(), &[THRESHOLD * level])?);
    let weights = cx.add(Data::from_slice(grid.clone(), smooth)?);
    let image = cx.add(Data::from_slice(grid.clone(), spectrum)?);
    let coefficients = cx.add(Data::from_slice(coil_images.clone(), of_coils)?);
    let mut array = |shape: &Shape| cx.alloc(&Desc::new(shape.clone(), ElementType::Complex64));
    let (fitted, maps, refitted) = (array(&grid)?, array(&coil_images)?, array(&coil_images)?);

    let sampling = &model.sampling;
    let of_image = Half {
        sampling: sampling.clone(),
        domain: grid,
        axes: Vec::new(),
        before: maps,
        after: None,
    };
    let of_maps = Half {
        sampling: sampling.clone(),
        domain: coil_images,
        axes: Axis::SPACE.to_vec(),
        before: weights,
        after: Some(image),
    };
    let problem = |operator: Half, index: usize, guess| {
        Problem::new(operator)
            .purpose("coil maps")
            .trial()
            .l2(DAMPING[index])
            .iterations(ITERATIONS[index])
            .starting_from(guess)
    };
    Transform::inverse(Axis::SPACE)
        .bind(cx, image, image)?
        .launch(cx)?;
    let mut round = Transform::inverse(Axis::SPACE)
        .before(Factor::of(weights))
        .bind(cx, coefficients, maps)?
        .then(problem(of_image, 0, image).bind(cx, samples, fitted)?)
        .then(SlidingDct::default().bind(cx, fitted, image, threshold)?)
        .then(problem(of_maps, 1, coefficients).bind(cx, samples, refitted)?);
    for _ in 0..ROUNDS {
        round.launch_afresh(cx)?;
        cx.copy(&cx.view(refitted)?, &cx.view(coefficients)?)?;
    }
    let found = cx.read::<Complex32>(coefficients)?;
    Ok(found
        .iter()
        .zip(smooth.iter().cycle())
        .map(|(value, weight)| value * weight)
        .collect())
}

/// The model with either the image or the maps held fixed: sampling(after·F⁻¹(before·x)), with F along `axes`.
struct Half {
    sampling: Arc<dyn Operator>,
    domain: Shape,
    axes: Vec<Axis>,
    before: DataHandle,
    after: Option<DataHandle>,
}

impl Half {
    fn coil_images(&self, cx: &mut Context) -> Result<DataHandle> {
        cx.alloc(&Desc::new(self.sampling.domain(), ElementType::Complex64))
    }

    fn spreading(&self) -> Transform {
        let transform = Transform::inverse(self.axes.clone()).before(Factor::of(self.before));
        self.after
            .into_iter()
            .map(Factor::of)
            .fold(transform, Transform::after)
    }

    fn gathering(&self) -> Transform {
        let transform = Transform::forward(self.axes.clone()).after(Factor::conj(self.before));
        self.after
            .into_iter()
            .map(Factor::conj)
            .fold(transform, Transform::before)
    }
}

impl Operator for Half {
    fn domain(&self) -> Shape {
        self.domain.clone()
    }

    fn range(&self) -> Shape {
        self.sampling.range()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        let images = self.coil_images(cx)?;
        Ok(self
            .spreading()
            .bind(cx, x, images)?
            .then(self.sampling.forward(cx, images, y)?))
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        let images = self.coil_images(cx)?;
        Ok(self
            .sampling
            .adjoint(cx, y, images)?
            .then(self.gathering().bind(cx, images, x)?))
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        let (images, filtered) = (self.coil_images(cx)?, self.coil_images(cx)?);
        let spread = self.spreading().bind(cx, x, images)?;
        Ok(spread
            .then(self.sampling.normal(cx, images, filtered)?)
            .then(self.gathering().bind(cx, filtered, out)?))
    }
}
