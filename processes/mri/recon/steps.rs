//! The reconstruction and its stages as steps in the registry.

use clarmor::Chunked;
use clarmor::prelude::*;
use clarmor::registry::{Registry, Settings, Signature};

use super::{Purpose, Recon, ReconOption, ReconOptions, Stage};
use crate::processes::array::Convert;
use crate::processes::imaging::per_axis;
use crate::processes::mri::{
    CombineCoils, CompressCoils, CorrectShading, Espirit, Estimator, Grappa, JoinMapSets,
    MergeAverages, PartialFourier, Prepare, Regulariser, RemoveRinging, Sense, Surveyed,
    ToImageGrid, UnwhitenedMaps, Window, WindowShape,
};

pub(crate) fn register(registry: Registry) -> Registry {
    let groups = [
        with_options,
        on_kspace,
        on_trajectories,
        with_terms,
        on_images,
        finishing,
    ];
    groups
        .into_iter()
        .fold(registry, |registry, group: fn(Registry) -> Registry| {
            group(registry)
        })
}

/// The steps whose parameters come from the option table.
fn with_options(registry: Registry) -> Registry {
    let is_of_recon = |option: &ReconOption| {
        matches!(
            option.purpose(),
            Purpose::Solve
                | Purpose::Terms
                | Purpose::Trajectory
                | Purpose::Recipe
                | Purpose::Output
        )
    };
    let is_of_solve = |option: &ReconOption| option.purpose() == Purpose::Solve;
    let is_of_trajectory = |option: &ReconOption| option.purpose() == Purpose::Trajectory;

    let recon = Signature::new(
        "recon",
        "The whole reconstruction, from raw k-space to the image",
    );
    let sense = Signature::new(
        "sense",
        "Solves for the image of k-space that has coil maps and a mask or a trajectory",
    );
    let trajectory = Signature::new(
        "trajectory",
        "Puts a trajectory in cycles per field of view, and settles the size of the image",
    );
    let check = Signature::new(
        "check-maps",
        "Makes the images of surveyed k-space as its part `image`, and estimates the maps again where they leave signal unexplained",
    );
    let slabs = Signature::new(
        "image-in-slabs",
        "What espirit, check-maps and checked-image give for a surveyed volume, slab by slab in little memory",
    );
    let checking = |signature, stage: fn(Espirit, Option<Sense>) -> Stage| {
        let signature = declare(signature, is_of_solve).choice(
            "method",
            ["sense", "combine"],
            "How the images are made",
        );
        signature.creates(move |settings| {
            let sense = (settings.text("method")? == "sense")
                .then_some(recipe(settings, is_of_solve)?.sense);
            Ok(stage(
                Espirit {
                    keeps_air: sense.is_none(),
                    ..Espirit::default()
                },
                sense,
            ))
        })
    };
    registry
        .with(
            with_file_flags(declare(recon, is_of_recon)).creates(move |settings| {
                refuse_file_flags(settings)?;
                recipe(settings, is_of_recon)
            }),
        )
        .with(
            declare(sense, is_of_solve).creates(move |settings| {
                Ok(Chunked::concurrent(recipe(settings, is_of_solve)?.sense))
            }),
        )
        .with(
            declare(trajectory, is_of_trajectory).creates(move |settings| {
                Ok(Stage::SettleTrajectory(
                    recipe(settings, is_of_trajectory)?.trajectory,
                ))
            }),
        )
        .with(checking(check, Stage::CheckMaps))
        .with(checking(slabs, Stage::ImageInSlabs))
}

fn file_flags() -> impl Iterator<Item = &'static ReconOption> {
    ReconOptions::all()
        .iter()
        .filter(|option| option.concerns_files())
}

/// The signature with the flags that concern files. [`Steps`](clarmor::Steps) take them out before the process is made.
fn with_file_flags(signature: Signature) -> Signature {
    file_flags().fold(signature, |signature, option| {
        signature.optional::<String>(option.name(), option.help())
    })
}

fn refuse_file_flags(settings: &Settings) -> Result<()> {
    for name in file_flags().map(ReconOption::name) {
        if settings.optional::<String>(name)?.is_some() {
            return Err(Error::parameter(format!(
                "`{name}` concerns a file, which only `clarmor run` and batches read and write; here, give it where the data is loaded or saved"
            )));
        }
    }
    Ok(())
}

