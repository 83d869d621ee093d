//! From the settings and a survey to the stages that will run. Nothing here touches a device or the log.

use std::array::from_fn;
use std::sync::Arc;

use clarmor::prelude::*;

use super::{Method, Recon, Stage, auto};
use crate::processes::mri::calibrate::slabs;
use crate::processes::mri::groups::foreseen;
use crate::processes::mri::prepare::{units, weighting};
use crate::processes::mri::{
    Calibrator, Coverage, Espirit, Estimator, Prepare, Regulariser, RemoveRinging, Sampling, Sense,
    Survey, ToImageGrid, Window, piece, shots, terms,
};
use crate::processes::solve::Solver;

/// What a reconstruction will do, and why.
///
/// ```
/// use clarmor::processes::mri::{Phantom, Recon, Stage, Survey};
///
/// let scan = Phantom::new([64, 64, 1]).acceleration([2, 1]).kspace()?;
/// let plan = Recon::default().plan(scan.desc(), &Survey::of(&scan)?)?;
/// assert_eq!(plan.reasons()[1], "auto chose SENSE with l2, as the sampling is regular");
/// assert!(plan.stages().map(Stage::step).any(|step| step == "espirit"));
/// # Ok::<(), clarmor::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ReconPlan {
    /// The surveyed k-space on which the first stage runs.
    pub(super) kspace: Desc,
    reasons: Vec<String>,
    warnings: Vec<String>,
    sense: Option<Sense>,
    /// Whether its work is [brief](Context::expecting_brief).
    pub(super) is_brief: bool,
    /// From k-space to k-space.
    pub(super) preparation: Vec<Stage>,
    /// From there to k-space with its final coil maps.
    pub(super) calibration: Vec<Stage>,
    /// From there to the image.
    pub(super) imaging: Vec<Stage>,
    /// From there to the finished image, by work that needs all pieces of the scan at once.
    pub(super) finishing: Vec<Stage>,
}

impl ReconPlan {
    /// What was found and chosen, as lines for a log.
    pub fn reasons(&self) -> &[String] {
        &self.reasons
    }

    /// Why the image may not be true.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The solve with its regularisers, if there is one.
    pub fn sense(&self) -> Option<&Sense> {
        self.sense.as_ref()
    }

    /// All stages, in the order in which they run on [surveyed](crate::processes::mri::Surveyed) k-space.
    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.preparation
            .iter()
            .chain(&self.calibration)
            .chain(&self.imaging)
            .chain(&self.finishing)
    }
}

impl Recon {
    /// The stages that settle where the samples of a trajectory lie. They run before its survey.
    pub fn trajectory_stages(&self) -> Vec<Stage> {
        let mut stages = vec![Stage::SettleTrajectory(self.trajectory.clone())];
        if self.corrects_delays {
            stages.push(Stage::CorrectDelays);
        }
        stages.extend(self.spokes_per_frame.map(Stage::BinSpokes));
        stages
    }

    /// Decides all that is not set, for k-space of this description with this survey.
    ///
    /// # Errors
    /// The settings exclude each other, or the scan misses the centre of k-space.
    pub fn plan(&self, kspace: &Desc, survey: &Survey) -> Result<ReconPlan> {
        self.check(kspace)?;
        let mut plan = ReconPlan {
            kspace: survey.describe(kspace),
            reasons: vec![summary(kspace, survey)],
            warnings: Vec::new(),
            sense: None,
            is_brief: piece::is_brief(kspace),
            preparation: self.preparation(kspace),
            calibration: Vec::new(),
            imaging: Vec::new(),
            finishing: if kspace.meta().piece.is_none() {
                self.finishing()
            } else {
                Vec::new()
            },
        };
        if let Some(coverage) = survey.coverage() {
            coverage.require_centre()?;
            plan.warn_of_broken_pictures(coverage);
        }
        if self.method == Method::Rss {
            if self.keeps_g_factor && !(survey.coverage().is_some() && survey.is_fully_sampled()) {
                return Err(Error::parameter(
                    "the method rss unfolds nothing, so a g-factor has no meaning for it; --save-snr shows the noise",
                ));
            }
            plan.root_sum_of_squares(survey);
            return self.plan_filters(plan, survey);
        }
        plan.sense = self.choose_solve(kspace, survey, &mut plan.reasons);
        if let Some(sense) = &mut plan.sense {
            // Given maps are taken as they are. A volume under l2 takes too few iterations to repay the search.
            let is_given = kspace.part(part::MAPS).is_some() && kspace.meta().piece.is_none();
            let is_quick = !kspace.shape().space().contains(&1)
                && sense.regularisers.iter().all(Regulariser::is_l2);
            let acceleration = survey.coverage().map(Coverage::acceleration);
            sense.seeks_fewer_coils =
                acceleration.filter(|_| !(plan.is_brief || is_given || is_quick));
        }
        self.plan_calibration(&mut plan, survey);
        self.plan_imaging(&mut plan, survey)?;
        self.plan_slabs(&mut plan);
        if let Some(coverage) = survey.coverage() {
            let coils = kspace
                .shape()
                .size(Axis::Coil)
                .min(self.coils.unwrap_or(usize::MAX));
            let bands = terms::band_count(kspace);
            // A basis lets the echoes help each other.
            if !self.terms.has_basis(kspace) {
                plan.warn_of_too_few_coils(coils, bands, coverage);
            }
        }
        self.plan_filters(plan, survey)
    }

