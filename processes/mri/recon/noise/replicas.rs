//! The variance from pseudo-replicas (Robson et al., Magn Reson Med 60, 2008): the scan with more noise added, reconstructed
//! with the same coil maps and weights. Few replicas suffice, since the variance is smooth and is averaged over neighbours.

use clarmor::Chunked;
use clarmor::num_complex::Complex64;
use clarmor::prelude::*;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::Variances;
use crate::processes::imaging::Gaussian;
use crate::processes::mri::Sense;
use crate::processes::mri::calibrate::espirit::read_centre;
use crate::processes::mri::dense::widen;
use crate::processes::mri::groups::{advance, replace_part, with_only, with_parts_of};
use crate::processes::mri::piecewise::Piecewise;
use crate::processes::mri::recon::sweep::Revisit;
use crate::processes::mri::recon::{Stage, run_stages};
use crate::processes::mri::shots::offset;

/// The axis that counts the replicas. No regulariser couples it.
const REPLICA: Axis = Axis::Weight;

/// How many replicas are made, and over how many voxels their variance is smoothed.
#[derive(Clone, Copy)]
struct Effort {
    replicas: usize,
    smoothing: f64,
}

/// The noise of a linear method is as smooth as the coil maps. This leaves its deviation uncertain by about 3 %.
const LINEAR: Effort = Effort {
    replicas: 16,
    smoothing: 1.5,
};
/// A sparse prior leaves more noise along edges, which is as fine as they are.
const NONLINEAR: Effort = Effort {
    replicas: 32,
    smoothing: 1.0,
};

/// A replica has twice the scan's variance. Scaled by this, it has the noise that the regularisers' weights were set for.
const SHRINK: f32 = std::f32::consts::FRAC_1_SQRT_2;

/// The variances of images of this `shape`, whose slices have this `noise`.
pub(super) fn variances(
    cx: &mut Context,
    scan: &Revisit,
    sense: Option<&Sense>,
    noise: &[f64],
    shape: &Shape,
) -> Result<Variances> {
    let is_linear = sense.is_none_or(|sense| sense.regularisers.iter().all(|term| term.is_l2()));
    let Effort {
        replicas: count,
        smoothing,
    } = if is_linear { LINEAR } else { NONLINEAR };
    let sense = sense.map(|sense| sense.clone().on_trial(super::REPLICATING));
    let stages = [scan.filling, &scan.plan.imaging_again(sense.as_ref())].concat();
    let is_filter = |stage: &Stage| matches!(stage, Stage::Window(_) | Stage::RemoveRinging(_));
    let unfiltered = Vec::from_iter(stages.iter().filter(|stage| !is_filter(stage)).cloned());
    let common = stages.iter().position(is_filter).unwrap_or(stages.len());

    let mut source = cx.duplicate(scan.measured)?;
    if !scan.filling.is_empty() && cx.part(source, part::CALIBRATION).is_err() {
        // GRAPPA is to learn the same weights, from the lines as they were measured.
        let lines = read_centre(cx, source, usize::MAX)?;
        source = replace_part(cx, source, part::CALIBRATION, Some(lines))?;
    }
    // With no noise to go by, a little shows the g-factor as well.
    let noise = Vec::from_iter(
        noise
            .iter()
            .zip(scan.survey.signal())
            .map(|(&sigma, signal)| if sigma > 0.0 { sigma } else { 1e-3 * signal }),
    );
    let batch = (2 * scan.recon.piece_bytes() as usize / cx.desc(source)?.bytes()).clamp(1, count);
    let (mut plain, mut filtered) = (Sums::new(shape, smoothing), Sums::new(shape, smoothing));
    for first in (0..count).step_by(batch) {
        let replicas = replicated(cx, source, &noise, first..count.min(first + batch))?;
        let images = run_stages(cx, &stages[..common], replicas)?;
        let images = with_only(cx, images, |_| false)?;
        if common < stages.len() {
            let copy = cx.duplicate(images)?;
            let copy = run_stages(cx, &stages[common..], copy)?;
            filtered.add(&cx.take(copy)?)?;
        }
        let images = run_stages(cx, &unfiltered[common..], images)?;
        plain.add(&cx.take(images)?)?;
    }
    cx.delete(source)?;

    let magnitude = if common < stages.len() {
        &filtered
    } else {
        &plain
    }
    .smoothed(cx, &noise, Sum::of_magnitude)?;
    // The phase of joined map sets jumps where the stronger one changes.
    let has_sets = cx
        .part(scan.measured, part::MAPS)
        .and_then(|maps| cx.shape(maps))
        .is_ok_and(|maps| maps.size(Axis::MapSet) > 1);
    let complex = plain.smoothed(
        cx,
        &noise,
        if has_sets {
            |sum| 2.0 * sum.of_magnitude()
        } else {
            Sum::of_value
        },
    )?;
    Ok(Variances {
        complex,
        magnitude: Some(magnitude),
    })
}