/// The steps of a basis, a field map and bands.
fn with_terms(registry: Registry) -> Registry {
    let is_of_terms = |option: &ReconOption| option.purpose() == Purpose::Terms;
    let is_of_solve =
        |option: &ReconOption| matches!(option.purpose(), Purpose::Terms | Purpose::Solve);
    let spread = Signature::new(
        "spread-bands",
        "Gives Cartesian multi-band k-space a slice for each slice of its calibration",
    )
    .optional::<f64>(
        "band-shift",
        "The share of the field of view by which each band is moved against the last; measured for a raw file",
    );
    let nlinv = Signature::new(
        "nlinv",
        "Adds coil maps to k-space, estimated along with the image by nonlinear inversion",
    );
    let maps = Signature::new(
        "corrected-maps",
        "Adds coil maps to surveyed k-space, from coil images in which its basis, field map or bands are undone",
    );
    let solve = Signature::new(
        "solve-terms",
        "Solves for the image of surveyed k-space with coil maps, and with a `basis`, a `field-map` or bands",
    );
    registry
        .with(spread.creates(|settings| Ok(Stage::SpreadBands(settings.optional("band-shift")?))))
        .with(nlinv.creates(|_| Ok(Stage::Nlinv)))
        .with(declare(maps, is_of_terms).creates(move |settings| {
            Ok(Stage::CorrectedMaps(
                recipe(settings, is_of_terms)?.terms,
                Estimator::Espirit(Espirit::default()),
            ))
        }))
        .with(declare(solve, is_of_solve).creates(move |settings| {
            let Recon { terms, sense, .. } = recipe(settings, is_of_solve)?;
            Ok(Stage::SolveTerms(terms, sense))
        }))
}

/// The signature with a parameter for each option that it `takes`.
fn declare(signature: Signature, takes: fn(&ReconOption) -> bool) -> Signature {
    let options = ReconOptions::all().iter().filter(|option| takes(option));
    options.fold(signature, |signature, option| option.declare(signature))
}

/// The reconstruction with the values of those parameters.
fn recipe(settings: &Settings, takes: fn(&ReconOption) -> bool) -> Result<Recon> {
    let mut options = ReconOptions::all().iter().filter(|option| takes(option));
    let recon = options.try_fold(Recon::default(), |recon, option| {
        option.apply_setting(recon, settings)
    })?;
    // A part of the reconstruction would solve with one of the weights, and drop the others.
    if !takes(ReconOptions::find("method")?) {
        recon.sweeps.iter().try_for_each(Regulariser::check)?;
    }
    Ok(recon)
}

fn on_kspace(registry: Registry) -> Registry {
    let survey = Signature::new(
        "survey",
        "Checks raw k-space, and adds its mask and its signal and noise levels",
    );
    let prepare = Signature::new(
        "prepare",
        "Removes readout oversampling and whitens the noise of raw k-space",
    );
    let unwhitened = Signature::new(
        "unwhitened-maps",
        "The coil maps of prepared k-space, in the file's own coils",
    );
    let defaults = Espirit::default();
    let espirit = Signature::new(
        "espirit",
        "Adds coil maps to k-space, estimated from its fully sampled centre",
    )
    .optional::<usize>("sets", "The number of map sets; otherwise two where the object folds over, else one")
    .parameter("lines", defaults.lines, "The most calibration lines to use along each axis")
    .parameter(
        "threshold",
        defaults.threshold,
        "The smallest singular value to keep, as a share of the largest; those of noise are never kept",
    )
    .optional::<f32>(
        "crop",
        "Maps are zero below this eigenvalue; otherwise 0.95, or less for a noisy scan or under 12 lines",
    )
    .creates(|settings| {
        let espirit = Espirit {
            sets: settings.optional("sets")?,
            lines: settings.get("lines")?,
            threshold: settings.get("threshold")?,
            crop: settings.optional("crop")?,
            ..Espirit::default()
        };
        Ok(Stage::EstimateMaps(espirit, None))
    });
    let grappa = Signature::new("grappa", "Fills the gaps of regularly undersampled k-space")
        .parameter(
            "regularisation",
            Grappa::default().regularisation,
            "A factor on the regularisation, which follows the noise",
        )
        .creates(|settings| Ok(Grappa::default().regularisation(settings.get("regularisation")?)));
    let partial = Signature::new(
        "partial-fourier",
        "Fills the missing side of k-space, and keeps the phase",
    )
    .parameter(
        "iterations",
        PartialFourier::default().iterations,
        "The number of iterations",
    )
    .creates(|settings| Ok(PartialFourier::default().iterations(settings.get("iterations")?)));
    let compress = Signature::new(
        "compress-coils",
        "Mixes the coils into fewer that keep most of the signal",
    )
    .optional::<usize>("coils", "The number of coils to keep")
    .optional::<f32>(
        "energy",
        "The share of the signal's energy to keep instead; 0.99 if neither is given",
    )
    .creates(
        |settings| match (settings.optional("coils")?, settings.optional("energy")?) {
            (Some(_), Some(_)) => Err(Error::parameter(
                "`coils` and `energy` exclude each other; give one",
            )),
            (Some(coils), None) => Ok(CompressCoils::to(coils)),
            (None, energy) => {
                Ok(energy.map_or_else(CompressCoils::default, CompressCoils::keeping))
            }
        },
    );
    let combine = Signature::new(
        "combine-coils",
        "The image of fully sampled k-space that has coil maps",
    );
    let rss = Signature::new(
        "rss-image",
        "The root sum of squares of the coil images, with or without a trajectory",
    );
    let checked = Signature::new("checked-image", "The images that `check-maps` made");
    registry
        .with(survey.creates(|_| Ok(Surveyed::default())))
        .with(prepare.creates(|_| Ok(Prepare::default())))
        .with(unwhitened.creates(|_| Ok(UnwhitenedMaps::default())))
        .with(espirit)
        .with(grappa)
        .with(partial)
        .with(compress)
        .with(combine.creates(|_| Ok(Chunked::concurrent(CombineCoils::default()))))
        .with(rss.creates(|_| Ok(Stage::RootSumOfSquares)))
        .with(checked.creates(|_| Ok(Stage::CheckedImage)))
}

