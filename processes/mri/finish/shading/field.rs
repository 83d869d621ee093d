//! The logarithm of the shading, plane by plane, from the blocks of an image.
//!
//! The gradient of log(image) is that of log(field) plus that of the anatomy, which is large at edges and small between them.
//! So a spline is fitted to the gradients, with ever less weight on those that it does not explain.

use clarmor::num_complex::Complex32;
use rayon::prelude::*;

use super::spline::{Equations, Sample, Spline};

const ROUNDS: i32 = 8;
/// A step of the logarithm between two blocks counts as an edge if it misses the field's by this much: in the first round,
/// and at least. Each round narrows it by [`NARROWING`], but not below three times the median miss.
const TOLERANCE: [f64; 2] = [0.1, 0.01];
const NARROWING: f64 = 0.6;
/// The weight of the field's bending at the least tolerance. It grows with the tolerance's square, so that an even phantom
/// gets a supple field, and anatomy full of detail a stiff one.
const STIFFNESS: f64 = 1e-3;
/// A block counts for little if its deviation is more than this share of its mean. In air that share is a half.
const UNEVEN: f64 = 0.3;
/// Nor does one count that has less than this share of the brightness of the brightest.
const FAINT: f64 = 0.05;

/// The mean and the deviation of each block of one plane, summed over pictures.
pub(super) struct Plane(Vec<[f64; 2]>);

impl Plane {
    /// Blocks with a NaN or an infinity count as empty.
    pub(super) fn sum<'a>(pictures: impl Iterator<Item = &'a [Complex32]>) -> Self {
        let widened = |block: &Complex32| {
            if block.is_finite() {
                [block.re, block.im].map(f64::from)
            } else {
                [0.0; 2]
            }
        };
        Self::merged(&Vec::from_iter(
            pictures.map(|picture| Self(picture.iter().map(widened).collect())),
        ))
    }

    /// The mean of at least one plane.
    pub(super) fn merged(planes: &[Self]) -> Self {
        let mean = |block: usize, part: usize| {
            planes.iter().map(|plane| plane.0[block][part]).sum::<f64>() / planes.len() as f64
        };
        Self(
            (0..planes[0].0.len())
                .map(|block| [mean(block, 0), mean(block, 1)])
                .collect(),
        )
    }
}

/// The logarithm of each block's mean, and how far it can be trusted, from 0 to 1.
struct Evidence {
    logs: Vec<f64>,
    weights: Vec<f64>,
}

impl Evidence {
    fn of(planes: &[Plane]) -> Vec<Self> {
        let top = brightest(
            planes
                .iter()
                .flat_map(|plane| &plane.0)
                .map(|[mean, _]| *mean),
        );
        let weight = |&[mean, deviation]: &[f64; 2]| match mean > 0.0 {
            true => {
                (-(deviation / mean / UNEVEN).powi(2)).exp() / (1.0 + (FAINT * top / mean).powi(2))
            }
            false => 0.0,
        };
        let of_plane = |plane: &Plane| Self {
            logs: plane
                .0
                .iter()
                .map(|[mean, _]| (mean / top + 1e-4).ln())
                .collect(),
            weights: plane.0.iter().map(weight).collect(),
        };
        planes.iter().map(of_plane).collect()
    }

    fn fitted(&self, spline: &Spline) -> Vec<f64> {
        let samples = [Sample::StepAlongRow, Sample::StepAlongColumn];
        let steps =
            samples.map(|sample| spline.sampled(sample, &self.logs, |one, next| next - one));
        let weights =
            samples.map(|sample| spline.sampled(sample, &self.weights, |one, next| one * next));
        let mut field = vec![0.0; self.logs.len()];
        for round in 0..ROUNDS {
            let misses = [0, 1].map(|side| {
                let fitted = spline.sampled(samples[side], &field, |one, next| next - one);
                Vec::from_iter(
                    steps[side]
                        .iter()
                        .zip(fitted)
                        .map(|(step, fitted)| (step - fitted).abs()),
                )
            });
            let median = weighted_median(misses.concat().into_iter().zip(weights.concat()));
            let tolerance = (TOLERANCE[0] * NARROWING.powi(round))
                .max(3.0 * median)
                .max(TOLERANCE[1]);
            let mut equations =
                Equations::new(spline, STIFFNESS * (tolerance / TOLERANCE[1]).powi(2));
            for side in 0..2 {
                let trust = weights[side]
                    .iter()
                    .zip(&misses[side])
                    .map(|(weight, miss)| weight * (-(miss / tolerance).powi(2)).exp());
                equations.add(samples[side], &steps[side], &Vec::from_iter(trust));
            }
            field = equations.solved();
        }
        field
    }
}

