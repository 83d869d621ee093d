//! What a raw file says about the scan as a whole.

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Header {
    pub vendor: String,
    /// Each readout names one of them.
    pub encodings: Vec<Encoding>,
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