fn on_trajectories(registry: Registry) -> Registry {
    let delays = Signature::new(
        "correct-delays",
        "Estimates and corrects the gradient delays of a radial scan",
    );
    let bin = Signature::new(
        "bin-spokes",
        "Bins the consecutive spokes of a continuous scan into frames",
    )
    .required::<usize>("spokes", "The number of spokes in a frame");
    let weigh = Signature::new(
        "weigh-samples",
        "Weighs surveyed samples that have coil maps by their density, and adds their signal and noise levels",
    );
    let separate = Signature::new(
        "separate-planes",
        "Turns a stack of stars or spirals with its maps into 2-D k-space for each plane",
    );
    let join = Signature::new("join-planes", "Turns the images of planes into volumes");
    registry
        .with(separate.creates(|_| Ok(Stage::SeparatePlanes(None))))
        .with(join.creates(|_| Ok(Stage::JoinPlanes)))
        .with(delays.creates(|_| Ok(Stage::CorrectDelays)))
        .with(bin.creates(|settings| Ok(Stage::BinSpokes(settings.get("spokes")?))))
        .with(weigh.creates(|_| Ok(Stage::WeighSamples)))
}

fn on_images(registry: Registry) -> Registry {
    let complete = Signature::new(
        "complete-images",
        "Completes partial Fourier in unfolded images, whose part `mask` shows what k-space was acquired",
    );
    let merge = Signature::new(
        "merge-averages",
        "The mean of complex images along `average`, aligned in phase",
    );
    let grid = Signature::new(
        "image-grid",
        "Interpolates and crops an image to the grid that the scanner meant",
    );
    let join = Signature::new(
        "join-map-sets",
        "One image from those of several map sets: their root sum of squares, with the phase of the strongest",
    );
    registry
        .with(complete.creates(|_| Ok(Stage::CompleteImages(None))))
        .with(merge.creates(|_| Ok(MergeAverages::default())))
        .with(grid.creates(|_| Ok(ToImageGrid::default())))
        .with(join.creates(|_| Ok(JoinMapSets::default())))
}

/// The steps that make any image ready to be read.
fn finishing(registry: Registry) -> Registry {
    let filter = |name, help| {
        let factors =
            "By how much the image has been zero-filled: one factor for all axes, or x,y,z";
        Signature::new(name, help).parameter("zero-filled", vec![1.0], factors)
    };
    let factors = |settings: &Settings| per_axis(settings, "zero-filled", Some(1.0));
    let sized = |name, help| {
        Signature::new(name, help)
            .required::<Vec<usize>>("size", "The sizes from x on, or that of the longer side")
    };
    let window = filter("window", "Multiplies an image's k-space by a window")
        .choice("shape", WindowShape::NAMES, "The window")
        .creates(move |settings| {
            Ok(Chunked::new(
                Window::new(settings.text("shape")?.parse()?).zero_filled_by(factors(settings)?),
            ))
        });
    let ringing = filter(
        "remove-ringing",
        "Removes the ringing beside sharp edges by sub-voxel shifts",
    )
    .creates(move |settings| {
        Ok(Chunked::new(RemoveRinging::zero_filled_by(factors(
            settings,
        )?)))
    });
    let shading = Signature::new(
        "correct-shading",
        "Divides an image by a smooth estimate of its shading",
    )
    .creates(|_| Ok(CorrectShading::default()));
    let matrix = sized(
        "set-matrix",
        "Says to which matrix `image-grid` and `rss-image` are to zero-fill",
    )
    .creates(|settings| Ok(Stage::SetMatrix(settings.get("size")?)));
    let zero_fill = sized(
        "zero-fill",
        "Interpolates an image to a larger matrix by zero-filling; the result is complex",
    )
    .creates(|settings| {
        Ok(Convert::to(ElementType::Complex64)
            .then(Stage::SetMatrix(settings.get("size")?))
            .then(Stage::ToImageGrid))
    });
    [window, ringing, shading, matrix, zero_fill]
        .into_iter()
        .fold(registry, Registry::with)
}
