//! Every option of a reconstruction, defined once for the command line, batches, Python and the server.

use std::num::NonZeroUsize;

use clarmor::io::LoadOptions;
use clarmor::part;

use super::option::Effect::{Input, Output, Reading, ReadingFile, Recipe, Regulariser, Writing};
use super::option::Purpose::{Layout, Solve, Terms, Trajectory};
use super::option::{ReconOption, list, parsed};
use crate::processes::mri::{G_FACTOR, Recon, SNR, ScanFiles, terms};

const TERMS: &str = "Subspaces, off-resonance and multi-band";
const FINISH: &str = "Finishing the image";
const NON_CARTESIAN: &str = "Non-Cartesian scans";

/// In the order of the help.
pub(super) const OPTIONS: &[ReconOption] = &[
    ReconOption::valued(
        "part",
        "magnitude|phase|complex",
        "What a NIfTI or DICOM output holds and a picture shows",
        Writing(|options, text| Ok(options.part(parsed(text)?))),
    )
    .defaulting_to("magnitude"),
    ReconOption::flag(
        "anonymize",
        "Leaves the patient and the study out of a DICOM or MRD output, and all names out of a report",
        Writing(|options, text| Ok(options.anonymize(parsed(&text.to_lowercase())?))),
    ),
    ReconOption::valued(
        "series-description",
        "TEXT",
        "Names a DICOM series",
        Writing(|options, text| Ok(options.series_description(text))),
    ),
    ReconOption::valued(
        "series-number",
        "N",
        "Numbers a DICOM series",
        Writing(|options, text| Ok(options.series_number(parsed(text)?))),
    ),
    ReconOption::flag(
        "plain-picture",
        "Gives a picture one pixel for each voxel, with no letters, colours or scale",
        Writing(|options, text| Ok(options.plain_picture(parsed(&text.to_lowercase())?))),
    ),
    ReconOption::flag(
        "force",
        "Also replaces what is no plain image, such as another scan; an image never replaces raw data",
        Writing(|options, text| Ok(options.force(parsed(&text.to_lowercase())?))),
    ),
    ReconOption::valued(
        "method",
        "auto|rss|sense|grappa",
        "How to reconstruct; auto reads the sampling",
        Recipe(|recon, text| Ok(recon.method(parsed(text)?))),
    )
    .defaulting_to("auto"),
    ReconOption::valued(
        "reg",
        "NAME[=WEIGHT]",
        "A regulariser: l2, wavelet, haar, dct, tv, time-tv or low-rank. Its weight follows the noise unless given; A,B,C gives an image for each",
        Regulariser,
    )
    .repeatable(),
    ReconOption::valued(
        "solver",
        "auto|cg|fista|admm|pdhg|nesta",
        "The iterative method",
        Recipe(|recon, text| Ok(recon.solver(parsed(text)?))),
    )
    .defaulting_to("auto").about(Solve),
    ReconOption::valued(
        "iters",
        "N",
        "Takes exactly N iterations, instead of stopping at convergence",
        Recipe(|recon, text| Ok(recon.iterations(parsed(text)?))),
    ).also_called("iterations").about(Solve).typed::<usize>(),
    ReconOption::valued(
        "noise",
        "FILE",
        "A noise scan to use instead of the input's own: a raw file, or an array of coils and samples",
        Input(ScanFiles::noise),
    ),
    ReconOption::switch(
        "motion",
        "Compensates the motion in a cine: time-tv, then rounds of registration and a solve along the motion",
        Recon::motion,
    ).about(Solve),
    ReconOption::valued(
        "motion-rounds",
        "N",
        "Compensates motion in N rounds instead of 3",
        Recipe(|recon, text| Ok(recon.motion_rounds(parsed(text)?))),
    ).about(Solve).typed::<usize>(),
    ReconOption::valued("maps", "FILE", "Coil maps to use instead of estimated ones", Input(ScanFiles::maps)),
    ReconOption::valued(
        "calibrate",
        "auto|espirit|nlinv",
        "How coil maps are estimated; auto takes NLINV where the fully sampled centre is small",
        Recipe(|recon, text| Ok(recon.calibrator(parsed(text)?))),
    )
    .defaulting_to("auto"),
    ReconOption::valued(
        "map-sets",
        "N",
        "The number of map sets to estimate; by default two where the object folds over, else one",
        Recipe(|recon, text| Ok(recon.map_sets(parsed(text)?))),
    ).typed::<usize>(),
    ReconOption::valued(
        "map-threshold",
        "SHARE",
        "The smallest singular value that calibration keeps, as a share of the largest; by default it follows the noise",
        Recipe(|recon, text| Ok(recon.map_threshold(parsed(text)?))),
    ).typed::<f32>(),
    ReconOption::valued(
        "map-crop",
        "EIGENVALUE",
        "Estimated maps are zero below this, so 0 keeps them everywhere; by default only where the data shows air",
        Recipe(|recon, text| Ok(recon.map_crop(parsed(text)?))),
    ).typed::<f32>(),
    ReconOption::valued(
        "calibration-size",
        "LINES",
        "The most central lines along each axis that maps are estimated from; 24 unless set",
        Recipe(|recon, text| Ok(recon.calibration_size(parsed(text)?))),
    ).typed::<usize>(),
    ReconOption::valued(
        "save-maps",
        "FILE",
        "Writes the coil maps; as .cfl or .npy they can be fed back through --maps",
        Output(part::MAPS, |recon| recon.keep_maps(true)),
    ),
    ReconOption::valued(
        "compress",
        "N",
        "Mixes the coils into N first, which is faster",
        Recipe(|recon, text| Ok(recon.compress_coils(parsed(text)?))),
    ).typed::<usize>(),
    ReconOption::valued(
        "piece-size",
        "SIZE",
        "How much k-space of a large scan is worked on at a time; 128M unless set",
        Recipe(|recon, text| Ok(recon.piece_size(parsed(text)?))),
    ),
    ReconOption::switch(
        "no-partial-fourier",
        "Leaves the missing side of partial-Fourier k-space empty",
        |recon| recon.partial_fourier(false),
    ),
    ReconOption::valued(
        "fourier-sign",
        "auto|negative|positive",
        "The sign in exp(±2πi k·x) of the file's k-space; auto is positive for Siemens",
        Reading(|options, text| Ok(options.fourier_sign(parsed(text)?))),
    )
    .defaulting_to("auto"),
    ReconOption::flag(
        "allow-incomplete",
        "Keeps the images of a raw file that an aborted scan left incomplete, and its stray readouts",
        Reading(|options, text| Ok(options.allow_incomplete(parsed(&text.to_lowercase())?))),
    ),
    ReconOption::valued(
        "slice-counter",
        "auto|slices|partitions",
        "What a raw file's slice counter counts, where its header is 3-D and no readout has a partition",
        Reading(|options, text| Ok(options.slice_counter(parsed(text)?))),
    )
    .defaulting_to("auto"),
    ReconOption::valued(
        "seq",
        "FILE",
        "The Pulseq sequence of a raw file; by default the .seq file of the same name beside it",
        ReadingFile(LoadOptions::sequence),
    ),
    ReconOption::flag(
        "trust-counters",
        "Places the lines of a Pulseq scan or of an unknown method by the raw file's own counters",
        Reading(|options, text| Ok(options.trust_counters(parsed(&text.to_lowercase())?))),
    ),
    ReconOption::valued(
        "calibration",
        "FILE",
        "A separate scan that calibrates the coils, or with no phase encoding, measures the ghost of EPI",
        ReadingFile(LoadOptions::calibration),
    ),
    ReconOption::valued(
        "stack",
        "N|all",
        "Takes only the N-th of several orientations or slabs, or all as one array with no orientation",
        Reading(|options, text| match text.trim().eq_ignore_ascii_case("all") {
            true => Ok(options.stack(None)),
            false => Ok(options.stack(Some(parsed::<NonZeroUsize>(text)?.get()))),
        }),
    ),
    ReconOption::valued(
        "undersample",
        "MASK",
        "Keeps only the samples of this mask, such as `clarmor mask` writes",
        Input(ScanFiles::undersample),
    ),
    ReconOption::switch(
        "correct-shading",
        "Evens out the coils' shading, by the scan's body-coil reference or else from the image",
        |recon| recon.correct_shading(true),
    )
    .under(FINISH),
    ReconOption::switch("remove-ringing", "Removes the ringing beside edges by sub-voxel shifts", |recon| {
        recon.remove_ringing(true)
    })
    .under(FINISH),
    ReconOption::valued(
        "window",
        "hann|hamming|tukey|fermi|gaussian",
        "Multiplies the measured part of k-space by this window",
        Recipe(|recon, text| Ok(recon.window(parsed(text)?))),
    )
    .under(FINISH),
    ReconOption::valued(
        "zero-fill",
        "SIZES",
        "Interpolates the image to this matrix, such as 512x384; one size is that of the longer side",
        Recipe(|recon, text| Ok(recon.zero_fill(list::<usize>(text, 'x')?))),
    )
    .separated_by('x')
    .under(FINISH).typed::<Vec<usize>>(),
    ReconOption::valued(
        "save-snr",
        "FILE",
        "Writes the mean of each voxel's magnitude over its deviation in repeated scans",
        Output(SNR, |recon| recon.keep_snr(true)),
    )
    .under(FINISH),
    ReconOption::valued(
        "save-g-factor",
        "FILE",
        "Writes the factor by which unfolding raises the noise",
        Output(G_FACTOR, |recon| recon.keep_g_factor(true)),
    )
    .under(FINISH),
    ReconOption::valued(
        "select",
        "AXIS=INDICES",
        "Takes only part of the input, such as slice=12,repetition=0:10; indices count from 0",
        Reading(|options, text| Ok(options.select(parsed(text)?))),
    )
    .separated_by(',').about(Layout),
    ReconOption::valued(
        "axes",
        "NAMES",
        "Names the input's axes in the order that NumPy or MATLAB shows them, such as coil,y,x",
        Reading(|options, text| Ok(options.axes(list(text, ',')?))),
    )
    .separated_by(',').about(Layout),
    ReconOption::valued(
        "transformed",
        "AXES",
        "The axes along which an array of k-space is an image already, such as x",
        Reading(|options, text| Ok(options.transformed(list(text, ',')?))),
    )
    .separated_by(',').about(Layout),
    ReconOption::valued(
        "centre",
        "corner|middle|y=LINE",
        "Where the centre of k-space lies; middle takes an array as it is",
        Reading(|options, text| Ok(options.centre(parsed(text)?))),
    )
    .separated_by(',').also_called("center").about(Layout),
    ReconOption::valued(
        "origin",
        "corner|middle",
        "Where the image of an array of k-space has its origin; a plain FFT has it in the corner",
        Reading(|options, text| Ok(options.origin(parsed(text)?))),
    ).about(Layout),
    ReconOption::valued(
        "complex-pairs",
        "AXIS",
        "The axis of a real array along which real and imaginary parts alternate",
        Reading(|options, text| Ok(options.complex_pairs(parsed(text)?))),
    ).about(Layout),
    ReconOption::valued(
        "traj",
        "FILE",
        "The trajectory, as real vectors or as kx + i·ky",
        Input(ScanFiles::trajectory),
    )
    .under(NON_CARTESIAN),
    ReconOption::valued(
        "traj-unit",
        "fov|pixel|radian|per-metre",
        "The trajectory's unit; a CFL file's is fov",
        Recipe(|recon, text| Ok(recon.trajectory_unit(parsed(text)?))),
    )
    .under(NON_CARTESIAN).about(Trajectory),
    ReconOption::valued(
        "fov",
        "MM",
        "The field of view in millimetres, such as 240 or 240x180",
        Recipe(|recon, text| Ok(recon.fov(list::<f64>(text, 'x')?))),
    )
    .separated_by('x')
    .under(NON_CARTESIAN).about(Trajectory).typed::<Vec<f64>>(),
    ReconOption::valued(
        "matrix",
        "SIZES",
        "The image size, such as 256 or 256x256",
        Recipe(|recon, text| Ok(recon.matrix(list::<usize>(text, 'x')?))),
    )
    .separated_by('x')
    .under(NON_CARTESIAN).about(Trajectory).typed::<Vec<usize>>(),
    ReconOption::valued(
        "weights",
        "FILE",
        "Density weights to use instead of computed ones",
        Input(ScanFiles::weights),
    )
    .under(NON_CARTESIAN),
    ReconOption::switch(
        "correct-delays",
        "Estimates and corrects the gradient delays of a radial scan",
        |recon| recon.correct_delays(true),
    )
    .under(NON_CARTESIAN),
    ReconOption::valued(
        "spokes-per-frame",
        "N",
        "Bins golden-angle spokes into frames of this many",
        Recipe(|recon, text| Ok(recon.spokes_per_frame(parsed(text)?))),
    )
    .under(NON_CARTESIAN).typed::<usize>(),
    ReconOption::valued(
        "basis",
        "FILE",
        "Solves for the coefficients of these few curves along the echoes or frames",
        Input(ScanFiles::basis),
    )
    .under(TERMS),
    ReconOption::valued(
        "basis-model",
        "t2|t2star|t1-ir",
        "Makes the basis from this model and the scan's own times",
        Recipe(|recon, text| Ok(recon.basis_model(parsed(text)?))),
    )
    .under(TERMS).about(Terms),
    ReconOption::valued(
        "times",
        "MS",
        "The times of --basis-model, such as 10,20,30, in place of the scan's own",
        Recipe(|recon, text| Ok(recon.times(list::<f64>(text, ',')?))),
    )
    .separated_by(',')
    .under(TERMS).about(Terms).typed::<Vec<f64>>(),
    ReconOption::valued(
        "save-coefficients",
        "FILE",
        "Writes the coefficients of the basis",
        Output(terms::COEFFICIENTS, |recon| recon.keep_coefficients(true)),
    )
    .under(TERMS),
    ReconOption::valued(
        "field-map",
        "FILE",
        "Corrects the off-resonance of this map in Hz, along a trajectory or in EPI",
        Input(ScanFiles::field_map),
    )
    .under(TERMS),
    ReconOption::valued(
        "dwell",
        "US",
        "The microseconds from one sample of a trajectory to the next, or from one line of EPI to the next along y",
        Recipe(|recon, text| Ok(recon.dwell_time(parsed::<f64>(text)? / 1e6))),
    )
    .under(TERMS).about(Terms).typed::<f64>(),
    ReconOption::valued(
        "band-shift",
        "FRACTION",
        "Separates Cartesian multi-band slices; band b is moved by b times this share of the field of view",
        Recipe(|recon, text| Ok(recon.band_shift(parsed(text)?))),
    )
    .under(TERMS).about(Terms).typed::<f64>(),
    ReconOption::switch(
        "multi-band",
        "The slice axis holds Fourier-encoded partitions of slices that were excited together",
        |recon| recon.multi_band(true),
    )
    .under(TERMS).about(Terms),
];
