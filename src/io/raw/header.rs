//! What a raw file says about the scan as a whole.

use std::array::from_fn;

use super::{Head, Role};
use crate::io::FourierSign;
use crate::{Result, Study};

/// The unit of a Siemens scanner's time stamps, in seconds.
pub(crate) const SIEMENS_TICK: f64 = 2.5e-3;

/// What a raw file says about the scan as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// The maker of the scanner. That of Siemens implies the positive Fourier sign.
    pub vendor: String,
    /// Each readout names one of them.
    pub encodings: Vec<EncodingSpace>,
    /// The patient, the study, the scanner and the sequence.
    pub study: Study,
    /// Where the magnet's centre lies among the readouts' positions. It is not 0 if the table was moved.
    pub isocentre: [f64; 3],
    /// How far the table was moved, if the readouts' positions count from the magnet's centre and so lack it.
    pub table_shift: [f64; 3],
    /// In seconds, if the header itself states it.
    pub frame_time: Option<f64>,
    /// Whether the recording is known to stop before the end of its scan, or lacks its format's end mark.
    pub is_cut: bool,
    /// Whether its counters and trajectories have been worked out from a Pulseq sequence.
    pub follows_sequence: bool,
    /// The file of that sequence, if this program has read it.
    pub sequence_file: Option<std::path::PathBuf>,
    /// Whether the protocol has diffusion gradients.
    pub is_diffusion_weighted: bool,
    /// With simultaneous slices, the [shift factor](crate::Bands::shift_factor) of the protocol.
    pub band_shift_factor: Option<usize>,
    /// The number of slices that were excited together, once each has been given the readouts of its group; else 0.
    pub spread_bands: usize,
}

impl Header {
    pub(crate) fn is_siemens(&self) -> bool {
        self.vendor.to_lowercase().contains("siemens")
    }

    /// Whether the samples are the conjugates of what clarmor's forward FFT gives.
    pub(crate) fn has_positive_sign(&self, stated: FourierSign) -> bool {
        match stated {
            FourierSign::Auto => self.is_siemens() && !self.is_pulseq(),
            sign => sign == FourierSign::Positive,
        }
    }

    /// Whether a Pulseq sequence played the gradients. With its own trajectory, its samples have clarmor's sign:
    /// that puts the air in a phantom anterior.
    pub(super) fn is_pulseq(&self) -> bool {
        let has_own_path =
            |encoding: &EncodingSpace| matches!(encoding.trajectory, Trajectory::Other(_));
        self.study.sequence.name.to_lowercase().contains("pulseq")
            && self.encodings.iter().any(has_own_path)
    }

    /// Refuses to copy a scan whose slices were excited together. The new header could not say so, and its slices would
    /// pass for single ones.
    pub(crate) fn require_single_slices(&self) -> Result<()> {
        match self.spread_bands > 0
            || self
                .encodings
                .iter()
                .any(|encoding| encoding.simultaneous_slices)
        {
            true => Err(super::bands::unseparated()),
            false => Ok(()),
        }
    }

    /// Takes the centre of k-space from an image line, and says whether `head` is one.
    ///
    /// `siemens_to_ismrmrd` declares half the protocol's lines as the centre, even where partial Fourier leaves out the
    /// first ones (`encodingLimits` in IsmrmrdParameterMap_Siemens.xsl). It copies the scanner's own centre line and
    /// partition into `idx.user[5]` and `idx.user[6]` (main.cpp).
    pub(crate) fn adopt_centre(&mut self, head: &Head) -> bool {
        if !matches!(head.role, Role::Image | Role::CalibrationAndImage) {
            return false;
        }
        let is_siemens = self.is_siemens();
        if let Some(encoding) = self.encodings.get_mut(head.encoding).filter(|_| is_siemens) {
            for axis in 0..2 {
                let stated = usize::from(head.counters.user[5 + axis]);
                if (1..encoding.encoded.matrix[axis + 1]).contains(&stated) {
                    encoding.centre[axis] = Some(stated);
                }
            }
        }
        true
    }
}

