//! What a user can set in a reconstruction, and which settings exclude each other.

use std::sync::Arc;

use clarmor::Bytes;
use clarmor::prelude::*;

use super::Method;
use crate::processes::fit::SignalModel;
use crate::processes::mri::terms::Terms;
use crate::processes::mri::{
    Calibrator, EarlyMaps, Encoding, Espirit, Regulariser, Sense, TrajectorySettings,
    TrajectoryUnit, WindowShape,
};
use crate::processes::solve::Solver;

/// Each round of motion compensation gains about half as much as the one before.
const MOTION_ROUNDS: usize = 3;

/// Pieces of this size keep a GPU busy, and a few of them fit any host.
const PIECE_BYTES: u64 = 128 << 20;

/// Reconstructs a scan, choosing from the data whatever is not set, and logs its choices.
///
/// The input is complex k-space in the standard layout, as [`ScanFiles`](super::ScanFiles) reads it, with any of the
/// [parts](part). The output is a complex image, with its geometry if the scan had one.
///
/// ```
/// use clarmor::prelude::*;
/// use clarmor::processes::mri::{Phantom, Recon};
///
/// let mut app = ClApp::builder().build()?;
/// let scan = app.add(Phantom::new([64, 64, 1]).acceleration([2, 1]).kspace()?);
/// let image = app.run(&mut Recon::default(), scan)?;
/// assert_eq!(app.shape(image)?.space(), [64, 64, 1]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Recon {
    pub(super) method: Method,
    pub(super) sense: Sense,
    pub(super) motion_rounds: Option<usize>,
    pub(super) calibrator: Calibrator,
    pub(super) espirit: Espirit,
    pub(super) terms: Terms,
    pub(super) keeps_coefficients: bool,
    pub(super) early_maps: Option<EarlyMaps>,
    pub(super) keeps_maps: bool,
    pub(super) coils: Option<usize>,
    pub(super) skips_partial_fourier: bool,
    pub(super) trajectory: TrajectorySettings,
    pub(super) corrects_delays: bool,
    pub(super) spokes_per_frame: Option<usize>,
    pub(super) piece_size: Option<Bytes>,
    pub(super) window: Option<WindowShape>,
    pub(super) zero_fill: Vec<usize>,
    pub(super) removes_ringing: bool,
    pub(super) corrects_shading: bool,
    /// The k-space of the surface coils and of the body coil.
    pub(super) shading_scans: Option<Arc<[Data; 2]>>,
    pub(super) keeps_snr: bool,
    pub(super) keeps_g_factor: bool,
    pub(super) diagnoses: bool,
    /// The regularisers whose weights are swept.
    pub(super) sweeps: Vec<Regulariser>,
    /// Whether further pieces will take its maps and levels.
    pub(super) shares_calibration: bool,
}

impl Recon {
    /// Picks the method.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Solves with this signal model. Coil maps are still estimated from the k-space as it is, unless they are given.
    pub fn encoding(self, encoding: impl Encoding + 'static) -> Self {
        Self {
            sense: self.sense.encoding(encoding),
            ..self
        }
    }

    /// Adds a regulariser, in place of the one that would be chosen. If it has [several weights](Regulariser::with_weights),
    /// the image has one for each along the axis `weight`.
    pub fn regularise(mut self, mut regulariser: Regulariser) -> Self {
        self.sweeps
            .retain(|earlier| earlier.name() != regulariser.name());
        if let Some(least) = regulariser.weights().iter().copied().reduce(f32::min) {
            self.sweeps.push(regulariser.clone());
            // The coil maps are checked with this one.
            regulariser = regulariser.with_weight(least);
        }
        Self {
            sense: self.sense.regularise(regulariser),
            ..self
        }
    }

    /// Multiplies the measured part of k-space by a [window](crate::processes::mri::Window).
    pub fn window(self, shape: WindowShape) -> Self {
        Self {
            window: Some(shape),
            ..self
        }
    }

