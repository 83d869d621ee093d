//! Maps of an image's noise: its signal-to-noise ratio, and the g-factor.
//!
//! Variances are in units of σ², that of the noise in one complex sample of the slice.

mod exact;
mod replicas;

use clarmor::Quantity;
use clarmor::prelude::*;

use super::sweep::Revisit;
use super::{Method, Stage};
use crate::processes::mri::prepare::weighting::areas_across_gaps;
use crate::processes::mri::{Sense, ToImageGrid, piece, shots};

/// The part of an image with the mean of its magnitude over the deviation of that in repeated scans: `f32`.
pub const SNR: &str = "snr";

/// The part of an image with its noise over that of a fully sampled scan that is as short: `f32`. It is 0 where the coil
/// maps are.
pub const G_FACTOR: &str = "g-factor";

/// The purpose of the solves that measure the noise, as their progress names it.
pub(crate) const REPLICATING: &str = "replicas with more noise";

/// The variances of each voxel of an image.
struct Variances {
    /// Of its complex value, before any filter.
    complex: Vec<f32>,
    /// Of its final magnitude. With none, the noise is Gaussian and has the variance above.
    magnitude: Option<Vec<f32>>,
}

impl Revisit<'_> {
    /// Those noise maps of `image` that are asked for. It was solved by `sense`.
    pub(super) fn noise_maps(
        &self,
        cx: &mut Context,
        sense: Option<&Sense>,
        image: DataHandle,
    ) -> Result<Vec<(&'static str, Data)>> {
        let (recon, desc) = (self.recon, cx.desc(self.measured)?.clone());
        let is_combined =
            self.survey.coverage().is_some() && self.survey.is_fully_sampled() && sense.is_none();
        let has_g_factor =
            is_combined || recon.method != Method::Rss && !recon.terms.has_basis(&desc);
        let noise = self.sample_noise(&desc);
        let has_noise = noise.iter().any(|&sigma| sigma > 0.0);
        let volunteers = recon.diagnoses && has_noise && piece::is_small(&desc);
        let (wants_snr, wants_g_factor) = (
            recon.keeps_snr || volunteers,
            recon.keeps_g_factor || volunteers && has_g_factor,
        );
        if !wants_snr && !wants_g_factor {
            return Ok(Vec::new());
        }
        if recon.keeps_snr && !has_noise {
            return Err(Error::data(
                "the scan shows no noise, so it has no SNR; pass a noise scan with --noise",
            ));
        }
        if recon.keeps_snr && desc.part(part::NOISE).is_none() {
            log::info!(
                "with no noise scan, the SNR takes the coils' noise to be independent, and its level from k-space"
            );
        }
        cx.section("NoiseMaps", |cx| {
            let image = cx.redescribed(image, &cx.desc(image)?.clone().without_parts())?;
            let image = cx.take(image)?;
            let grid = self.final_grid(&desc)?;
            let variances = match exact::variances(cx, self, sense)? {
                Some(exact) => Variances {
                    complex: grid.spread(&exact, image.shape()),
                    magnitude: None,
                },
                None => replicas::variances(cx, self, sense, &noise, image.shape())?,
            };
            let map = |values: Vec<f32>, quantity| {
                let mut map = Data::from_slice(image.shape().clone(), &values)?
                    .with_meta(image.meta().clone());
                map.meta_mut().quantity = Some(quantity);
                Result::Ok(map)
            };
            let mut maps = Vec::new();
            if wants_snr {
                maps.push((
                    SNR,
                    map(snr(image.values()?, &variances, &noise), Quantity::Snr)?,
                ));
            }
            if wants_g_factor {
                let powers = exact::map_powers(cx, self.measured)?
                    .map(|powers| grid.spread(&powers, image.shape()));
                let reference = self.full_variance(cx, &desc)? as f32;
                let g_factor =
                    |voxel: usize| match powers.as_ref().map_or(1.0, |powers| powers[voxel]) {
                        power if is_combined => f32::from(power > 0.0),
                        power => (variances.complex[voxel] * power / reference).sqrt(),
                    };
                maps.push((
                    G_FACTOR,
                    map(
                        (0..image.shape().count()).map(g_factor).collect(),
                        Quantity::GFactor,
                    )?,
                ));
            }
            Ok(maps)
        })
    }

    /// σ of each slice. A noise scan does not know of averaging.
    fn sample_noise(&self, kspace: &Desc) -> Vec<f64> {
        let averages = kspace
            .meta()
            .acquisition
            .as_ref()
            .and_then(|acquisition| acquisition.averages);
        let averages = averages
            .filter(|_| kspace.part(part::NOISE).is_some())
            .unwrap_or(1.0);
        self.survey
            .noise()
            .iter()
            .map(|sigma| sigma / averages.sqrt())
            .collect()
    }

    /// The variance of a voxel that coil maps of unit norm would give if they unfolded nothing, from as many samples.
    fn full_variance(&self, cx: &mut Context, kspace: &Desc) -> Result<f64> {
        let averages = kspace.shape().size(Axis::Average) as f64;
        let Some(coverage) = self.survey.coverage() else {
            // Each sample stands for an area of k-space, and its noise is multiplied by that.
            let matrix = shots::matrix(kspace)?;
            let areas = areas_across_gaps(cx, self.measured, matrix)?;
            let pictures = areas.shape().filter(Axis::counts_images).count();
            let partitions = if self.recon.terms.has_partitions {
                kspace.shape().size(Axis::Slice)
            } else {
                1
            };
            let squares: f64 = areas
                .values::<f32>()?
                .iter()
                .map(|&area| f64::from(area).powi(2))
                .sum();
            return Ok(squares
                / (pictures * partitions * matrix.iter().product::<usize>()) as f64
                / averages);
        };
        let grid = self.plan.kspace.shape().space();
        let reached = coverage.extent(grid).iter().product::<usize>() as f64
            / grid.iter().product::<usize>() as f64;
        Ok(reached * reached / coverage.sampled_share() / averages)
    }

    fn final_grid(&self, kspace: &Desc) -> Result<FinalGrid> {
        let encoded = shots::grid(kspace)?;
        let asked = self.plan.imaging.iter().find_map(|stage| {
            if let Stage::SetMatrix(sizes) = stage {
                Some(sizes)
            } else {
                None
            }
        });
        let asking = asked.map_or(Ok(kspace.clone()), |sizes| {
            ToImageGrid::asking_for(kspace, encoded, sizes)
        })?;
        Ok(FinalGrid(ToImageGrid::sizes(
            &asking.with_shape(Shape::default().with_space(encoded)),
        )))
    }
}

