//! Density weights: the user's or computed ones, and their product with k-space.

use clarmor::Chunked;
use clarmor::prelude::*;
use rayon::prelude::*;

use super::levels::Levels;
use crate::processes::fourier::DensityWeights;
use crate::processes::mri::encoding::WEIGHTS;
use crate::processes::mri::groups::{replace_part, step};
use crate::processes::mri::shots::{self, Shots, WITHOUT_GAPS, offset};
use crate::processes::mri::survey::{SAMPLE_NOISE, describe_levels, with_levels};

/// The k-space with the weights that came with it, if any, as `f32` over all its shots and samples.
pub(crate) fn check_given(cx: &mut Context, kspace: DataHandle) -> Result<DataHandle> {
    let Ok(given) = cx.part(kspace, WEIGHTS) else {
        return cx.duplicate(kspace);
    };
    let (given, shape) = (
        cx.get(given)?.converted::<Complex32>()?,
        cx.shape(kspace)?.without(Axis::Coil),
    );
    let (own, values) = (given.shape(), given.values::<Complex32>()?);
    if !own.broadcasts_to(&shape) {
        return Err(Error::shape(format!(
            "weights of shape {own} do not fit samples of shape {shape}"
        )));
    }
    if let Some(weight) = values
        .iter()
        .find(|weight| !(weight.re.is_finite() && weight.re >= 0.0 && weight.im == 0.0))
    {
        let weight = if weight.im == 0.0 {
            weight.re.to_string()
        } else {
            weight.to_string()
        };
        return Err(Error::data(format!(
            "density weights must be real, and zero or positive, but one is {weight}"
        )));
    }
    if values.iter().all(|weight| weight.re == 0.0) {
        return Err(Error::data(
            "the density weights are all zeros; leave out --weights to have them computed",
        ));
    }
    let full = shape.filter(|axis| axis.counts_points() || own.size(axis) > 1);
    let values =
        Vec::from_iter((0..full.count()).map(|index| values[offset(&full, index, own)].re));
    let weights = cx.add(Data::from_slice(full, &values)?);
    cx.with_part(kspace, WEIGHTS, weights)
}

pub(crate) fn has_weights(kspace: &Desc) -> bool {
    kspace.part(WEIGHTS).is_some()
}

/// The area of k-space that each sample stands for.
fn areas(cx: &mut Context, kspace: DataHandle, matrix: [usize; 3]) -> Result<Data> {
    let areas = cx.run(
        &mut Chunked::new(DensityWeights::new(matrix)),
        cx.part(kspace, part::TRAJECTORY)?,
    )?;
    cx.take(areas)
}

/// Areas level off where samples are more than a cycle apart, which would blur a gridded image. So a scan
/// with gaps takes them from half the field of view, except in the centre, whose density changes too quickly.
pub(crate) fn areas_across_gaps(
    cx: &mut Context,
    kspace: DataHandle,
    matrix: [usize; 3],
) -> Result<Data> {
    const CENTRE: f32 = 6.0;
    let mut areas = areas(cx, kspace, matrix)?;
    if Shots::of(cx, kspace)?.acceleration() < WITHOUT_GAPS {
        return Ok(areas);
    }
    let trajectory = cx.get(cx.part(kspace, part::TRAJECTORY)?)?;
    let (rank, points) = (
        trajectory.shape().size(Axis::Component),
        trajectory.shape().stride(Axis::Component),
    );
    let halved = Vec::from_iter(trajectory.values::<f32>()?.iter().map(|k| k / 2.0));
    let halved = cx.add(Data::from_slice(trajectory.shape().clone(), &halved)?);
    let coarse = cx.run(
        &mut Chunked::new(DensityWeights::new(matrix.map(|size| size.div_ceil(2)))),
        halved,
    )?;
    let (coarse, coordinates) = (cx.take(coarse)?, trajectory.values::<f32>()?);
    for (index, (area, coarse)) in areas
        .values_mut::<f32>()?
        .iter_mut()
        .zip(coarse.values::<f32>()?)
        .enumerate()
    {
        let k = coordinates[index / points * rank * points + index % points..]
            .iter()
            .step_by(points)
            .take(rank);
        if k.map(|k| k * k).sum::<f32>() > CENTRE * CENTRE {
            *area = coarse * (1 << rank) as f32;
        }
    }
    cx.delete(halved).map(|()| areas)
}

