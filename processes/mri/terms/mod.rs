//! Further terms of the signal model: a temporal basis, off-resonance, and slices that are excited together.
//!
//! Each gives factors for the one [`Factored`] encoding. They are worked out on the host, from the parts of the k-space and
//! from a few settings.

mod arrays;
mod bands;
mod basis;
mod caipi;
mod calibration;
mod field_map;
mod pooling;
mod segments;

use clarmor::prelude::*;

use super::encoding::{Factored, WEIGHTS};
use super::groups::{replace_part, with_only};
use super::prepare::weighting;
use super::survey::SOLVE_MASK;
use super::{Sense, shots};
use crate::processes::fit::SignalModel;
use arrays::product;
pub(super) use bands::{count as band_count, spread as spread_bands};
pub(super) use basis::named as name_basis;
pub(super) use calibration::coil_maps;

/// The part of k-space with a temporal basis: complex, with the axis `coefficient` and that of the echoes or frames.
pub const BASIS: &str = "basis";

/// The part of k-space with a field map in Hz: `f32`. A voxel's signal is x·exp(−2πi·f·t).
pub const FIELD_MAP: &str = "field-map";

/// The part of an image with the coefficients of its basis.
pub const COEFFICIENTS: &str = "coefficients";

/// What the parts of the k-space do not say of the terms.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Terms {
    /// The model whose curves make the basis, if none is given.
    pub basis_model: Option<SignalModel>,
    /// Its times in milliseconds, in place of the scan's own.
    pub times: Vec<f64>,
    /// In seconds, from one sample of a trajectory to the next, or from one Cartesian line to the next along y.
    pub dwell_time: Option<f64>,
    /// The share of the field of view by which each band of a Cartesian scan is moved against the one before.
    pub band_shift: Option<f64>,
    /// Whether the slice axis holds Fourier-encoded partitions of slices that were excited together.
    pub has_partitions: bool,
}

impl Terms {
    pub(super) fn has_basis(&self, kspace: &Desc) -> bool {
        self.basis_model.is_some() || kspace.part(BASIS).is_some()
    }

    /// Whether the scan is Cartesian multi-band.
    pub(super) fn has_shifted_bands(&self, kspace: &Desc) -> bool {
        self.band_shift.is_some() || bands::stated(kspace).is_some()
    }

    pub(super) fn has_bands(&self, kspace: &Desc) -> bool {
        self.has_shifted_bands(kspace) || self.has_partitions
    }

    /// Whether the scan has any further term.
    pub(super) fn apply_to(&self, kspace: &Desc) -> bool {
        self.has_basis(kspace) || self.has_bands(kspace) || kspace.part(FIELD_MAP).is_some()
    }