    /// The stages that need all pieces of a scan at once.
    pub(super) fn finishing(&self) -> Vec<Stage> {
        Vec::from_iter(
            self.corrects_shading
                .then(|| Stage::CorrectShading(self.shading_scans.clone())),
        )
    }

    /// Adds zero-filling, a window and the removal of ringing, which go by the extent of k-space that was measured.
    fn plan_filters(&self, mut plan: ReconPlan, survey: &Survey) -> Result<ReconPlan> {
        if self.zero_fill.is_empty() && self.window.is_none() && !self.removes_ringing {
            return Ok(plan);
        }
        let raw = shots::grid(&plan.kspace)?;
        let extent = survey
            .coverage()
            .map_or(raw, |coverage| coverage.extent(raw));
        let sparse: [f64; 3] = from_fn(|axis| raw[axis] as f64 / extent[axis] as f64);

        let mut prepared = foreseen(&Prepare::default(), &plan.kspace)?;
        let encoded = shots::grid(&prepared)?;
        let stages = &mut plan.imaging;
        let regridding = stages
            .iter()
            .position(|stage| matches!(stage, Stage::ToImageGrid));
        if !self.zero_fill.is_empty() {
            prepared = ToImageGrid::asking_for(&prepared, encoded, &self.zero_fill)?;
            stages.insert(
                regridding.unwrap_or(0),
                Stage::SetMatrix(self.zero_fill.clone()),
            );
        }
        let [_, filled, _] =
            ToImageGrid::sizes(&prepared.with_shape(Shape::default().with_space(encoded)));
        let finally = from_fn(|axis| sparse[axis] * filled[axis] as f64 / encoded[axis] as f64);
        // A window comes before the crop where it can, so that it does not carry one edge of the image over to the other.
        match (self.window.map(Window::new), regridding) {
            (Some(window), Some(place)) => {
                stages.insert(place, Stage::Window(window.zero_filled_by(sparse)))
            }
            (Some(window), None) => stages.push(Stage::Window(window.zero_filled_by(finally))),
            (None, _) => {}
        }
        if self.removes_ringing {
            stages.push(Stage::RemoveRinging(RemoveRinging::zero_filled_by(finally)));
        }
        Ok(plan)
    }

    fn preparation(&self, kspace: &Desc) -> Vec<Stage> {
        let mut stages = Vec::new();
        // A trajectory has no oversampling to remove.
        if kspace.part(part::TRAJECTORY).is_none() || kspace.part(part::NOISE).is_some() {
            stages.push(Stage::Prepare);
        }
        if let Some(coils) = self
            .coils
            .filter(|&coils| coils < kspace.shape().size(Axis::Coil))
        {
            stages.push(Stage::CompressCoils(coils));
        }
        if self.method == Method::Grappa {
            stages.push(Stage::Grappa);
        }
        stages
    }

    /// The solve, unless combining the coils is enough.
    fn choose_solve(
        &self,
        kspace: &Desc,
        survey: &Survey,
        reasons: &mut Vec<String>,
    ) -> Option<Sense> {
        let is_full_grid = survey.coverage().is_some()
            && survey.is_fully_sampled()
            && !self.terms.apply_to(kspace);
        match self.method {
            Method::Rss | Method::Grappa => None,
            Method::Sense => Some(self.sense.clone()),
            Method::Auto if is_full_grid && !self.asks_for_a_solve() => {
                reasons.push("auto chose coil combination".into());
                None
            }
            // Conjugate gradients take no regulariser but the default one.
            Method::Auto
                if !self.sense.regularisers.is_empty() || self.sense.solver == Solver::Cg =>
            {
                reasons.push("auto chose SENSE".into());
                Some(self.sense.clone())
            }
            Method::Auto => {
                let (regulariser, reason) = match self.terms.has_basis(kspace) {
                    true => auto::with_basis(kspace, survey),
                    false => auto::regulariser(kspace, survey),
                };
                reasons.push(format!(
                    "auto chose SENSE with {}, as {reason}",
                    regulariser.name()
                ));
                Some(self.sense.clone().regularise(regulariser))
            }
        }
    }