    /// Zero-fills the image to these sizes from x on. One size is that of its longer side.
    pub fn zero_fill(self, sizes: impl Into<Vec<usize>>) -> Self {
        Self {
            zero_fill: sizes.into(),
            ..self
        }
    }

    /// See [`RemoveRinging`](crate::processes::mri::RemoveRinging).
    pub fn remove_ringing(self, removes_ringing: bool) -> Self {
        Self {
            removes_ringing,
            ..self
        }
    }

    /// See [`CorrectShading`](crate::processes::mri::CorrectShading).
    pub fn correct_shading(self, corrects_shading: bool) -> Self {
        Self {
            corrects_shading,
            ..self
        }
    }

    /// If it corrects shading, it does so by the body-coil reference that the raw file among `files` has.
    pub fn shading_from(mut self, files: &super::ScanFiles) -> Self {
        if self.corrects_shading {
            self.shading_scans = files.shading_scans().map(Arc::new);
        }
        self
    }

    /// Gives the image the part [`SNR`](super::SNR).
    pub fn keep_snr(self, keeps_snr: bool) -> Self {
        Self { keeps_snr, ..self }
    }

    /// Gives the image the part [`G_FACTOR`](super::G_FACTOR).
    pub fn keep_g_factor(self, keeps_g_factor: bool) -> Self {
        Self {
            keeps_g_factor,
            ..self
        }
    }

    /// Gives the image the part [`RESIDUAL`](super::RESIDUAL), and both noise maps if the scan is small, as far as they have a meaning.
    pub fn diagnose(self, diagnoses: bool) -> Self {
        Self { diagnoses, ..self }
    }

    /// Whether its k-space is needed again once it has given an image.
    pub(super) fn revisits_kspace(&self) -> bool {
        self.keeps_snr || self.keeps_g_factor || self.diagnoses || !self.sweeps.is_empty()
    }

    /// Picks the solver.
    pub fn solver(self, solver: Solver) -> Self {
        Self {
            sense: self.sense.solver(solver),
            ..self
        }
    }

    /// Takes exactly this many steps, instead of stopping at convergence.
    pub fn iterations(self, count: usize) -> Self {
        Self {
            sense: self.sense.iterations(count),
            ..self
        }
    }

    /// Compensates the motion between frames, with `time-tv` among the regularisers; see [`Sense::motion`].
    pub fn motion(self) -> Self {
        let rounds = self.motion_rounds.unwrap_or(MOTION_ROUNDS);
        self.motion_rounds(rounds)
    }

    /// Compensates motion in this many rounds, instead of three.
    pub fn motion_rounds(self, rounds: usize) -> Self {
        Self {
            motion_rounds: Some(rounds),
            sense: self.sense.motion(rounds),
            ..self
        }
    }

    /// Takes these maps where it would estimate the very same.
    pub fn early_maps(self, maps: EarlyMaps) -> Self {
        Self {
            early_maps: Some(maps),
            ..self
        }
    }

    /// Picks the estimator of coil maps.
    pub fn calibrator(self, calibrator: Calibrator) -> Self {
        Self { calibrator, ..self }
    }

    /// Solves in a basis of this model's curves. A scan with the part [`BASIS`](crate::processes::mri::terms::BASIS) has its own.
    pub fn basis_model(mut self, model: SignalModel) -> Self {
        self.terms.basis_model = Some(model);
        self
    }

    /// Gives that model its times in milliseconds, in place of the scan's own.
    pub fn times(mut self, milliseconds: impl Into<Vec<f64>>) -> Self {
        self.terms.times = milliseconds.into();
        self
    }

    /// Gives the image the part [`COEFFICIENTS`](crate::processes::mri::terms::COEFFICIENTS) of its basis.
    pub fn keep_coefficients(self, keeps_coefficients: bool) -> Self {
        Self {
            keeps_coefficients,
            ..self
        }
    }