    /// Why these terms do not suit each other or the scan, if they do not.
    pub(super) fn conflict(&self, kspace: &Desc) -> Option<&'static str> {
        let [has_field, has_trajectory] =
            [FIELD_MAP, part::TRAJECTORY].map(|name| kspace.part(name).is_some());
        let is_time = |seconds: f64| {
            seconds.is_finite() && (seconds > 0.0 || seconds < 0.0 && !has_trajectory)
        };
        Some(match self {
            _ if self.basis_model.is_some() && kspace.part(BASIS).is_some() => {
                "--basis and --basis-model exclude each other; give one"
            }
            _ if !self.times.is_empty() && self.basis_model.is_none() => {
                "--times is for --basis-model"
            }
            _ if self.dwell_time.is_some() && !has_field => "--dwell is for --field-map",
            _ if !self.dwell_time.is_none_or(is_time) => {
                "--dwell must be a positive time, or for lines that run downwards a negative one"
            }
            _ if self.has_bands(kspace) && has_field => {
                "a multi-band scan cannot be combined with --field-map"
            }
            _ if self.has_bands(kspace) && self.has_basis(kspace) => {
                "a multi-band scan cannot be combined with a basis"
            }
            Self {
                band_shift: Some(_),
                ..
            } if has_trajectory => {
                "--band-shift is for Cartesian scans; along a trajectory, pass --multi-band"
            }
            Self {
                band_shift: Some(share),
                ..
            } if !share.is_finite() => "--band-shift must be a finite share of the field of view",
            Self {
                has_partitions: true,
                ..
            } if !has_trajectory => {
                "--multi-band is for scans along a trajectory; for a Cartesian one, pass --band-shift"
            }
            Self {
                has_partitions: true,
                ..
            } if kspace.shape().size(Axis::Slice) == 1 => {
                "--multi-band needs the partitions along the axis slice, and the scan has one; name it with --axes"
            }
            _ => return None,
        })
    }

    /// The images of surveyed k-space with its maps, which is used up. With a basis they have the part [`COEFFICIENTS`].
    pub(super) fn solve(
        &self,
        cx: &mut Context,
        sense: &Sense,
        kspace: DataHandle,
    ) -> Result<DataHandle> {
        let basis = basis::of(cx, self, kspace)?;
        let weighs = !sense.is_plain() || weighting::has_weights(cx.desc(kspace)?);
        let (kspace, encoding) = self.factored(cx, kspace, basis.as_ref(), weighs, true)?;
        let image = sense.clone().encoding(encoding).solve(cx, kspace)?;
        let mut image = cx.take(image)?;
        if let Some(acquisition) = &mut image.meta_mut().acquisition {
            acquisition.bands = None;
        }
        let image = match basis {
            Some(basis) => basis::expanded(&image, &basis)?.with_part(COEFFICIENTS, image),
            None => bands::as_slices(image)?,
        };
        Ok(cx.add(image))
    }

    /// The k-space, which is used up, in the form that the encoding takes. Along a trajectory it `weighs` the samples.
    fn factored(
        &self,
        cx: &mut Context,
        mut kspace: DataHandle,
        basis: Option<&Data>,
        weighs: bool,
        logs: bool,
    ) -> Result<(DataHandle, Factored)> {
        let desc = cx.desc(kspace)?.clone();
        let has_trajectory = desc.part(part::TRAJECTORY).is_some();
        let mut mixed = basis.map(|basis| basis::axis(basis.shape()));
        let mut factors = basis.map_or_else(arrays::one, Data::try_clone)?;
        if self.has_partitions {
            (mixed, factors) = (
                Some(Axis::Slice),
                bands::partition_factors(desc.shape().size(Axis::Slice))?,
            );
        } else if bands::count(&desc) > 1 {
            (kspace, factors) = bands::gathered(cx, kspace)?;
        }
        if desc.part(FIELD_MAP).is_some() {
            let sizes = shots::grid(&desc)?;
            let field = field_map::on_grid(cx.get(cx.part(kspace, FIELD_MAP)?)?, &desc, sizes)?;
            let times = segments::sample_times(cx, kspace, self.dwell_time)?;
            let segments = segments::Segments::new(&field, &times)?;
            if logs {
                field_map::warn_of_unit(&field)?;
                log::info!(
                    "off-resonance is corrected in {} time segments",
                    segments.count()
                );
            }
            factors = product(&factors, &segments.sample_factors(&times)?)?;
            kspace = replace_part(
                cx,
                kspace,
                Factored::VOXEL_FACTORS,
                Some(segments.voxel_factors(&field)?),
            )?;
        }

        let weights = if has_trajectory {
            if let Some(axis) = mixed.take() {
                factors = pooling::pooled(factors, axis, desc.shape())?;
                kspace = pooling::pool(cx, kspace, axis)?;
            }
            if weighs {
                kspace = weighting::weigh_samples(cx, kspace)?;
            }
            // The filter is gridded from all samples, also where the factors are the same.
            let points = cx
                .shape(cx.part(kspace, part::TRAJECTORY)?)?
                .without(Axis::Component);
            let given = cx
                .part(kspace, WEIGHTS)
                .ok()
                .map(|weights| cx.get(weights))
                .transpose()?;
            let mut weights = arrays::broadcast(given.map_or_else(arrays::one, Ok)?, &points)?;
            weights
                .values_mut::<Complex32>()?
                .iter_mut()
                .for_each(|weight| weight.re = weight.re.sqrt());
            weights
        } else {
            cx.get(
                cx.part(kspace, SOLVE_MASK)
                    .or_else(|_| cx.part(kspace, part::MASK))?,
            )?
            .converted::<Complex32>()?
        };
        let kspace = replace_part(
            cx,
            kspace,
            Factored::SAMPLE_FACTORS,
            Some(product(&factors, &weights)?),
        )?;
        let spent = [BASIS, FIELD_MAP, WEIGHTS, SOLVE_MASK, part::MASK];
        Ok((
            with_only(cx, kspace, |name| !spent.contains(&name))?,
            Factored { mixed },
        ))
    }
}