/// The sizes of the encoded grid, of that zero-filled, and of that cropped.
struct FinalGrid([[usize; 3]; 3]);

impl FinalGrid {
    /// For each voxel of images of this `shape`, the nearest value of its slice on the encoded grid. One slice serves for all.
    fn spread(&self, slices: &[Vec<f32>], shape: &Shape) -> Vec<f32> {
        let [encoded, filled, kept] = self.0;
        let [columns, rows, planes] = [0, 1, 2].map(|axis| {
            let offset = |at: usize| {
                (at as f64 - (kept[axis] / 2) as f64) * encoded[axis] as f64 / filled[axis] as f64
            };
            Vec::from_iter((0..kept[axis]).map(|at| {
                ((offset(at) + (encoded[axis] / 2) as f64).round() as usize).min(encoded[axis] - 1)
            }))
        });
        let pictures = shape.without(Axis::Slice).count() / kept.iter().product::<usize>();
        let mut values = Vec::with_capacity(shape.count());
        for slice in slices.iter().cycle().take(shape.size(Axis::Slice)) {
            for z in std::iter::repeat_n(&planes, pictures).flatten() {
                for y in &rows {
                    values.extend(
                        columns
                            .iter()
                            .map(|x| slice[(z * encoded[1] + y) * encoded[0] + x]),
                    );
                }
            }
        }
        values
    }
}

fn snr(image: &[Complex32], variances: &Variances, noise: &[f64]) -> Vec<f32> {
    let length = image.len() / noise.len();
    let of_voxel = |(voxel, value): (usize, &Complex32)| {
        let signal = value.norm() / noise[voxel / length] as f32;
        let ratio = match &variances.magnitude {
            Some(magnitude) => signal / magnitude[voxel].sqrt(),
            None => rician(signal / (variances.complex[voxel] / 2.0).sqrt()),
        };
        if ratio.is_finite() { ratio } else { 0.0 }
    };
    image.iter().enumerate().map(of_voxel).collect()
}

/// The mean of a magnitude over its deviation, from one `magnitude` in units of the deviation of its real part.
fn rician(magnitude: f32) -> f32 {
    /// The variance of the magnitude at true amplitudes of 0, 1, 2 and so on. Beyond them it is near 1.
    const VARIANCES: [f32; 7] = [0.429, 0.602, 0.836, 0.935, 0.966, 0.979, 0.99];
    let power = (magnitude * magnitude).max(2.0);
    let amplitude = (power - 2.0).sqrt().min(5.999);
    let [below, above] = [0, 1].map(|step| VARIANCES[amplitude as usize + step]);
    let variance = if power > 100.0 {
        1.0
    } else {
        below + amplitude.fract() * (above - below)
    };
    if magnitude.is_nan() {
        0.0
    } else {
        (power / variance - 1.0).sqrt()
    }
}
