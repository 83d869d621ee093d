//! The stages that a plan is made of.

use std::sync::Arc;

use clarmor::Chunked;
use clarmor::prelude::*;

use crate::processes::mri::calibrate::checked::Checker;
use crate::processes::mri::calibrate::misfit::IMAGE;
use crate::processes::mri::groups::{advance, replace_part, step};
use crate::processes::mri::methods::direct;
use crate::processes::mri::prepare::{binning, delays, partitions, units, weighting};
use crate::processes::mri::terms::{self, Terms};
use crate::processes::mri::{
    CompressCoils, CorrectShading, EarlyMaps, Espirit, Estimator, Grappa, Prepare, RemoveRinging,
    Sense, ToImageGrid, TrajectorySettings, Window, calibrate, finish, piece, shots,
};

/// One stage of a [`ReconPlan`](super::ReconPlan). It is a process that fits itself to the device's memory, and the
/// registry has it as a [step](Self::step).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Stage {
    /// Puts the trajectory in cycles per field of view, and settles the image's [size](clarmor::Meta::matrix).
    SettleTrajectory(TrajectorySettings),
    /// Estimates the gradient delays of a radial scan, and corrects its trajectory.
    CorrectDelays,
    /// Bins consecutive spokes into frames of this many.
    BinSpokes(usize),
    /// Gives a Cartesian multi-band scan a slice for each slice of its calibration, with this [shift](Terms::band_shift).
    /// With none, the shifts of a raw file's bands are measured.
    SpreadBands(Option<f64>),
    /// See [`Prepare`].
    Prepare,
    /// Mixes the coils into this many; see [`CompressCoils`].
    CompressCoils(usize),
    /// See [`Grappa`].
    Grappa,
    /// Adds coil maps, for any sampling. Early maps are taken if they are the same.
    EstimateMaps(Espirit, Option<EarlyMaps>),
    /// Adds coil maps by [nonlinear inversion](crate::processes::mri::ImageAndCoils), for any sampling.
    Nlinv,
    /// Adds coil maps that are estimated from coil images in which these terms have been undone.
    CorrectedMaps(Terms, Estimator),
    /// Makes the images of surveyed Cartesian k-space, by this solve or else by combining the coils. Where they leave
    /// signal unexplained, it estimates the maps again. The k-space gets the images as its part `image`.
    CheckMaps(Espirit, Option<Sense>),
    /// Takes the images that [`CheckMaps`](Self::CheckMaps) made.
    CheckedImage,
    /// The images that estimating maps and checking them would give, of one volume with whole readouts. It works in
    /// slabs along x, so that the maps never exist as a whole.
    ImageInSlabs(Espirit, Option<Sense>),
    /// Turns a stack of stars or spirals that has coil maps into 2-D k-space with the axis `plane`. All its partitions
    /// have the same spokes, this many of them if that is known.
    SeparatePlanes(Option<usize>),
    /// Turns the images of those planes into volumes.
    JoinPlanes,
    /// Multiplies the samples along a trajectory by the root of their density weights, and adds the levels from which
    /// default weights come.
    WeighSamples,
    /// See [`Sense`].
    Solve(Sense),
    /// The same with a basis, a field map or bands. It weighs the samples of a trajectory itself.
    SolveTerms(Terms, Sense),
    /// See [`CombineCoils`](crate::processes::mri::CombineCoils).
    CombineCoils,
    /// The root sum of squares of the coil images, on the image's grid, for any sampling.
    RootSumOfSquares,
    /// Completes [partial Fourier](crate::processes::mri::PartialFourier) in each coil.
    CompleteKspace {
        /// Whether some pictures stop short of the centre of k-space. They are passed on as they are.
        has_cut_pictures: bool,
    },
    /// Completes partial Fourier in unfolded images. The acquired part of k-space is this mask, or else their own.
    CompleteImages(Option<Arc<Data>>),
    /// See [`MergeAverages`](crate::processes::mri::MergeAverages).
    MergeAverages,
    /// See [`ToImageGrid`].
    ToImageGrid,
    /// See [`JoinMapSets`](crate::processes::mri::JoinMapSets).
    JoinMapSets,
    /// Makes an image, or its k-space, ask for a [finer grid](super::Recon::zero_fill), which later stages then give it.
    SetMatrix(Vec<usize>),
    /// See [`Window`].
    Window(Window),
    /// See [`RemoveRinging`].
    RemoveRinging(RemoveRinging),
    /// See [`CorrectShading`]. With the k-space of the surface coils and of the body coil, their images are its reference.
    CorrectShading(Option<Arc<[Data; 2]>>),
}

