//! One readout: what is known about it, and a way to its samples.

use std::ops::Range;

use num_complex::Complex32;

use crate::{Axis, Result};

/// The axes that [`Counters::frame`] counts along, slowest first.
pub(crate) const FRAME_AXES: [Axis; 5] =
    [Axis::Slice, Axis::Repetition, Axis::CardiacPhase, Axis::Set, Axis::Echo];

pub(crate) struct Readout<P> {
    pub head: Head,
    pub payload: P,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Head {
    pub role: Role,
    pub counters: Counters,
    /// An index into [`Header::encodings`](super::Header::encodings).
    pub encoding: usize,
    pub coils: usize,
    /// For each coil, the discarded ones included.
    pub samples: usize,
    /// How many samples at the start and at the end are no data.
    pub discard: [usize; 2],
    /// The sample at the centre of k-space, counted as if the readout ran forwards.
    pub centre_sample: usize,
    pub reversed: bool,
    /// Values stored with each sample, of which the first are its coordinates.
    pub trajectory_dimensions: usize,
    /// In seconds; 0 if it is unknown.
    pub dwell_time: f64,
    pub placement: Placement,
}

impl Head {
    /// The samples that are not discarded.
    pub(crate) fn kept(&self) -> Range<usize> {
        self.discard[0]..self.samples.saturating_sub(self.discard[1])
    }

    pub(crate) fn slice(&self) -> u16 {
        self.counters.frame[0]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Image,
    Calibration,
    CalibrationAndImage,
    Noise,
    /// A navigator, a dummy scan or anything else that is not part of k-space.
    Other,
}

/// Where a readout belongs. The order is that of the assembled array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Counters {
    pub frame: [u16; FRAME_AXES.len()],
    pub partition: u16,
    pub line: u16,
    pub average: u16,
    pub segment: u16,
    /// Counters whose meaning only the sequence knows.
    pub user: [u16; 8],
}

/// Where a slice or slab lies in the patient's LPS system.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Placement {
    /// Of voxel floor(N/2), in millimetres.
    pub position: [f64; 3],
    /// Unit vectors along x, y and z; zeros if they are unknown.
    pub directions: [[f64; 3]; 3],
}

/// A readout's values. Those of a file stay on disk until their place in k-space is known, so they are held once.
pub(crate) trait Payload: Sync {
    /// Fills `target` with all samples, one coil after another.
    fn read_samples(&self, target: &mut [Complex32]) -> Result<()>;

    /// Fills `target` with the trajectory, one sample after another.
    fn read_trajectory(&self, target: &mut [f32]) -> Result<()>;
}

/// Values that are at hand, as many as the [`Head`] says.
#[derive(Clone, Debug, Default)]
pub(crate) struct InMemory {
    pub samples: Vec<Complex32>,
    pub trajectory: Vec<f32>,
}

impl Payload for InMemory {
    fn read_samples(&self, target: &mut [Complex32]) -> Result<()> {
        target.copy_from_slice(&self.samples);
        Ok(())
    }

    fn read_trajectory(&self, target: &mut [f32]) -> Result<()> {
        target.copy_from_slice(&self.trajectory);
        Ok(())
    }
}

impl<P: Payload> Readout<P> {
    /// Reads the samples into `scratch`, and yields those of each coil that are kept.
    pub(super) fn coils<'s>(
        &self,
        conjugate: bool,
        scratch: &'s mut Vec<Complex32>,
    ) -> Result<impl Iterator<Item = &'s mut [Complex32]> + use<'s, P>> {
        scratch.resize(self.head.coils * self.head.samples, Complex32::ZERO);
        self.payload.read_samples(scratch)?;
        if conjugate {
            scratch.iter_mut().for_each(|sample| sample.im = -sample.im);
        }
        let kept = self.head.kept();
        Ok(scratch.chunks_mut(self.head.samples).map(move |coil| &mut coil[kept.clone()]))
    }
}
