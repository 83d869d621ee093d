//! The whole reconstruction: survey the scan, plan, and run the plan's stages.

mod auto;
mod files;
mod flow;
mod forecast;
mod live;
mod method;
mod noise;
mod open;
mod options;
mod plan;
mod reader;
mod residual;
mod settings;
mod stage;
mod steps;
mod sweep;

use clarmor::prelude::*;

use super::finish::finite::require_finite_image;
use super::groups::{replace_part, select, step, with_parts_of};
use super::survey::{L2_WEIGHT, NOISE_LEVEL, SIGNAL_LEVEL};
use super::terms::COEFFICIENTS;
use super::{Survey, UnwhitenedMaps, piece};
pub use files::ScanFiles;
pub use method::Method;
pub(crate) use noise::REPLICATING;
pub use noise::{G_FACTOR, SNR};
pub use open::OpenScan;
pub use options::{Purpose, ReconOption, ReconOptions};
pub use plan::ReconPlan;
pub use residual::RESIDUAL;
pub use settings::Recon;
pub use stage::Stage;
pub(crate) use steps::register;
use sweep::Revisit;

/// The parts of calibrated k-space that all repetitions of a slice share, so that they have one scale.
const SHARED: [&str; 4] = [part::MAPS, SIGNAL_LEVEL, NOISE_LEVEL, L2_WEIGHT];

/// What one piece of a scan leaves for the next.
#[derive(Default)]
struct Legacy {
    /// The warnings that were given.
    warnings: Vec<String>,
    /// The first slice of the last piece.
    slice: usize,
    /// Its [`SHARED`] parts, if further pieces have repetitions of it.
    shared: Vec<(&'static str, Data)>,
}

/// The survey that a run starts from.
enum Surveying {
    /// That of a Cartesian piece. It is of a raw file, whose broken images have been left out already.
    Done(Survey),
    /// One that finds all, since the caller gets it.
    Whole,
    /// One that finds what the reconstruction will use.
    AsNeeded,
}

impl Recon {
    /// The image of a scan, as running the process gives it, and the survey on which its plan rested.
    pub fn reconstruct(&self, cx: &mut Context, scan: DataHandle) -> Result<(DataHandle, Survey)> {
        let ((image, survey), _intermediates) = cx.scoped(|cx| {
            let kspace = cx.duplicate(scan)?;
            self.run(cx, kspace, Surveying::Whole, &mut Legacy::default())
        })?;
        Ok((cx.duplicate(image)?, survey))
    }

    /// The image of k-space that nothing else needs, so that its memory is freed as early as can be.
    fn image_of(
        &self,
        cx: &mut Context,
        kspace: Data,
        survey: Option<Survey>,
        legacy: &mut Legacy,
    ) -> Result<Data> {
        let access = kspace.desc().access();
        let survey = survey.map_or(Surveying::AsNeeded, Surveying::Done);
        let work = |cx: &mut Context| {
            let kspace = cx.add(kspace);
            let (image, _) = cx.section("Recon", |cx| self.run(cx, kspace, survey, legacy))?;
            cx.take(image)
        };
        let image = cx.scoped(work).map(|(image, _intermediates)| image);
        // This deletes the intermediates now.
        cx.memory_use();
        let mut image = image?;
        image.meta_mut().access = access;
        Ok(image)
    }

    /// Uses up `kspace`.
    fn run(
        &self,
        cx: &mut Context,
        mut kspace: DataHandle,
        survey: Surveying,
        legacy: &mut Legacy,
    ) -> Result<(DataHandle, Survey)> {
        self.check(cx.desc(kspace)?)?;
        if cx.desc(kspace)?.part(part::TRAJECTORY).is_some() {
            kspace = run_stages(cx, &self.trajectory_stages(), kspace)?;
        }
        if self.terms.has_shifted_bands(cx.desc(kspace)?) {
            kspace = Stage::SpreadBands(self.terms.band_shift).run(cx, kspace)?;
        }
        let (kspace, survey) = match survey {
            Surveying::Done(survey) => (kspace, survey.logged()),
            Surveying::Whole => survey_unaborted(cx, kspace, true)?,
            Surveying::AsNeeded => {
                // The noise sets default weights, and is what estimated maps are checked against.
                let is_all_given = self.sense.is_plain()
                    && cx.part(kspace, part::MAPS).is_ok()
                    && !self.revisits_kspace();
                survey_unaborted(cx, kspace, !is_all_given)?
            }
        };

        let plan = self.plan(cx.desc(kspace)?, &survey)?;
        let level = piece::note_level(&plan.kspace);
        plan.reasons()
            .iter()
            .for_each(|reason| log::log!(level, "{reason}"));
        for warning in plan.warnings() {
            if !legacy.warnings.contains(warning) {
                log::warn!("{warning}");
                legacy.warnings.push(warning.clone());
            }
        }
        plan.check_memory(cx)?;

        let kspace = self.attach(cx, kspace, &survey)?;
        let image = cx.expecting_brief(plan.is_brief, |cx| {
            self.follow(cx, &plan, &survey, kspace, legacy)
        })?;
        require_finite_image(cx, image)?;
        Ok((image, survey))
    }