impl Stage {
    /// Its name in the registry, and so in `clarmor run` and in pipelines.
    pub fn step(&self) -> &'static str {
        match self {
            Self::SettleTrajectory(_) => "trajectory",
            Self::CorrectDelays => "correct-delays",
            Self::BinSpokes(_) => "bin-spokes",
            Self::SpreadBands(_) => "spread-bands",
            Self::Nlinv => "nlinv",
            Self::CorrectedMaps(..) => "corrected-maps",
            Self::SolveTerms(..) => "solve-terms",
            Self::Prepare => "prepare",
            Self::CompressCoils(_) => "compress-coils",
            Self::Grappa => "grappa",
            Self::EstimateMaps(..) => "espirit",
            Self::CheckMaps(..) => "check-maps",
            Self::CheckedImage => "checked-image",
            Self::ImageInSlabs(..) => "image-in-slabs",
            Self::SeparatePlanes(_) => "separate-planes",
            Self::JoinPlanes => "join-planes",
            Self::WeighSamples => "weigh-samples",
            Self::Solve(_) => "sense",
            Self::CombineCoils => "combine-coils",
            Self::RootSumOfSquares => "rss-image",
            Self::CompleteKspace { .. } => "partial-fourier",
            Self::CompleteImages(_) => "complete-images",
            Self::MergeAverages => "merge-averages",
            Self::ToImageGrid => "image-grid",
            Self::JoinMapSets => "join-map-sets",
            Self::SetMatrix(_) => "set-matrix",
            Self::Window(_) => "window",
            Self::RemoveRinging(_) => "remove-ringing",
            Self::CorrectShading(_) => "correct-shading",
        }
    }

    /// Does the work. It deletes `input` as early as it can, which a process's `launch` may not.
    pub(super) fn run(&self, cx: &mut Context, input: DataHandle) -> Result<DataHandle> {
        match self {
            Self::SettleTrajectory(settings) => {
                shots::check(cx.desc(input)?)?;
                let settled = step(cx, input, |cx, kspace| units::settle(cx, kspace, settings))?;
                step(cx, settled, weighting::check_given)
            }
            Self::CorrectDelays => step(cx, input, delays::correct),
            Self::BinSpokes(count) => {
                step(cx, input, |cx, kspace| binning::bin(cx, kspace, *count))
            }
            Self::SpreadBands(shift) => terms::spread_bands(cx, input, *shift),
            Self::Nlinv => calibrate::by_nlinv(cx, input),
            Self::CorrectedMaps(terms, estimator) => {
                let maps = terms::coil_maps(cx, terms, estimator, input)?;
                let calibrated = step(cx, input, |cx, kspace| {
                    cx.with_part(kspace, part::MAPS, maps)
                })?;
                cx.delete(maps).map(|()| calibrated)
            }
            Self::SolveTerms(terms, sense) => terms.solve(cx, sense, input),
            Self::Prepare => advance(cx, Prepare::default(), input),
            Self::CompressCoils(coils) => advance(cx, CompressCoils::to(*coils), input),
            Self::Grappa => advance(cx, Grappa::default(), input),
            Self::EstimateMaps(espirit, Some(early))
                if cx.desc(input)?.part(part::TRAJECTORY).is_none() =>
            {
                early.attach(cx, espirit, input)
            }
            Self::EstimateMaps(espirit, _) => calibrate::estimate_maps(cx, espirit, input),
            Self::CheckMaps(espirit, sense) => Checker {
                espirit,
                sense: sense.as_ref(),
            }
            .run(cx, input),
            Self::CheckedImage => step(cx, input, |cx, kspace| {
                cx.duplicate(cx.part(kspace, IMAGE)?)
            }),
            Self::ImageInSlabs(espirit, sense) => {
                let checker = Checker {
                    espirit,
                    sense: sense.as_ref(),
                };
                let checked = checker.run_in_slabs(cx, input)?;
                Self::CheckedImage.run(cx, checked)
            }
            Self::SeparatePlanes(_) => {
                cx.section("SeparatePlanes", |cx| partitions::separate(cx, input))
            }
            Self::JoinPlanes => cx.section("JoinPlanes", |cx| partitions::join(cx, input)),
            Self::WeighSamples => weighting::weigh_samples(cx, input),
            Self::Solve(sense) => sense.solve(cx, input),
            Self::CombineCoils => direct::combine(cx, input),
            Self::RootSumOfSquares => direct::root_sum_of_squares(cx, input),
            Self::CompleteKspace { has_cut_pictures } => {
                direct::complete(cx, input, *has_cut_pictures)
            }
            Self::CompleteImages(None) => direct::complete_images(cx, input),
            Self::CompleteImages(Some(mask)) => {
                let images = replace_part(cx, input, part::MASK, Some(mask.try_clone()?))?;
                direct::complete_images(cx, images)
            }
            Self::MergeAverages => finish::merge_averages(cx, input),
            Self::ToImageGrid => finish::to_image_grid(cx, input),
            Self::JoinMapSets => finish::join_map_sets(cx, input),
            Self::SetMatrix(sizes) => {
                let desc = cx.desc(input)?;
                let asking = ToImageGrid::asking_for(desc, shots::grid(desc)?, sizes)?;
                step(cx, input, |cx, data| {
                    cx.with_meta(data, asking.meta().clone())
                })
            }
            Self::Window(window) => advance(cx, Chunked::new(window.clone()), input),
            Self::RemoveRinging(removal) => advance(cx, Chunked::new(removal.clone()), input),
            Self::CorrectShading(None) => advance(cx, CorrectShading::default(), input),
            Self::CorrectShading(Some(scans)) => {
                let mut image = |scan: &Data| {
                    let kspace = cx.add(scan.try_clone()?);
                    let image =
                        super::run_stages(cx, &[Self::Prepare, Self::RootSumOfSquares], kspace)?;
                    cx.take(image)
                };
                let correction = CorrectShading::reference(image(&scans[0])?, image(&scans[1])?);
                advance(cx, correction, input)
            }
        }
    }
}

