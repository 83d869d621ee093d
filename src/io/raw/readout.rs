//! One readout: what is known about it, and a way to its samples.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use crate::{Axis, Error, Result};

/// The axes that [`Counters::frame`] counts along, slowest first.
pub const FRAME_AXES: [Axis; 5] = [
    Axis::Slice,
    Axis::Repetition,
    Axis::CardiacPhase,
    Axis::Set,
    Axis::Echo,
];

/// The counters of one image, along each of [`FRAME_AXES`].
pub type Frame = [u16; FRAME_AXES.len()];

/// The samples of all coils from one opening of the receiver.
pub struct Readout<P = Box<dyn Payload>> {
    /// What is known about it.
    pub head: Head,
    /// The way to its samples.
    pub payload: P,
}

/// What is known about a readout. What a format does not state keeps its default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    /// What it was measured for.
    pub role: Role,
    /// Where it belongs.
    pub counters: Counters,
    /// An index into [`Header::encodings`](super::Header::encodings).
    pub encoding: usize,
    /// The number of coils.
    pub coils: usize,
    /// For each coil, the discarded ones included.
    pub samples: usize,
    /// How many samples at the start and at the end are no data.
    pub discard: [usize; 2],
    /// The sample at the centre of k-space, counted as if the readout ran forwards.
    pub centre_sample: usize,
    /// Whether it ran backwards, as every other line of EPI does.
    pub reversed: bool,
    /// Values stored with each sample, of which the first are its coordinates.
    pub trajectory_dimensions: usize,
    /// In seconds; 0 if it is unknown.
    pub dwell_time: f64,
    /// In the ticks of the scanner's clock.
    pub time_stamp: u32,
    /// The ticks since the last trigger of the heart, or of whatever gates the scan.
    pub since_trigger: u32,
    /// The bits of the file's own flags, for a program to look at. What counts of them is in the other fields.
    pub flags: u64,
    /// Where its slice lies.
    pub placement: Placement,
    /// Its place in the scan.
    pub marks: Marks,
    /// Whether it has MRD's flag 29, which marks either a scan that only corrects intensity or a line to be scaled.
    pub is_flagged_for_correction: bool,
    /// Its place among the readouts. Assembling sets this.
    pub number: usize,
    /// How it joins its repeats. Assembling sets this.
    pub merging: Merging,
}

/// What the flags of a readout say of its place in the scan.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks {
    /// It ends a slice, a repetition or the measurement.
    pub is_last: bool,
    /// It starts or ends a slice.
    pub bounds_slice: bool,
}

/// How a readout joins the others that measured the same line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Merging {
    /// The angle in radians that brings it into phase with them.
    pub turn: f32,
    /// Its index among the averages of its image that stay apart.
    pub average: usize,
    /// The number of those averages, or 0.
    pub averages: usize,
}

impl Head {
    /// The samples that are not discarded.
    pub(crate) fn kept(&self) -> Range<usize> {
        self.discard[0]..self.samples.saturating_sub(self.discard[1])
    }

    pub(super) fn known_dwell_time(&self) -> Option<f64> {
        Some(self.dwell_time).filter(|seconds| seconds.is_finite() && *seconds > 0.0)
    }

    pub(crate) fn slice(&self) -> u16 {
        self.counters.frame[0]
    }

    /// The line and the partition.
    pub(super) fn place(&self) -> [u16; 2] {
        [self.counters.line, self.counters.partition]
    }
}

/// What a readout was measured for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A line of the image.
    #[default]
    Image,
    /// A line that only calibrates.
    Calibration,
    /// A line that serves both ends.
    CalibrationAndImage,
    /// Noise, with no excitation.
    Noise,
    /// A line with no phase encoding, by which an echo train measures its errors of phase. It is not part of k-space.
    PhaseCorrection,
    /// A navigator, a dummy scan or anything else that is not part of k-space.
    Other,
}

/// The bits by which a format marks each kind of readout.
pub(crate) struct RoleFlags {
    pub noise: u64,
    pub dummy: u64,
    pub phase_correction: u64,
    pub not_kspace: u64,
    pub calibration_and_image: u64,
    pub calibration: u64,
}

impl RoleFlags {
    /// The role of a readout with these flags. Of several marks, the first below counts.
    pub(crate) fn role(&self, flags: u64) -> Role {
        let roles = [
            (self.noise, Role::Noise),
            (self.dummy, Role::Other),
            // EPI's phase-correction lines also serve as navigators and feedback.
            (self.phase_correction, Role::PhaseCorrection),
            (self.not_kspace, Role::Other),
            (self.calibration_and_image, Role::CalibrationAndImage),
            (self.calibration, Role::Calibration),
        ];
        roles
            .into_iter()
            .find(|(marks, _)| flags & marks != 0)
            .map_or(Role::Image, |(_, role)| role)
    }
}

impl Role {
    pub(crate) fn is_kspace(self) -> bool {
        matches!(
            self,
            Self::Image | Self::Calibration | Self::CalibrationAndImage
        )
    }
}