    fn plan_calibration(&self, plan: &mut ReconPlan, survey: &Survey) {
        if plan.kspace.part(part::MAPS).is_some() {
            return;
        }
        // Cropped maps tell a solve where the object is not. With nothing to unfold they could only cut it.
        let is_cartesian = survey.coverage().is_some();
        let has_terms = self.terms.apply_to(&plan.kspace);
        let unfolds = plan.sense.is_some()
            && (!survey.is_fully_sampled() || self.terms.has_bands(&plan.kspace));
        let espirit = Espirit {
            keeps_air: is_cartesian && !unfolds,
            ..self.espirit.clone()
        };
        let has_coils = plan.kspace.shape().size(Axis::Coil) > 1 && self.coils != Some(1);
        let has_calibration = plan.kspace.part(part::CALIBRATION).is_some();
        let is_open = self.calibrator == Calibrator::Auto
            && self.espirit == Espirit::default()
            && !has_calibration;
        let is_forced = self.calibrator == Calibrator::Nlinv;
        let by_nlinv = has_coils
            && (is_forced || is_open && survey.coverage().is_some_and(auto::suits_only_nlinv));
        if by_nlinv && !is_forced {
            plan.reasons.push(
                "auto chose NLINV for the coil maps, as the fully sampled centre is small".into(),
            );
        }
        // Undersampled lines fold voxels of different fields together, so their coil images cannot be corrected.
        let has_field = plan.kspace.part(terms::FIELD_MAP).is_some();
        let corrects = if is_cartesian {
            !has_calibration
                && (has_field && survey.is_fully_sampled() || self.terms.has_basis(&plan.kspace))
        } else {
            has_terms
        };
        if corrects && has_coils {
            let estimator = if by_nlinv {
                Estimator::Nlinv
            } else {
                Estimator::Espirit(espirit)
            };
            return plan
                .calibration
                .push(Stage::CorrectedMaps(self.terms.clone(), estimator));
        } else if by_nlinv {
            return plan.calibration.push(Stage::Nlinv);
        }
        plan.calibration.push(Stage::EstimateMaps(
            espirit.clone(),
            self.early_maps.clone(),
        ));

        // The check predicts the data by the Cartesian encoding.
        if is_cartesian && has_coils && !has_terms && self.sense.encoding.is_none() {
            plan.calibration
                .push(Stage::CheckMaps(espirit, plan.sense.clone()));
        }
    }

    fn plan_imaging(&self, plan: &mut ReconPlan, survey: &Survey) -> Result<()> {
        let partial = survey
            .coverage()
            .filter(|coverage| self.completes(coverage));
        if let Some(coverage) = partial {
            let axes = Vec::from_iter(coverage.partial_fourier_axes().iter().map(Axis::to_string));
            plan.reasons.push(format!(
                "partial Fourier along {} is completed by POCS",
                axes.join(" and ")
            ));
        }
        let is_checked = matches!(plan.calibration.last(), Some(Stage::CheckMaps(..)));
        let stages = &mut plan.imaging;
        match (&plan.sense, partial) {
            // With no gaps, each coil is completed by itself, and its measured samples stay as they are.
            (None, Some(coverage)) => {
                let has_cut_pictures = coverage.cut_pictures(&plan.kspace).is_some();
                stages.extend([
                    Stage::CompleteKspace { has_cut_pictures },
                    Stage::CombineCoils,
                ]);
            }
            _ if is_checked => stages.push(Stage::CheckedImage),
            (None, None) => stages.push(Stage::CombineCoils),
            (Some(sense), _) if self.terms.apply_to(&plan.kspace) => {
                stages.push(Stage::SolveTerms(self.terms.clone(), sense.clone()))
            }
            (Some(sense), _) => {
                let is_plain = sense.is_plain() && !weighting::has_weights(&plan.kspace);
                let is_usual =
                    !is_plain && sense.encoding.is_none() && !weighting::has_weights(&plan.kspace);
                let spokes = survey
                    .spokes_of_planes()
                    .filter(|_| is_usual && !sense.couples_space(&plan.kspace));
                if spokes.is_some() {
                    plan.reasons
                        .push("the stack is solved plane by plane".into());
                    stages.push(Stage::SeparatePlanes(spokes));
                }
                if survey.coverage().is_none() && !is_plain {
                    plan.reasons
                        .push("samples are weighted by their density".into());
                    stages.push(Stage::WeighSamples);
                }
                stages.push(Stage::Solve(sense.clone()));
                stages.extend(spokes.map(|_| Stage::JoinPlanes));
            }
        }
        if let (Some(_), Some(coverage)) = (&plan.sense, partial) {
            stages.push(Stage::CompleteImages(Some(Arc::new(
                coverage.unfolded_mask()?,
            ))));
        }
        stages.extend([Stage::MergeAverages, Stage::ToImageGrid, Stage::JoinMapSets]);
        Ok(())
    }

