//! What a raw file says about the scan as a whole.

use crate::io::FourierSign;
use crate::{Error, Result, Study};

/// The unit of a Siemens scanner's time stamps, in seconds.
pub(crate) const SIEMENS_TICK: f64 = 2.5e-3;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Header {
    pub vendor: String,
    /// Each readout names one of them.
    pub encodings: Vec<Encoding>,
    pub study: Study,
    /// Where the magnet's centre lies among the readouts' positions. It is not 0 if the table was moved.
    pub isocentre: [f64; 3],
    /// In seconds, if the header itself states it.
    pub frame_time: Option<f64>,
}

impl Header {
    pub(crate) fn is_siemens(&self) -> bool {
        self.vendor.to_lowercase().contains("siemens")
    }

    /// Whether the samples are the conjugates of what clarmor's forward FFT gives.
    pub(crate) fn has_positive_sign(&self, stated: FourierSign) -> bool {
        match stated {
            FourierSign::Auto => self.is_siemens(),
            sign => sign == FourierSign::Positive,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Encoding {
    /// The grid on which k-space was measured, oversampling included.
    pub encoded: Space,
    /// The image that the scan is meant to give.
    pub recon: Space,
    /// The line and the partition that pass through the centre of k-space.
    pub centre: [Option<usize>; 2],
    pub trajectory: Trajectory,
    pub calibration: CalibrationMode,
    pub simultaneous_slices: bool,
    /// The readout gradient of EPI, if it was sampled on its ramps.
    pub ramps: Option<Ramps>,
    /// The protocol's undersampling along y and z, and its number of slices; 0 where they are unknown.
    pub acceleration: [usize; 2],
    pub slices: usize,
}

impl Encoding {
    /// Whether the two have the same field of view, so that their samples lie on one grid.
    pub(super) fn sees_as(&self, other: &Self) -> bool {
        let mut pairs = self.encoded.field_of_view.into_iter().zip(other.encoded.field_of_view);
        pairs.all(|(own, other)| (own - other).abs() <= 0.01 * own)
    }

    pub(crate) fn require_single_slices(&self) -> Result<()> {
        if self.simultaneous_slices {
            return Err(Error::unsupported(
                "the scan is simultaneous multi-slice, which clarmor cannot separate",
            ));
        }
        Ok(())
    }
}

/// One lobe of a readout gradient. Times are in seconds, finite and not negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Ramps {
    pub up: f64,
    pub flat: f64,
    pub down: f64,
    /// From the start of the lobe to that of the first sample.
    pub delay: f64,
    /// 0 if it is the readouts' own.
    pub dwell_time: f64,
    /// Whether each ramp is a quarter of a sine wave, and not straight.
    pub is_sinusoidal: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Space {
    pub matrix: [usize; 3],
    /// In millimetres; 0 where it is unknown.
    pub field_of_view: [f64; 3],
}

impl Space {
    pub(crate) fn voxel_size(&self, axis: usize) -> Option<f64> {
        Some(self.field_of_view[axis] / self.matrix[axis] as f64).filter(|mm| mm.is_finite() && *mm > 0.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Trajectory {
    #[default]
    Cartesian,
    EchoPlanar,
    /// Radial, spiral or any other, by the file's name for it.
    Other(String),
}

/// What the readouts are that are marked as calibration alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CalibrationMode {
    /// Lines of the scan itself, and so image data too.
    Embedded,
    /// Another scan, perhaps of another contrast.
    Separate,
    #[default]
    Unstated,
}