    /// Sets the [time](Terms::dwell_time) in seconds that goes with a [field map](crate::processes::mri::terms::FIELD_MAP).
    pub fn dwell_time(mut self, seconds: f64) -> Self {
        self.terms.dwell_time = Some(seconds);
        self
    }

    /// Separates the bands of a Cartesian scan, of which band b is moved by b times this share of the field of view.
    pub fn band_shift(mut self, share: f64) -> Self {
        self.terms.band_shift = Some(share);
        self
    }

    /// Says that the slice axis holds Fourier-encoded partitions of slices that were excited together.
    pub fn multi_band(mut self, on: bool) -> Self {
        self.terms.has_partitions = on;
        self
    }

    /// Sets the number of map sets to estimate. By default it is two where the object folds over, else one.
    pub fn map_sets(self, sets: usize) -> Self {
        Self {
            espirit: self.espirit.sets(sets),
            ..self
        }
    }

    /// Sets the [threshold](Espirit::threshold) of the estimated maps. By default it follows the noise.
    pub fn map_threshold(self, threshold: f32) -> Self {
        Self {
            espirit: self.espirit.threshold(threshold),
            ..self
        }
    }

    /// Sets the [crop](Espirit::crop) of the estimated maps. By default they are zero only where the data shows
    /// that nothing is there.
    pub fn map_crop(self, crop: f32) -> Self {
        Self {
            espirit: self.espirit.crop(crop),
            ..self
        }
    }

    /// Sets the most [lines](Espirit::lines) along each axis that maps are estimated from, instead of 24.
    pub fn calibration_size(self, lines: usize) -> Self {
        Self {
            espirit: self.espirit.lines(lines),
            ..self
        }
    }

    /// Gives the image a [`MAPS`](part::MAPS) part: the maps that were used, in the scan's own coils.
    pub fn keep_maps(self, keeps_maps: bool) -> Self {
        Self { keeps_maps, ..self }
    }

    /// Mixes the coils into at most this many first, which makes all else cheaper; see [`CompressCoils`](crate::processes::mri::CompressCoils).
    pub fn compress_coils(self, coils: usize) -> Self {
        Self {
            coils: Some(coils),
            ..self
        }
    }

    /// Whether the methods auto and grappa complete partial Fourier, as they do unless told not to.
    pub fn partial_fourier(self, on: bool) -> Self {
        Self {
            skips_partial_fourier: !on,
            ..self
        }
    }

    /// Sets the unit of the trajectory, where its format does not fix it.
    pub fn trajectory_unit(mut self, unit: TrajectoryUnit) -> Self {
        self.trajectory.unit = Some(unit);
        self
    }

    /// Sets the field of view of a non-Cartesian scan in millimetres: one size, or one for each axis from x on.
    pub fn fov(mut self, millimetres: impl Into<Vec<f64>>) -> Self {
        self.trajectory.fov = millimetres.into();
        self
    }

    /// Sets the image size of a non-Cartesian scan: one size, or one for each axis from x on.
    pub fn matrix(mut self, sizes: impl Into<Vec<usize>>) -> Self {
        self.trajectory.matrix = sizes.into();
        self
    }

    /// Estimates the gradient delays of a radial scan from its data, and corrects the trajectory.
    pub fn correct_delays(mut self, on: bool) -> Self {
        self.corrects_delays = on;
        self
    }

    /// Bins the shots of a continuous scan, such as golden-angle spokes, into frames of this many.
    pub fn spokes_per_frame(mut self, count: usize) -> Self {
        self.spokes_per_frame = Some(count);
        self
    }

    /// Sets how much k-space is worked on at a time where a scan [can be cut](super::OpenScan), instead of 128 MiB.
    pub fn piece_size(self, size: Bytes) -> Self {
        Self {
            piece_size: Some(size),
            ..self
        }
    }