    /// A volume that is larger than a piece is cut into slabs, unless something needs its maps as a whole.
    fn plan_slabs(&self, plan: &mut ReconPlan) {
        let is_large = (piece::prepared_points(&plan.kspace) * size_of::<Complex32>()) as u64
            > self.piece_bytes();
        if let [
            Stage::EstimateMaps(_, None),
            Stage::CheckMaps(espirit, sense),
        ] = &plan.calibration[..]
            && let Some(first @ Stage::CheckedImage) = plan.imaging.first_mut()
            && is_large
            && !self.keeps_maps
            && !self.revisits_kspace()
            && !self.shares_calibration
            && slabs::suit(&plan.kspace, sense.as_ref())
        {
            *first = Stage::ImageInSlabs(espirit.clone(), sense.clone());
            plan.calibration.clear();
        }
    }

    /// Whether partial Fourier is completed. The outermost samples of an irregular pattern say nothing about it.
    fn completes(&self, coverage: &Coverage) -> bool {
        self.method != Method::Sense
            && !self.skips_partial_fourier
            && coverage.sampling() != Sampling::Irregular
            && !coverage.partial_fourier_axes().is_empty()
    }
}

impl ReconPlan {
    /// The stages that give an image once more, from calibrated k-space and with this solve in place of the plan's.
    pub(super) fn imaging_again(&self, sense: Option<&Sense>) -> Vec<Stage> {
        let again = |stage: &Stage| match (stage, sense.cloned()) {
            (Stage::CheckedImage | Stage::Solve(_), Some(sense)) => Stage::Solve(sense),
            (Stage::SolveTerms(terms, _), Some(sense)) => Stage::SolveTerms(terms.clone(), sense),
            (Stage::CheckedImage, None) => Stage::CombineCoils,
            _ => stage.clone(),
        };
        self.imaging.iter().map(again).collect()
    }

    fn root_sum_of_squares(&mut self, survey: &Survey) {
        let gridded = if survey.coverage().is_some() {
            ""
        } else {
            "gridded and "
        };
        self.reasons.push(format!(
            "the coils are {gridded}combined by root sum of squares, which has no phase"
        ));
        if survey.coverage().is_some() && !survey.is_fully_sampled() {
            let warning = "the root sum of squares of undersampled k-space is aliased; the method sense unfolds it";
            self.warnings.push(warning.into());
        }
        self.imaging.push(Stage::RootSumOfSquares);
    }

    fn warn_of_broken_pictures(&mut self, coverage: &Coverage) {
        if let Some(names) = coverage.cut_pictures(&self.kspace) {
            self.warnings.push(format!(
                "the sampling of {names} (counted from 0) does not cross the centre of k-space, so expect no true image there"
            ));
        }
        if let Some(names) = coverage.empty_pictures(&self.kspace) {
            self.warnings
                .push(format!("k-space is all zeros in {names} (counted from 0)"));
        }
    }

    /// With more folds than coils there are fewer equations than unknowns. Only other frames can make up for that, or
    /// sparsity where the gaps are irregular.
    fn warn_of_too_few_coils(&mut self, coils: usize, bands: usize, coverage: &Coverage) {
        let mut terms = self.sense.iter().flat_map(|sense| &sense.regularisers);
        let has_help = terms.any(|term| {
            term.couples_images(self.kspace.shape())
                || coverage.sampling() == Sampling::Irregular && !term.is_l2()
        });
        if has_help || coverage.sampling() == Sampling::Full && bands == 1 {
            return;
        }
        let acceleration = coverage.acceleration() * bands as f64;
        if coils == 1 {
            self.warnings
                .push("one coil cannot unfold undersampled k-space, so expect aliasing".into());
        } else if acceleration > coils as f64 {
            self.warnings.push(format!(
                "{coils} coils cannot unfold {acceleration:.0}-fold undersampling, so expect aliasing"
            ));
        }
    }
}

/// The log's first line.
fn summary(kspace: &Desc, survey: &Survey) -> String {
    let shape = kspace.shape().squeezed();
    match kspace.meta().matrix {
        Some(matrix) => {
            let sizes = Vec::from_iter(matrix.into_iter().filter(|&size| size > 1));
            format!(
                "k-space is {shape}, for an image of {}, {survey}",
                units::dimensions(&sizes)
            )
        }
        None => format!("k-space is {shape}, {survey}"),
    }
}
