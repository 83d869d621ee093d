//! The recipe for Cartesian k-space.

use clarmor::Chunked;
use clarmor::prelude::*;

use super::choice::Situation;
use super::live::Early;
use super::{Method, Recon, advance, direct, step};
use crate::processes::fourier::Fft;
use crate::processes::mri::pattern::{self, CutShort, Sampling};
use crate::processes::mri::survey::survey;
use crate::processes::mri::{Espirit, Grappa, Prepare, Survey, UnwhitenedMaps};

pub(super) fn reconstruct(recon: &Recon, cx: &mut Context, scan: DataHandle) -> Result<DataHandle> {
    let (kspace, survey) = survey(cx, scan)?;
    let cut = CutShort::of(survey.mask())?;
    cut.require_centre()?;
    // A scan that still arrives has not been cut short.
    if let Some(names) = cut.names().filter(|_| !matches!(recon.early, Early::Fills(_))) {
        log::warn!(
            "the sampling of {names} (counted from 0) does not cross the centre of k-space, so expect no true image \
             there; was the scan aborted?"
        );
    }
    let situation = Situation::of(&cx.shape(scan)?, &survey)?;
    log::info!("k-space is {}, {situation}", cx.shape(scan)?.squeezed());
    if recon.method == Method::Rss {
        let kspace = prepare(recon, cx, kspace)?;
        return root_sum_of_squares(cx, kspace, situation.sampling);
    }

    let solves = recon.method == Method::Sense
        || recon.method == Method::Auto && (recon.asks_for_a_solve() || situation.sampling != Sampling::Full);
    let recon = &if solves { recon.with_chosen_regulariser(&situation) } else { recon.clone() };
    if recon.method == Method::Auto && !solves {
        log::info!("auto chose coil combination");
    }
    // Where sampling is irregular, its outermost samples say nothing about partial Fourier.
    let completes = recon.method != Method::Sense
        && !recon.skips_partial_fourier
        && situation.sampling != Sampling::Irregular;
    let mask = cut.passed_over()?;
    let partial =
        if completes { pattern::partial_axes(mask.as_ref().unwrap_or(survey.mask()))? } else { Vec::new() };
    if !partial.is_empty() {
        log::info!(
            "partial Fourier along {} is completed by POCS",
            Vec::from_iter(partial.iter().map(Axis::to_string)).join(" and ")
        );
    }

    recon.check_cartesian(cx, cx.desc(kspace)?, solves, !partial.is_empty())?;
    let kspace = prepare(recon, cx, kspace)?;
    let kspace =
        if recon.method == Method::Grappa { advance(cx, Grappa::default(), kspace)? } else { kspace };
    let kspace = with_maps(recon, cx, kspace, solves && situation.sampling != Sampling::Full)?;
    let maps = recon.keeps_maps.then(|| cx.run(&mut UnwhitenedMaps::default(), kspace)).transpose()?;
    let images = match solves {
        true => solve(recon, cx, kspace, &survey, !partial.is_empty())?,
        false => combine(cx, kspace, !partial.is_empty())?,
    };
    let image = recon.finish(cx, images)?;
    maps.map_or(Ok(image), |maps| cx.with_part(image, part::MAPS, maps))
}

fn prepare(recon: &Recon, cx: &mut Context, kspace: DataHandle) -> Result<DataHandle> {
    let kspace = advance(cx, Chunked::new(Prepare::default()), kspace)?;
    recon.compress(cx, kspace)
}

fn root_sum_of_squares(cx: &mut Context, kspace: DataHandle, sampling: Sampling) -> Result<DataHandle> {
    if sampling != Sampling::Full {
        log::warn!("the root sum of squares of undersampled k-space is aliased; the method sense unfolds it");
    }
    log::info!("the coils are combined by root sum of squares, which has no phase");
    direct::root_sum_of_squares(cx, kspace)
}

/// The k-space with its own maps, or else with estimated ones.
fn with_maps(recon: &Recon, cx: &mut Context, kspace: DataHandle, unfolds: bool) -> Result<DataHandle> {
    if unfolds && cx.shape(kspace)?.size(Axis::Coil) == 1 && recon.is_linear() {
        log::warn!("one coil cannot unfold undersampled k-space, so expect aliasing");
    }
    if cx.desc(kspace)?.part(part::MAPS).is_some() {
        return Ok(kspace);
    }
    let espirit = recon.map_sets.into_iter().fold(Espirit::default(), Espirit::sets);
    // Cropped maps tell a solve where the object is not. With nothing to unfold they could only cut it.
    recon.estimate_maps(cx, if unfolds { espirit } else { espirit.crop(0.0) }, kspace)
}

fn combine(cx: &mut Context, kspace: DataHandle, is_partial: bool) -> Result<DataHandle> {
    let kspace = if is_partial { direct::complete(cx, kspace)? } else { kspace };
    direct::combine(cx, kspace)
}

fn solve(
    recon: &Recon,
    cx: &mut Context,
    kspace: DataHandle,
    survey: &Survey,
    is_partial: bool,
) -> Result<DataHandle> {
    recon.log_weights(survey.signal(), survey.noise(), survey.l2_weight());
    let acquired = is_partial.then(|| pattern::acquired_box(&pattern::read_mask(cx, kspace)?)).transpose()?;
    let images = recon.unfold(cx, kspace)?;
    let Some(acquired) = acquired else { return Ok(images) };
    // The unfolded image's own k-space has no gaps within what was acquired, which is what POCS needs.
    let (spectrum, acquired) = (direct::transform(cx, &Fft::forward(), images)?, cx.add(acquired));
    let spectrum = step(cx, spectrum, |cx, spectrum| cx.with_part(spectrum, part::MASK, acquired))?;
    let spectrum = direct::complete(cx, spectrum)?;
    let spectrum = direct::with_only(cx, spectrum, |_| false)?;
    direct::transform(cx, &Fft::inverse(), spectrum)
}
