//! Slices that are excited together. Of G groups, band b of group g is slice b·G + g.
//!
//! A Cartesian scan is first given one copy of its k-space for each band. It then has the slices of its calibration scan, and
//! is surveyed, prepared and calibrated like any other.

use std::f64::consts::TAU;

use clarmor::Bands;
use clarmor::prelude::*;

use super::arrays::{merged, renamed, tabulated};
use super::caipi;
use crate::processes::mri::groups::{only, replace_part, select, step};

/// The part with the share of the field of view by which each band is moved.
const SHIFTS: &str = "band-shifts";

/// The k-space, which is used up, with a slice for each band of each group. Band b is moved by b times `shift`, or else as
/// the data shows.
pub(crate) fn spread(
    cx: &mut Context,
    kspace: DataHandle,
    shift: Option<f64>,
) -> Result<DataHandle> {
    let stated = stated(cx.desc(kspace)?);
    let (kspace, count) = match stated {
        Some(bands) => (kspace, bands.count),
        None => with_copies(cx, kspace)?,
    };
    let shifts = match (shift, stated) {
        (Some(shift), _) => Vec::from_iter((0..count).map(|band| band as f64 * shift)),
        (None, Some(bands)) => caipi::measured_shifts(cx, kspace, bands)?,
        (None, None) => {
            return Err(Error::parameter(
                "the scan does not state how its bands are shifted; pass --band-shift",
            ));
        }
    };
    let shifts = Data::from_slice(
        Shape::line(Axis::Band, count),
        &Vec::from_iter(shifts.iter().map(|&shift| shift as f32)),
    )?;
    replace_part(cx, kspace, SHIFTS, Some(shifts))
}

/// The bands of k-space from a raw file, which comes with a slice for each.
pub(crate) fn stated(kspace: &Desc) -> Option<Bands> {
    kspace.meta().acquisition.as_ref()?.bands
}

/// An array of k-space, which is used up, with a copy for each band; and their number.
fn with_copies(cx: &mut Context, mut kspace: DataHandle) -> Result<(DataHandle, usize)> {
    // A bare array with more maps than the scan has slices is read as several sets of them.
    if let Ok(maps) = cx.part(kspace, part::MAPS)
        && cx.shape(maps)?.size(Axis::Slice) == 1
    {
        let maps = renamed(cx.get(maps)?, Axis::MapSet, Axis::Slice)?;
        kspace = replace_part(cx, kspace, part::MAPS, Some(maps))?;
    }
    let desc = cx.desc(kspace)?.clone();
    let groups = desc.shape().size(Axis::Slice);
    let Some(single) = desc.part(part::MAPS).or(desc.part(part::CALIBRATION)) else {
        return Err(Error::parameter(
            "a multi-band scan needs each slice measured alone; pass --calibration FILE or --maps FILE",
        ));
    };
    let slices = single.shape().size(Axis::Slice);
    if slices == groups || !slices.is_multiple_of(groups) {
        return Err(Error::shape(format!(
            "the calibration or the maps have the shape {}, which is not several slices for each of the k-space {}",
            single.shape(),
            desc.shape()
        )));
    }
    let repeated = |data: Data| {
        let mut copies = Data::zeros(data.shape().with(Axis::Slice, slices), data.element())?;
        copies
            .bytes_mut()
            .chunks_mut(data.bytes().len())
            .for_each(|copy| copy.copy_from_slice(data.bytes()));
        Result::Ok(copies)
    };
    let mut meta = desc.meta().clone();
    meta.geometry = single.meta().geometry.clone().or(meta
        .geometry
        .map(|own| clarmor::Geometry::unoriented(own.voxel_size())));
    let bare = cx.redescribed(kspace, &only(&desc, |_| false))?;
    let copies = repeated(cx.take(bare)?)?.with_meta(meta);
    let mut spread = cx.add(copies);
    for (name, _) in desc.parts() {
        let part = cx.get(cx.part(kspace, name)?)?;
        let part = if name == part::MASK && part.shape().size(Axis::Slice) > 1 {
            repeated(part)?
        } else {
            part
        };
        spread = replace_part(cx, spread, name, Some(part))?;
    }
    cx.delete(kspace)?;
    Ok((spread, slices / groups))
}

/// The number of bands of k-space that has been spread; 1 for any other.
pub(crate) fn count(kspace: &Desc) -> usize {
    kspace
        .part(SHIFTS)
        .map_or(1, |shifts| shifts.shape().count())
}

/// Spread k-space, which is used up, with its own slices again and the maps of all bands; and the factor of each line.
pub(super) fn gathered(cx: &mut Context, kspace: DataHandle) -> Result<(DataHandle, Data)> {
    let shifts = cx.get(cx.part(kspace, SHIFTS)?)?;
    let (shifts, shape) = (shifts.values::<f32>()?, cx.shape(kspace)?);
    let (bands, lines) = (shifts.len(), shape.size(Axis::Y));
    let groups = shape.size(Axis::Slice) / bands;

    let maps = cx.get(cx.part(kspace, part::MAPS)?)?;
    let rest = maps.shape().without(Axis::Slice);
    let apart = Shape::new(
        [(Axis::Band, bands), (Axis::Slice, groups)]
            .iter()
            .chain(rest.dims())
            .copied(),
    )?;
    let maps = maps.reshaped(apart)?.into_standard_layout()?;
    let kspace = replace_part(cx, kspace, part::MAPS, None)?;
    let kspace = step(cx, kspace, |cx, kspace| {
        select(cx, kspace, Axis::Slice, 0..groups)
    })?;

    let factors = tabulated(
        Shape::new([(Axis::Band, bands), (Axis::Y, lines)])?,
        |index| {
            let ky = (index % lines) as f64 - (lines / 2) as f64;
            turn(ky * f64::from(shifts[index / lines]))
        },
    )?;
    Ok((replace_part(cx, kspace, part::MAPS, Some(maps))?, factors))
}

/// Partition p holds Σ exp(−2πi·p·(b − floor(B/2))/B) times band b, so the central band is never turned.
pub(super) fn partition_factors(bands: usize) -> Result<Data> {
    let shape = Shape::new([(Axis::Slice, bands), (Axis::Band, bands)])?;
    tabulated(shape, |index| {
        let place = (index % bands) as f64 - (bands / 2) as f64;
        turn((index / bands) as f64 * place / bands as f64)
    })
}

/// The images or maps with each band as a slice.
pub(super) fn as_slices(data: Data) -> Result<Data> {
    match data.shape().size(Axis::Band) {
        1 => Ok(data),
        _ => merged(data, Axis::Band, Axis::Slice),
    }
}

/// exp(−2πi·cycles)
pub(super) fn turn(cycles: f64) -> Complex32 {
    Complex32::cis((-TAU * cycles.fract()) as f32)
}
