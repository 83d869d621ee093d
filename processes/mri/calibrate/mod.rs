//! Coil maps: their estimate from any sampling, and their check against the data.

pub(super) mod checked;
pub(super) mod early;
pub(super) mod espirit;
pub(super) mod misfit;
pub(super) mod nlinv;
pub(super) mod slabs;
mod trajectory;

use std::str::FromStr;

use clarmor::Meta;
use clarmor::prelude::*;

use super::groups::{advance, replace_part, step};
use super::shots;
use espirit::Espirit;

/// Which estimator of coil maps a reconstruction takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Calibrator {
    /// ESPIRiT, unless the fully sampled centre of a Cartesian scan is too small for it.
    #[default]
    Auto,
    /// See [`Espirit`].
    Espirit,
    /// Nonlinear inversion; see [`ImageAndCoils`](nlinv::ImageAndCoils).
    Nlinv,
}

impl FromStr for Calibrator {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "espirit" => Ok(Self::Espirit),
            "nlinv" => Ok(Self::Nlinv),
            _ => Err(Error::parameter("it must be auto, espirit or nlinv")),
        }
    }
}

/// An estimator of coil maps with its settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Estimator {
    /// See [`Espirit`].
    Espirit(Espirit),
    /// See [`ImageAndCoils`](nlinv::ImageAndCoils).
    Nlinv,
}

impl Estimator {
    /// The maps for images of these `sizes`, from a `centre` of k-space that was fitted to their samples.
    pub(super) fn maps_of_centre(
        &self,
        cx: &mut Context,
        centre: Data,
        sizes: [usize; 3],
        meta: &Meta,
    ) -> Result<DataHandle> {
        let stack = centre
            .shape()
            .filter(|axis| matches!(axis, Axis::Coil | Axis::Slice));
        let shape = stack.with_space(sizes);
        // Only the calibration scan is read, so the k-space itself need not exist.
        let cartesian =
            cx.alloc(&Desc::new(shape, ElementType::Complex64).with_meta(meta.clone()))?;
        let scan = replace_part(cx, cartesian, part::CALIBRATION, Some(centre))?;
        let calibrated = match self {
            // Nothing folds over in such a fit, so one set explains the object. Off-resonance and gradient errors
            // lower the eigenvalues inside it, where cropping would cut holes.
            Self::Espirit(espirit) => {
                let (sets, crop) = (espirit.sets.unwrap_or(1), espirit.crop.unwrap_or(0.0));
                advance(cx, espirit.clone().sets(sets).crop(crop), scan)?
            }
            Self::Nlinv => by_nlinv(cx, scan)?,
        };
        step(cx, calibrated, |cx, calibrated| {
            cx.duplicate(cx.part(calibrated, part::MAPS)?)
        })
    }
}

/// The k-space, which is used up, with the maps that NLINV estimates.
pub(super) fn by_nlinv(cx: &mut Context, kspace: DataHandle) -> Result<DataHandle> {
    let desc = cx.desc(kspace)?.clone();
    let sizes = shots::grid(&desc)?;
    let mut maps = cx.section("Nlinv", |cx| nlinv::coil_maps(cx, kspace, sizes))?;
    maps.meta_mut().geometry.clone_from(&desc.meta().geometry);
    replace_part(cx, kspace, part::MAPS, Some(maps))
}

/// The k-space, which is used up, with the maps that `espirit` estimates.
pub(super) fn estimate_maps(
    cx: &mut Context,
    espirit: &Espirit,
    kspace: DataHandle,
) -> Result<DataHandle> {
    if cx.desc(kspace)?.part(part::TRAJECTORY).is_none() {
        return advance(cx, espirit.clone(), kspace);
    }
    let matrix = shots::matrix(cx.desc(kspace)?)?;
    let maps = trajectory::coil_maps(cx, kspace, matrix, espirit.clone())?;
    let calibrated = step(cx, kspace, |cx, kspace| {
        cx.with_part(kspace, part::MAPS, maps)
    })?;
    cx.delete(maps)?;
    Ok(calibrated)
}

/// The description of what [`estimate_maps`] gives, if the data asks for no further set.
pub(super) fn describe_with_maps(espirit: &Espirit, kspace: &Desc) -> Result<Desc> {
    let sizes = shots::grid(kspace)?;
    let coils = kspace.shape().size(Axis::Coil);
    // ESPIRiT refuses more sets than coils, and its reason is the better one.
    let sets = espirit.sets.unwrap_or(1).min(coils);
    let mut maps = kspace
        .shape()
        .filter(|axis| axis == Axis::Slice)
        .with(Axis::Coil, coils)
        .with_space(sizes);
    if sets > 1 {
        maps = maps.with(Axis::MapSet, sets);
    }
    Ok(kspace
        .clone()
        .with_part(part::MAPS, Desc::new(maps, ElementType::Complex64)))
}