    pub(super) fn piece_bytes(&self) -> u64 {
        self.piece_size
            .map_or(PIECE_BYTES, |Bytes(bytes)| bytes.max(1))
    }

    /// Whether its method has coil maps, which the image can then [keep](Self::keep_maps).
    pub fn uses_maps(&self) -> bool {
        self.method != Method::Rss
    }

    /// Whether any setting is one that only an iterative solve has.
    pub(super) fn asks_for_a_solve(&self) -> bool {
        let sense = &self.sense;
        sense.encoding.is_some()
            || !sense.regularisers.is_empty()
            || sense.iterations.is_some()
            || sense.solver != Solver::Auto
    }

    /// Checks that the settings suit each other and the scan.
    pub(super) fn check(&self, scan: &Desc) -> Result<()> {
        if !scan.element().is_complex() {
            return Err(Error::shape(format!(
                "k-space is complex, but this is {scan}; is it an image already?"
            )));
        }
        scan.require::<Complex32>()?;
        let has_trajectory = scan.part(part::TRAJECTORY).is_some();
        let sets_up_maps = self.espirit != Espirit::default();
        let sets_up_trajectory = self.trajectory != TrajectorySettings::default()
            || self.corrects_delays
            || self.spokes_per_frame.is_some();
        let has_terms = self.terms.apply_to(scan);
        let conflict = match self.method {
            _ if let Some(conflict) = self.terms.conflict(scan) => conflict,
            Method::Rss | Method::Grappa if has_terms => {
                "the methods rss and grappa take no basis, field map or bands; use auto or sense"
            }
            _ if has_terms && (self.motion_rounds.is_some() || self.sense.encoding.is_some()) => {
                "a basis, a field map or bands cannot be combined with --motion, or with an encoding of your own"
            }
            _ if self.terms.has_bands(scan) && self.coils.is_some() => {
                "a multi-band scan cannot be combined with --compress"
            }
            _ if self.keeps_coefficients && !self.terms.has_basis(scan) => {
                "--save-coefficients needs --basis or --basis-model"
            }
            _ if self.calibrator != Calibrator::Auto
                && (!self.uses_maps() || scan.part(part::MAPS).is_some()) =>
            {
                "--calibrate is for estimated coil maps, and this reconstruction estimates none"
            }
            _ if self.calibrator == Calibrator::Nlinv && sets_up_maps => {
                "the number of map sets, the threshold, the crop and the calibration size are ESPIRiT's, and not NLINV's"
            }
            Method::Rss | Method::Grappa if self.motion_rounds.is_some() => {
                "the methods rss and grappa do not compensate motion; use auto or sense"
            }
            _ if self.motion_rounds == Some(0) => {
                "the number of rounds of motion compensation must be at least 1"
            }
            Method::Rss | Method::Grappa if self.asks_for_a_solve() => {
                "the methods rss and grappa do not iterate, so they take no regulariser, solver or iterations"
            }
            Method::Rss if self.keeps_maps || sets_up_maps => "the method rss uses no coil maps",
            _ if sets_up_maps && scan.part(part::MAPS).is_some() => {
                "the number of map sets, the threshold, the crop and the calibration size are for estimated maps, but maps were given"
            }
            _ if sets_up_trajectory && !has_trajectory => {
                "a trajectory's unit, field of view, matrix, delays or binning is set, but the scan has no trajectory; pass --traj, or --zero-fill for a finer grid"
            }
            Method::Grappa if has_trajectory => {
                "GRAPPA needs Cartesian k-space; use the method sense"
            }
            _ if self.sweeps.len() > 1 => "only one regulariser can have several weights",
            _ if self.keeps_g_factor && self.terms.has_basis(scan) => {
                "a g-factor has no meaning with a basis, where each echo is made of all; --save-snr shows the noise"
            }
            _ if self.sense.iterations == Some(0) => "the number of iterations must be at least 1",
            _ => return self.espirit.check(),
        };
        Err(Error::parameter(conflict))
    }
}