/// The k-space with its parts, with other noise in each sample for each of these replicas.
fn replicated(
    cx: &mut Context,
    kspace: DataHandle,
    noise: &[f64],
    numbers: std::ops::Range<usize>,
) -> Result<DataHandle> {
    let desc = cx.desc(kspace)?.clone();
    let shape = desc.shape().with(REPLICA, numbers.len());
    let mask = match cx.part(kspace, part::MASK) {
        Ok(mask) => cx.get(mask)?,
        Err(_) => Data::from_slice(Shape::default(), &[1f32])?,
    };
    let (flags, values) = (
        mask.values::<f32>()?,
        cx.read::<Complex32>(kspace)?
            .to_slice()
            .expect("data is dense"),
    );
    let along = desc.shape().axes().next_back().unwrap_or(Axis::X);
    let (width, rows) = (shape.size(along), desc.shape().without(along));
    let (each, flag_step) = (
        rows.without(Axis::Slice).count(),
        usize::from(mask.shape().size(along) > 1),
    );

    let mut replicas = Data::zeros(shape, ElementType::Complex64)?.with_meta(desc.meta().clone());
    replicas
        .values_mut::<Complex32>()?
        .par_chunks_mut(width)
        .enumerate()
        .for_each(|(index, target)| {
            let (slice, number) = (
                index / each / numbers.len(),
                numbers.start + index / each % numbers.len(),
            );
            let row = slice * each + index % each;
            let mut random = Pcg64Mcg::seed_from_u64((row * NONLINEAR.replicas + number) as u64);
            let (sigma, flags) = (
                (noise[slice] / 2f64.sqrt()) as f32,
                &flags[offset(&rows, row, mask.shape())..],
            );
            for (column, (target, value)) in
                target.iter_mut().zip(&values[row * width..]).enumerate()
            {
                if flags[column * flag_step] != 0.0 {
                    *target = SHRINK
                        * (value
                            + sigma
                                * Complex32::new(
                                    random.sample(StandardNormal),
                                    random.sample(StandardNormal),
                                ));
                }
            }
        });
    let replicas = cx.add(replicas);
    with_parts_of(cx, replicas, kspace, |_| true)
}

/// Over the replicas of one voxel.
#[derive(Clone, Copy, Default)]
struct Sum {
    count: f64,
    values: Complex64,
    magnitudes: f64,
    squares: f64,
}

impl Sum {
    fn of_value(&self) -> f64 {
        (self.squares - self.values.norm_sqr() / self.count) / (self.count - 1.0)
    }

    fn of_magnitude(&self) -> f64 {
        (self.squares - self.magnitudes.powi(2) / self.count) / (self.count - 1.0)
    }
}

struct Sums {
    smoothing: f64,
    shape: Shape,
    voxels: Vec<Sum>,
}

impl Sums {
    fn new(shape: &Shape, smoothing: f64) -> Self {
        Self {
            smoothing,
            shape: shape.clone(),
            voxels: Vec::new(),
        }
    }

    /// Takes in a batch of replicas.
    fn add(&mut self, images: &Data) -> Result<()> {
        self.voxels.resize(self.shape.count(), Sum::default());
        let (values, count, each) = (
            images.values::<Complex32>()?,
            images.shape().size(REPLICA),
            self.shape.without(Axis::Slice).count(),
        );
        if values.len() != count * self.voxels.len() {
            return Err(Error::shape(format!(
                "the replicas give {}, but the scan gives {}",
                images.shape(),
                self.shape
            )));
        }
        self.voxels
            .par_iter_mut()
            .enumerate()
            .for_each(|(voxel, sum)| {
                for &value in values[voxel / each * count * each + voxel % each..]
                    .iter()
                    .step_by(each)
                    .take(count)
                {
                    let value = widen(value / SHRINK);
                    *sum = Sum {
                        count: sum.count + 1.0,
                        values: sum.values + value,
                        magnitudes: sum.magnitudes + value.norm_sqr().sqrt(),
                        squares: sum.squares + value.norm_sqr(),
                    };
                }
            });
        Ok(())
    }

    /// The `variance` of each voxel over that of its slice's `noise`, averaged over the neighbours that have any.
    fn smoothed(
        &self,
        cx: &mut Context,
        noise: &[f64],
        variance: fn(&Sum) -> f64,
    ) -> Result<Vec<f32>> {
        let each = self.voxels.len() / noise.len();
        // The imaginary part sums the weights of those neighbours.
        let pair = |(voxel, sum): (usize, &Sum)| match (variance(sum) / noise[voxel / each].powi(2))
            as f32
        {
            share if share > 0.0 && share.is_finite() => Complex32::new(share, 1.0),
            _ => Complex32::ZERO,
        };
        let pairs = Vec::from_iter(self.voxels.iter().enumerate().map(pair));
        let sigma = self
            .shape
            .space()
            .map(|size| if size > 1 { self.smoothing } else { 0.0 });
        let smooth = Piecewise::new(Axis::SPACE, move || {
            Chain::new().then(Gaussian::per_axis(sigma))
        });
        let rough = cx.add(Data::from_slice(self.shape.clone(), &pairs)?);
        let smooth = advance(cx, Chunked::new(smooth), rough)?;
        let smooth = cx.take(smooth)?;
        let mean = |(smooth, own): (&Complex32, Complex32)| {
            if own.im > 0.0 {
                smooth.re / smooth.im
            } else {
                0.0
            }
        };
        Ok(smooth.values()?.iter().zip(pairs).map(mean).collect())
    }
}
