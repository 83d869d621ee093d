//! The rules by which `auto` picks a regulariser, for any sampling. Echoes and sets are never coupled.

use clarmor::prelude::*;

use crate::processes::mri::kspace::Block;
use crate::processes::mri::terms::BASIS;
use crate::processes::mri::{Coverage, Regulariser, Sampling, Survey};

/// Along one direction, receive arrays unfold no more than about this before the noise swamps the image.
const MOST_FOLDS: f64 = 5.0;

/// The same along a trajectory. Its acceleration is a mean over k-space, whose edge has about twice as much.
const MOST_FOLDS_OF_TRAJECTORY: f64 = 3.0;

/// The regulariser that suits a scan, and why.
pub(super) fn regulariser(scan: &Desc, survey: &Survey) -> (Regulariser, &'static str) {
    let kspace = scan.shape();
    let coils = kspace.size(Axis::Coil);
    let is_cartesian = survey.coverage().is_some();
    // Neighbours can only help a frame if they sample other points.
    let needs_frames =
        survey.varies_along(Axis::Time) && survey.net_acceleration() > most_folds(survey, coils);
    let needs_repetitions =
        survey.varies_along(Axis::Repetition) && is_beyond_one_repetition(survey, coils);
    match survey.sampling() {
        Sampling::Full if is_cartesian => (Regulariser::l2(), "nothing is missing"),
        Sampling::Full => (Regulariser::l2(), "the trajectory has no wide gaps"),
        _ if kspace.size(Axis::CardiacPhase) > 2 => {
            (Regulariser::time_tv(), "the frames are cardiac phases")
        }
        _ if needs_frames || needs_repetitions => {
            (Regulariser::time_tv(), "the frames cannot be solved alone")
        }
        Sampling::Irregular if is_cartesian => {
            (Regulariser::wavelet(), "the sampling is irregular")
        }
        Sampling::Irregular => (Regulariser::wavelet(), "the trajectory has gaps"),
        Sampling::Regular if is_hard_to_unfold(scan, survey) => (
            Regulariser::wavelet(),
            "few central lines must undo much acceleration",
        ),
        Sampling::Regular => (Regulariser::l2(), "the sampling is regular"),
    }
}

/// Whether the scan is more than twofold accelerated, and its maps must come from a small centre. Those are not cropped, so
/// the air is unfolded too, and any ℓ2 weight leaves either aliasing or much noise.
fn is_hard_to_unfold(scan: &Desc, survey: &Survey) -> bool {
    scan.part(part::MAPS).is_none()
        && scan.part(part::CALIBRATION).is_none()
        && survey.net_acceleration() > 2.0
        && survey.coverage().is_some_and(suits_only_nlinv)
}

/// The regulariser for a scan that is solved in a basis.
pub(super) fn with_basis(kspace: &Desc, survey: &Survey) -> (Regulariser, &'static str) {
    match kspace.part(BASIS) {
        _ if survey.is_fully_sampled() => (Regulariser::l2(), "nothing is missing"),
        Some(basis) if basis.shape().size(Axis::Coefficient) == 1 => {
            (Regulariser::wavelet(), "the basis is one curve")
        }
        _ => (
            Regulariser::low_rank(),
            "neighbouring voxels have like coefficients",
        ),
    }
}

/// Whether all pictures together fill too little of the centre for ESPIRiT, but enough for NLINV. With no adjacent lines at
/// all, nothing tells the coil maps from their aliases.
pub(super) fn suits_only_nlinv(coverage: &Coverage) -> bool {
    const LINES_OF_ESPIRIT: usize = 10;
    const LINES_OF_NLINV: usize = 3;
    let sizes @ [columns, rows, _] = coverage.mask().shape().space();
    let Ok(flags) = coverage.mask().values::<f32>() else {
        return false;
    };
    let is_sampled = |[x, y, z]: [usize; 3]| {
        flags
            .chunks(sizes.iter().product())
            .any(|picture| picture[(z * rows + y) * columns + x] != 0.0)
    };
    let fills = |lines: usize| Block::central(sizes, lines).points().all(is_sampled);
    coverage.sampling() != Sampling::Full && !fills(LINES_OF_ESPIRIT) && fills(LINES_OF_NLINV)
}

/// Whether a Cartesian repetition has fewer equations than unknowns. Only then are repetitions coupled, since they are
/// often fMRI, whose signal smoothing would distort.
pub(super) fn is_beyond_one_repetition(survey: &Survey, coils: usize) -> bool {
    survey.coverage().is_some() && survey.net_acceleration() > coils as f64
}

/// The most acceleration that so many coils can undo in one picture.
fn most_folds(survey: &Survey, coils: usize) -> f64 {
    let limit = match survey.coverage() {
        Some(coverage) => {
            let directions = coverage
                .mask()
                .shape()
                .space()
                .iter()
                .filter(|&&size| size > 1)
                .count();
            MOST_FOLDS.powi(directions.min(2) as i32)
        }
        None => MOST_FOLDS_OF_TRAJECTORY,
    };
    limit.min(coils as f64)
}
