//! What is known about data besides its values.

use std::sync::Arc;

use crate::{Access, Geometry, Quantity, Selection, Study};

/// Metadata that travels with an array through every process.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Meta {
    /// Where the voxels lie. For k-space, those of the image that an inverse FFT of it gives.
    pub geometry: Option<Geometry>,
    /// How the data was measured, if it comes from a scanner's raw file.
    pub acquisition: Option<Acquisition>,
    /// For k-space along a trajectory whose unit is settled: the sizes along x, y and z of the grid on which its image
    /// is solved. Files do not keep it.
    pub matrix: Option<[usize; 3]>,
    /// The time between frames of a series, in seconds.
    pub frame_time: Option<f64>,
    /// The patient, the study, the scanner and the sequence, if the file names them. Copies share it.
    pub study: Option<Arc<Study>>,
    /// Who may not read the file that the data came from, and so may not read one that it is saved to.
    pub access: Access,
    /// Its place in a scan that is worked off piece by piece. The rest of this metadata is then the whole scan's.
    pub piece: Option<Piece>,
    /// Which it is, if it was [picked](crate::io::LoadOptions::stack) from a scan of several stacks. Files do not keep it.
    pub stack: Option<Stack>,
    /// What the values measure, if they are a map. A process that [sets their type](crate::Desc::with_element) drops it.
    pub quantity: Option<Quantity>,
}

/// One of a scan's slabs or groups of parallel slices, such as one orientation of a localiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack {
    /// From 1 on.
    pub number: usize,
    /// How many the scan has.
    pub count: usize,
}

/// One piece of a scan.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// The slices and repetitions that it holds, by which messages number them.
    pub selection: Selection,
    /// Whether no other came before it, so that what holds for all pieces has yet to be logged.
    pub is_first: bool,
}

/// What a raw file says about how k-space was measured and which image it is meant to give.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Acquisition {
    /// The sizes along x, y and z to which k-space is zero-filled, to reach the intended voxel size.
    ///
    /// For a stack of stars or spirals, z counts the voxels across the encoded slab, its oversampling included.
    pub zero_fill: Option<[usize; 3]>,
    /// The sizes along x, y and z to which that image is then cropped, which removes oversampling.
    pub image_size: Option<[usize; 3]>,
    /// For Cartesian k-space, the first and the last sample that was measured along x, y and z, counted from the centre of
    /// the file's own grid. Files do not keep it.
    pub acquired: Option<[[i64; 2]; 3]>,
    /// The time between two samples of a readout, in seconds.
    pub dwell_time: Option<f64>,
    /// For EPI, the time in seconds from one line of k-space to the next along y. It is negative if they run downwards.
    /// Files do not keep it.
    pub line_time: Option<f64>,
    /// The time between two samples of the noise scan, in seconds. Noise variance goes with its inverse.
    pub noise_dwell_time: Option<f64>,
    /// How many readouts were averaged into each line of k-space, if more than one. Files do not keep it.
    pub averages: Option<f64>,
    /// Whether the file's samples were conjugated, as those of Siemens scanners are. The image's phase is then the
    /// negative of what the file's own samples give.
    pub is_conjugated: bool,
    /// If slices were excited together, how. Each slice of the k-space then holds the sum of its group, until it is
    /// reconstructed. No file keeps such k-space.
    pub bands: Option<Bands>,
}

/// Slices that were excited together. Of G groups, band b of group g is slice b·G + g.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bands {
    /// The slices in each group.
    pub count: usize,
    /// CAIPI moves each band against the next by one in so many of the folded field of view, if the file says.
    pub shift_factor: Option<usize>,
}