/// w·y with its trajectory and nothing else, whose adjoint NUFFT is the image.
pub(crate) fn for_gridding(
    cx: &mut Context,
    kspace: DataHandle,
    matrix: [usize; 3],
) -> Result<DataHandle> {
    let areas = match cx.part(kspace, WEIGHTS) {
        Ok(given) => cx.get(given)?,
        Err(_) => areas_across_gaps(cx, kspace, matrix)?,
    };
    let desc = cx.desc(kspace)?.clone();
    let trajectory = cx.desc(cx.part(kspace, part::TRAJECTORY)?)?.clone();
    let weighted = cx.redescribed(
        kspace,
        &desc.without_parts().with_part(part::TRAJECTORY, trajectory),
    )?;
    multiply(cx, weighted, &areas, |area| area).map(|()| weighted)
}

/// Surveyed k-space with maps, weighted for a solve and with the levels from which default weights come. It uses up
/// its input.
pub(crate) fn weigh_samples(cx: &mut Context, kspace: DataHandle) -> Result<DataHandle> {
    let Ok(noise) = cx.part(kspace, SAMPLE_NOISE) else {
        return Err(Error::shape(
            "the noise of the samples is not known; run the step `survey` first",
        ));
    };
    let noise = Vec::from_iter(cx.read::<f64>(noise)?.iter().copied());
    let kspace = replace_part(cx, kspace, SAMPLE_NOISE, None)?;
    let kspace = for_solving(cx, kspace)?;
    let levels = Levels::of(cx, kspace, &noise)?;
    step(cx, kspace, |cx, kspace| {
        with_levels(cx, kspace, &levels.signal, &levels.noise, &levels.l2_weight)
    })
}

/// The description of what [`weigh_samples`] gives.
pub(crate) fn describe_weighed(kspace: &Desc) -> Desc {
    let weighed = describe_levels(kspace).without_part(SAMPLE_NOISE);
    match kspace.part(part::TRAJECTORY) {
        Some(path) if !has_weights(kspace) => weighed.with_part(
            WEIGHTS,
            Desc::new(path.shape().without(Axis::Component), ElementType::F32),
        ),
        _ => weighed,
    }
}

/// √w·y with the part w, where w is at most 1. It uses up its input.
///
/// Samples that crowd one voxel of k-space share its weight, as repeated Cartesian lines are averaged, and a
/// lone sample counts in full. So the operator has a norm near 1, and noise is nowhere amplified.
fn for_solving(cx: &mut Context, kspace: DataHandle) -> Result<DataHandle> {
    let mut weights = match cx.part(kspace, WEIGHTS) {
        Ok(given) => cx.get(given)?,
        Err(_) => areas(cx, kspace, shots::matrix(cx.desc(kspace)?)?)?,
    };
    let values = weights.values_mut::<f32>()?;
    // Given weights may have any scale.
    let unit = if has_weights(cx.desc(kspace)?) {
        values.iter().copied().fold(0.0, f32::max)
    } else {
        1.0
    };
    values
        .iter_mut()
        .for_each(|weight| *weight = (*weight / unit).min(1.0));
    // With its input gone, the product is taken in place.
    let weighted = replace_part(cx, kspace, WEIGHTS, Some(weights.try_clone()?))?;
    multiply(cx, weighted, &weights, f32::sqrt).map(|()| weighted)
}

/// On the host, as the whole of k-space need not fit the device.
fn multiply(
    cx: &mut Context,
    kspace: DataHandle,
    weights: &Data,
    factor: fn(f32) -> f32,
) -> Result<()> {
    let shape = cx.shape(kspace)?;
    let own = weights.shape();
    let weights = weights.values::<f32>()?;
    let stack = shape.filter(Axis::counts_channels);
    let values = cx
        .write::<Complex32>(kspace)?
        .into_slice()
        .expect("data is dense");
    values
        .par_chunks_mut(shape.count() / stack.count())
        .enumerate()
        .for_each(|(index, values)| {
            let weights = &weights[offset(&stack, index, own)..];
            values
                .iter_mut()
                .zip(weights)
                .for_each(|(value, &weight)| *value *= factor(weight));
        });
    Ok(())
}
