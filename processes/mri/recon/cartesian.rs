//! The recipe for Cartesian k-space.

use clarmor::Chunked;
use clarmor::prelude::*;

use super::{Method, PerImage, Recon, advance};
use crate::processes::array::{Convert, RootSumOfSquares};
use crate::processes::fourier::Fft;
use crate::processes::mri::survey::survey;
use crate::processes::mri::{CombineCoils, Espirit, Prepare, Survey, ToImageGrid, UnwhitenedMaps};

pub(super) fn reconstruct(recon: &Recon, cx: &mut Context, scan: DataHandle) -> Result<DataHandle> {
    let (kspace, survey) = survey(cx, scan)?;
    log::info!("k-space is {}, {}", cx.shape(scan)?.squeezed(), sampling(&survey));
    let kspace = prepare(cx, kspace)?;
    if recon.method == Method::Rss {
        return root_sum_of_squares(cx, kspace, &survey);
    }

    let solves = recon.method == Method::Sense || recon.asks_for_a_solve() || !survey.is_fully_sampled();
    if recon.method == Method::Auto {
        log::info!("auto chose {}", if solves { "SENSE" } else { "coil combination" });
    }
    let kspace = with_maps(recon, cx, kspace, &survey)?;
    let maps = recon.keeps_maps.then(|| cx.run(&mut UnwhitenedMaps::default(), kspace)).transpose()?;
    let images = if solves {
        recon.log_weights(survey.signal(), survey.noise(), survey.l2_weight());
        advance(cx, recon.sense(), kspace)?
    } else {
        advance(cx, Chunked::new(CombineCoils::default()), kspace)?
    };
    let image = recon.finish(cx, images)?;
    maps.map_or(Ok(image), |maps| cx.with_part(image, part::MAPS, maps))
}

fn sampling(survey: &Survey) -> String {
    match survey.is_fully_sampled() {
        true => "fully sampled".to_owned(),
        false => format!("{:.1}-fold undersampled", survey.acceleration()),
    }
}

/// Only a scanner's file has anything to prepare; a bare array need not be cut into chunks for nothing.
fn prepare(cx: &mut Context, kspace: DataHandle) -> Result<DataHandle> {
    let desc = cx.desc(kspace)?;
    match desc.meta().acquisition.is_some() || desc.part(part::NOISE).is_some() {
        true => advance(cx, PerImage::chunked(Chain::new().then(Prepare::default())), kspace),
        false => advance(cx, Prepare::default(), kspace),
    }
}

fn root_sum_of_squares(cx: &mut Context, kspace: DataHandle, survey: &Survey) -> Result<DataHandle> {
    if !survey.is_fully_sampled() {
        log::warn!("the root sum of squares of undersampled k-space is aliased; the method sense unfolds it");
    }
    log::info!("the coils are combined by root sum of squares, which has no phase");
    let bare = cx.redescribed(kspace, &cx.desc(kspace)?.clone().without_parts())?;
    let steps = Fft::inverse().then(ToImageGrid::default()).then(RootSumOfSquares::over(Axis::Coil));
    advance(cx, PerImage::chunked(steps.then(Convert::to(ElementType::Complex64))), bare)
}

fn with_maps(recon: &Recon, cx: &mut Context, kspace: DataHandle, survey: &Survey) -> Result<DataHandle> {
    let shape = cx.shape(kspace)?;
    if cx.desc(kspace)?.part(part::MAPS).is_some() {
        return Ok(kspace);
    }
    if shape.size(Axis::Coil) == 1 {
        if !survey.is_fully_sampled() {
            log::warn!("one coil cannot unfold undersampled k-space, so expect aliasing");
        }
        let mut ones = Data::zeros(shape.filter(Axis::is_spatial), ElementType::Complex64)?;
        ones.values_mut()?.fill(Complex32::ONE);
        let ones = cx.add(ones);
        return cx.with_part(kspace, part::MAPS, ones);
    }
    let espirit = recon.map_sets.into_iter().fold(Espirit::default(), Espirit::sets);
    // Cropped maps tell a solve where the object is not. With nothing to unfold they could only cut it.
    advance(cx, if survey.is_fully_sampled() { espirit.crop(0.0) } else { espirit }, kspace)
}