    /// Runs the stages of a plan on surveyed k-space, which is used up.
    fn follow(
        &self,
        cx: &mut Context,
        plan: &ReconPlan,
        survey: &Survey,
        kspace: DataHandle,
        legacy: &mut Legacy,
    ) -> Result<DataHandle> {
        let filling = plan
            .preparation
            .iter()
            .position(|stage| matches!(stage, Stage::Grappa));
        let (mixing, filling) = plan
            .preparation
            .split_at(filling.unwrap_or(plan.preparation.len()));
        let kspace = run_stages(cx, mixing, kspace)?;
        let measured = self
            .revisits_kspace()
            .then(|| cx.duplicate(kspace))
            .transpose()?;
        let mut kspace = run_stages(cx, filling, kspace)?;
        for (name, part) in &legacy.shared {
            kspace = replace_part(cx, kspace, name, Some(part.try_clone()?))?;
        }
        let kspace = run_stages(cx, &plan.calibration, kspace)?;
        if self.shares_calibration {
            for name in SHARED {
                legacy.shared.extend(
                    cx.part(kspace, name)
                        .ok()
                        .map(|part| cx.get(part))
                        .transpose()?
                        .map(|part| (name, part)),
                );
            }
        }
        let maps = self
            .keeps_maps
            .then(|| cx.run(&mut UnwhitenedMaps::default(), kspace))
            .transpose()?;
        let image = match measured {
            Some(measured) => {
                let measured = with_parts_of(cx, measured, kspace, |name| name == part::MAPS)?;
                Revisit {
                    recon: self,
                    plan,
                    survey,
                    measured,
                    filling,
                }
                .images(cx, kspace)?
            }
            None => self.image(cx, &plan.imaging, kspace)?,
        };
        let image = run_stages(cx, &plan.finishing, image)?;
        match maps {
            Some(maps) => cx.with_part(image, part::MAPS, maps),
            None => Ok(image),
        }
    }

    /// Runs the `stages` from calibrated k-space, which is used up, to the image. Coefficients get the same finish.
    fn image(&self, cx: &mut Context, stages: &[Stage], kspace: DataHandle) -> Result<DataHandle> {
        let [solve @ Stage::SolveTerms(..), finish @ ..] = stages else {
            return run_stages(cx, stages, kspace);
        };
        let solved = solve.run(cx, kspace)?;
        let kept = self
            .keeps_coefficients
            .then(|| cx.duplicate(cx.part(solved, COEFFICIENTS)?))
            .transpose()?;
        let image = replace_part(cx, solved, COEFFICIENTS, None)?;
        let image = run_stages(cx, finish, image)?;
        let Some(kept) = kept else { return Ok(image) };
        // What is not linear is done to the echoes alone.
        let finish = Vec::from_iter(
            finish
                .iter()
                .filter(|stage| {
                    !matches!(stage, Stage::CompleteImages(_) | Stage::RemoveRinging(_))
                })
                .cloned(),
        );
        let coefficients = run_stages(cx, &finish, kept)?;
        cx.with_part(image, COEFFICIENTS, coefficients)
    }

    /// The k-space, which is used up, with the findings of its survey as parts.
    fn attach(&self, cx: &mut Context, kspace: DataHandle, survey: &Survey) -> Result<DataHandle> {
        step(cx, kspace, |cx, kspace| {
            survey.attach(cx, kspace, !self.skips_partial_fourier)
        })
    }
}

/// Runs the stages in a row on `data`, which is used up.
fn run_stages(cx: &mut Context, stages: &[Stage], data: DataHandle) -> Result<DataHandle> {
    stages
        .iter()
        .try_fold(data, |data, stage| stage.run(cx, data))
}

/// The k-space with its survey, less the last frames or slices if the scan was aborted in them.
fn survey_unaborted(
    cx: &mut Context,
    kspace: DataHandle,
    finds_noise: bool,
) -> Result<(DataHandle, Survey)> {
    let survey = Survey::of_held_finding_noise(cx, kspace, finds_noise)?;
    let Some((axis, kept)) = survey
        .coverage()
        .and_then(|coverage| coverage.unaborted_part())
    else {
        return Ok((kspace, survey));
    };
    log::warn!(
        "the scan was aborted before the centre of k-space in {axis} {kept} (counted from 0), so only the first \
         {kept} of {} along that axis are reconstructed",
        cx.shape(kspace)?.size(axis)
    );
    let kspace = step(cx, kspace, |cx, kspace| select(cx, kspace, axis, 0..kept))?;
    Ok((
        kspace,
        Survey::of_held_finding_noise(cx, kspace, finds_noise)?,
    ))
}

impl Process for Recon {
    type Plan = Ports;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [scan] = expect_inputs(inputs)?;
        self.check(scan)?;
        Ok(Outputs::DataDependent(1))
    }

    fn init(&self, _: &mut Context, ports: &Ports) -> Result<Ports> {
        Ok(ports.clone())
    }

    fn launch(&self, cx: &mut Context, ports: &mut Ports) -> Result<()> {
        let kspace = cx.duplicate(ports.input(0))?;
        let (image, _) = self.run(cx, kspace, Surveying::AsNeeded, &mut Legacy::default())?;
        cx.assign(ports.output(0), image)
    }
}