impl Process for Stage {
    type Plan = Ports;

    fn name(&self) -> String {
        self.step().to_owned()
    }

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let [input] = expect_inputs(inputs)?;
        input.require::<Complex32>()?;
        let has_trajectory = input.part(part::TRAJECTORY).is_some();
        match self {
            Self::SettleTrajectory(_)
            | Self::CorrectDelays
            | Self::BinSpokes(_)
            | Self::SeparatePlanes(_)
            | Self::WeighSamples => {
                shots::check(input)?;
            }
            Self::EstimateMaps(..) | Self::RootSumOfSquares if has_trajectory => {
                shots::check(input)?
            }
            Self::EstimateMaps(espirit, _)
            | Self::CheckMaps(espirit, _)
            | Self::ImageInSlabs(espirit, _) => drop(espirit.describe(inputs)?),
            Self::SolveTerms(terms, _) | Self::CorrectedMaps(terms, _)
                if let Some(conflict) = terms.conflict(input) =>
            {
                return Err(Error::parameter(conflict));
            }
            _ => {}
        }
        Ok(Outputs::DataDependent(1))
    }

    fn init(&self, _: &mut Context, ports: &Ports) -> Result<Ports> {
        Ok(ports.clone())
    }

    fn launch(&self, cx: &mut Context, ports: &mut Ports) -> Result<()> {
        let input = cx.duplicate(ports.input(0))?;
        let is_brief = piece::is_brief(cx.desc(input)?);
        let output = cx.expecting_brief(is_brief, |cx| self.run(cx, input))?;
        cx.assign(ports.output(0), output)
    }
}