/// The grid on which some readouts lie, and the image that they are to give: MRD's encoding space.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EncodingSpace {
    /// The grid on which k-space was measured, oversampling included.
    pub encoded: Space,
    /// The image that the scan is meant to give.
    pub recon: Space,
    /// The line and the partition that pass through the centre of k-space.
    pub centre: [Option<usize>; 2],
    /// The first and the last line, and the first and the last partition, that the header announces.
    pub limits: [Option<[u16; 2]>; 2],
    /// How k-space is traversed.
    pub trajectory: Trajectory,
    /// What the calibration lines are.
    pub calibration: CalibrationMode,
    /// Whether several slices were excited at once.
    pub simultaneous_slices: bool,
    /// The readout gradient of EPI, if it was sampled on its ramps.
    pub ramps: Option<Ramps>,
    /// The seconds from one echo of EPI to the next, if the ramps do not say.
    pub echo_spacing: Option<f64>,
    /// The protocol's undersampling along y and z; 0 where it is unknown.
    pub acceleration: [usize; 2],
    /// The number of slices in the protocol; 0 if it is unknown.
    pub slices: usize,
    /// The number of repetitions in the protocol; 0 if it is unknown.
    pub repetitions: usize,
}

impl EncodingSpace {
    /// The central line and partition, which are the middle of the matrix unless the header says otherwise.
    pub(crate) fn centre_or_middle(&self) -> [u16; 2] {
        from_fn(|axis| {
            self.centre[axis]
                .filter(|&at| at > 0)
                .unwrap_or(self.encoded.matrix[axis + 1] / 2) as u16
        })
    }

    /// Whether the two have the same field of view, so that their samples lie on one grid.
    pub(super) fn sees_as(&self, other: &Self) -> bool {
        let mut pairs = self
            .encoded
            .field_of_view
            .into_iter()
            .zip(other.encoded.field_of_view);
        pairs.all(|(own, other)| (own - other).abs() <= 0.01 * own)
    }
}

/// One lobe of a readout gradient. Times are in seconds, finite and not negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ramps {
    /// The rising ramp.
    pub up: f64,
    /// The flat top.
    pub flat: f64,
    /// The falling ramp.
    pub down: f64,
    /// From the start of the lobe to that of the first sample.
    pub delay: f64,
    /// 0 if it is the readouts' own.
    pub dwell_time: f64,
    /// Whether each ramp is a quarter of a sine wave, and not straight.
    pub is_sinusoidal: bool,
}

/// A grid of voxels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Space {
    /// The sizes along x, y and z.
    pub matrix: [usize; 3],
    /// In millimetres; 0 where it is unknown.
    pub field_of_view: [f64; 3],
}

impl Space {
    /// The smallest even size that holds the offsets `first` to `last` about its centre.
    pub(crate) fn size_holding([first, last]: [i64; 2]) -> usize {
        2 * (-first).max(last + 1).max(1) as usize
    }

    pub(crate) fn voxel_size(&self, axis: usize) -> Option<f64> {
        Some(self.field_of_view[axis] / self.matrix[axis] as f64)
            .filter(|mm| mm.is_finite() && *mm > 0.0)
    }
}

/// How k-space is traversed.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Trajectory {
    /// Line by line.
    #[default]
    Cartesian,
    /// Back and forth, many lines after one excitation.
    EchoPlanar,
    /// Radial, spiral or any other, by the file's name for it.
    Other(String),
}

/// What the readouts are that are marked as calibration alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CalibrationMode {
    /// Lines of the scan itself, and so image data too.
    Embedded,
    /// Another scan, perhaps of another contrast.
    Separate,
    /// The header does not say, so the readouts' roles decide.
    #[default]
    Unstated,
}