/// Where a readout belongs. The order is that of the assembled array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counters {
    /// Which image it belongs to.
    pub frame: Frame,
    /// Its place along the second phase-encoding direction.
    pub partition: u16,
    /// Its place along the first phase-encoding direction, or the number of its shot.
    pub line: u16,
    /// Which measurement of that line it is.
    pub average: u16,
    /// The segment of a segmented scan.
    pub segment: u16,
    /// Counters whose meaning only the sequence knows.
    pub user: [u16; 8],
}

/// Where a slice or slab lies in the patient's LPS system.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Placement {
    /// Of voxel floor(N/2), in millimetres.
    pub position: [f64; 3],
    /// Unit vectors along x, y and z; zeros if they are unknown.
    pub directions: [[f64; 3]; 3],
}

/// A readout's values. Those of a file stay on disk until their place in k-space is known, so they are held once.
pub trait Payload: Send + Sync {
    /// Fills `target` with all samples, one coil after another.
    fn read_samples(&self, target: &mut [Complex32]) -> Result<()>;

    /// Fills `target` with the trajectory, one sample after another. A format that stores none leaves this out.
    fn read_trajectory(&self, _target: &mut [f32]) -> Result<()> {
        Ok(())
    }
}

impl Payload for Arc<dyn Payload> {
    fn read_samples(&self, target: &mut [Complex32]) -> Result<()> {
        (**self).read_samples(target)
    }

    fn read_trajectory(&self, target: &mut [f32]) -> Result<()> {
        (**self).read_trajectory(target)
    }
}

impl Payload for Box<dyn Payload> {
    fn read_samples(&self, target: &mut [Complex32]) -> Result<()> {
        (**self).read_samples(target)
    }

    fn read_trajectory(&self, target: &mut [f32]) -> Result<()> {
        (**self).read_trajectory(target)
    }
}

impl Readout {
    /// A readout whose samples come from `payload`.
    pub fn new(head: Head, payload: impl Payload + 'static) -> Self {
        Self {
            head,
            payload: Box::new(payload),
        }
    }
}

/// Values that are at hand, as many as the [`Head`] says.
#[derive(Clone, Debug, Default)]
pub struct InMemory {
    /// All samples, one coil after another.
    pub samples: Vec<Complex32>,
    /// The coordinates, one sample after another.
    pub trajectory: Vec<f32>,
}

impl Payload for InMemory {
    fn read_samples(&self, target: &mut [Complex32]) -> Result<()> {
        if target.len() != self.samples.len() {
            let (held, promised) = (self.samples.len(), target.len());
            return Err(Error::data(format!(
                "a readout holds {held} samples, but its head promises {promised}"
            )));
        }
        target.copy_from_slice(&self.samples);
        Ok(())
    }

    fn read_trajectory(&self, target: &mut [f32]) -> Result<()> {
        let missing =
            || Error::data("a readout holds less of its trajectory than its head promises");
        target.copy_from_slice(self.trajectory.get(..target.len()).ok_or_else(missing)?);
        Ok(())
    }
}

impl<P: Payload> Readout<P> {
    /// The readout with its values at hand, as the file has them or as their `conjugate`.
    pub fn loaded(&self, conjugate: bool) -> Result<Readout<InMemory>> {
        let head = self.head.clone();
        let mut samples = vec![Complex32::ZERO; head.coils * head.samples];
        self.payload.read_samples(&mut samples)?;
        if conjugate {
            conjugate_all(&mut samples);
        }
        // Reading nothing fails if the trajectory is missing, before room is made for what the head promises.
        self.payload.read_trajectory(&mut [])?;
        let mut trajectory = vec![0.0; head.trajectory_dimensions * head.samples];
        self.payload.read_trajectory(&mut trajectory)?;
        Ok(Readout {
            head,
            payload: InMemory {
                samples,
                trajectory,
            },
        })
    }

    /// Reads the samples into `scratch`, turned for merging, and yields those of each coil that are kept.
    pub(super) fn coils<'s>(
        &self,
        conjugate: bool,
        scratch: &'s mut Vec<Complex32>,
    ) -> Result<impl Iterator<Item = &'s mut [Complex32]> + use<'s, P>> {
        scratch.resize(self.head.coils * self.head.samples, Complex32::ZERO);
        self.payload.read_samples(scratch)?;
        if conjugate {
            conjugate_all(scratch);
        }
        if self.head.merging.turn != 0.0 {
            let turn = Complex32::cis(self.head.merging.turn);
            scratch.iter_mut().for_each(|sample| *sample *= turn);
        }
        let kept = self.head.kept();
        Ok(scratch
            .chunks_mut(self.head.samples)
            .map(move |coil| &mut coil[kept.clone()]))
    }
}

pub(crate) fn conjugate_all(samples: &mut [Complex32]) {
    samples.iter_mut().for_each(|sample| sample.im = -sample.im);
}