/// The field that the `planes` of a stack show themselves. Each has blocks of this `size`.
pub(super) fn estimated(planes: &[Plane], size: [usize; 2]) -> Vec<Vec<f64>> {
    let (evidence, spline) = (Evidence::of(planes), Spline::new(size));
    let mut fields: Vec<_> = evidence
        .par_iter()
        .map(|plane| plane.fitted(&spline))
        .collect();
    // Gradients leave each plane's level open. Most tissue goes on into the next plane, and that sets it.
    for next in 1..fields.len() {
        let even = |plane: usize, block: usize| evidence[plane].logs[block] - fields[plane][block];
        let trust =
            |block: usize| evidence[next - 1].weights[block] * evidence[next].weights[block];
        let rise = weighted_median(
            (0..fields[next].len())
                .map(|block| (even(next, block) - even(next - 1, block), trust(block))),
        );
        fields[next].iter_mut().for_each(|value| *value += rise);
    }
    levelled(smoothed(&fields, &evidence), &evidence)
}

/// The field that a reference shows: the ratio of the `surface` coils' image to the `body` coil's, on the same blocks.
pub(super) fn measured(
    planes: &[Plane],
    size: [usize; 2],
    surface: &[f32],
    body: &[f32],
) -> Vec<Vec<f64>> {
    /// The body coil is noisy, and the reference coarse.
    const STIFF: f64 = 0.3;
    let (top, spline) = (
        brightest(body.iter().copied().map(f64::from)),
        Spline::new(size),
    );
    let fit = |(surface, body): (&[f32], &[f32])| {
        let ratio = |(&surface, &body): (&f32, &f32)| match surface > 0.0 && body > 0.0 {
            true => (
                f64::from(surface / body).ln(),
                (1.0 + (4.0 * FAINT * top / f64::from(body)).powi(6)).recip(),
            ),
            false => (0.0, 0.0),
        };
        let (logs, weights): (Vec<_>, Vec<_>) = surface.iter().zip(body).map(ratio).unzip();
        let mut equations = Equations::new(&spline, STIFF);
        equations.add(Sample::Value, &logs, &weights);
        equations.solved()
    };
    let area = size[0] * size[1];
    levelled(
        surface
            .par_chunks(area)
            .zip(body.par_chunks(area))
            .map(fit)
            .collect(),
        &Evidence::of(planes),
    )
}

/// Each plane's field, drawn towards the mean of its neighbours' as far as those hold as much tissue.
fn smoothed(fields: &[Vec<f64>], evidence: &[Evidence]) -> Vec<Vec<f64>> {
    let tissue = Vec::from_iter(
        evidence
            .iter()
            .map(|plane| plane.weights.iter().sum::<f64>() + f64::MIN_POSITIVE),
    );
    let mut smooth = fields.to_vec();
    for plane in 1..fields.len().saturating_sub(1) {
        let share = 0.25
            * (tissue[plane - 1].min(tissue[plane + 1]) / tissue[plane])
                .min(1.0)
                .powi(4);
        for (block, value) in smooth[plane].iter_mut().enumerate() {
            *value += share * (fields[plane - 1][block] + fields[plane + 1][block] - 2.0 * *value);
        }
    }
    smooth
}

/// The fields with a mean of 0 in tissue. Outside it they go little beyond the values that they have inside.
fn levelled(mut fields: Vec<Vec<f64>>, evidence: &[Evidence]) -> Vec<Vec<f64>> {
    /// The rim of an object lies beyond its last trusted block.
    const BEYOND: f64 = 0.3;
    let weights = || evidence.iter().flat_map(|plane| &plane.weights).copied();
    let pairs = || fields.iter().flatten().copied().zip(weights());
    let mean = pairs().map(|(value, weight)| value * weight).sum::<f64>()
        / (weights().sum::<f64>() + f64::MIN_POSITIVE);
    let trusted = weights().fold(0.0, f64::max) / 4.0;
    let inside = || {
        pairs()
            .filter(|&(_, weight)| weight > trusted)
            .map(|(value, _)| value - mean)
    };
    let (low, high) = (
        inside().fold(0.0, f64::min) - BEYOND,
        inside().fold(0.0, f64::max) + BEYOND,
    );
    fields
        .iter_mut()
        .flatten()
        .for_each(|value| *value = (*value - mean).clamp(low, high));
    fields
}

/// The 99th percentile, or 1 if that is 0.
fn brightest(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values.filter(|&value| value > 0.0));
    let rank = values.len() * 99 / 100;
    if values.is_empty() {
        1.0
    } else {
        *values.select_nth_unstable_by(rank, f64::total_cmp).1
    }
}

/// Of pairs of a value and its weight; 0 if they have no weight.
fn weighted_median(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut pairs = Vec::from_iter(pairs.filter(|&(_, weight)| weight > 1e-3));
    pairs.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
    let mut rest = pairs.iter().map(|pair| pair.1).sum::<f64>() / 2.0;
    let median = pairs.into_iter().find(|&(_, weight)| {
        rest -= weight;
        rest <= 0.0
    });
    median.map_or(0.0, |(value, _)| value)
}
