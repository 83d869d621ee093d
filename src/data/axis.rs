//! The names of axes.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The meaning of one dimension of an array.
///
/// They are listed as they lie in the *standard layout*, fastest first, and sort in that order. To tell what kind of
/// axis one is, ask for its [role](Self::role).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Axis {
    /// The first spatial axis; the readout in Cartesian k-space.
    X,
    /// The second spatial axis; the first phase-encoding direction.
    Y,
    /// The third spatial axis; the second phase-encoding direction of a 3-D scan.
    Z,
    /// The samples of one non-Cartesian readout, or of a noise scan.
    Sample,
    /// The readouts (spokes, interleaves) of a non-Cartesian scan.
    Shot,
    /// The components of a vector: colour channels, or coordinates of a trajectory or displacement.
    Component,
    /// Receive coils.
    Coil,
    /// Sets of coil maps, where one set cannot explain the data.
    MapSet,
    /// The time segments by which off-resonance is modelled.
    Segment,
    /// Slices that are excited together.
    Band,
    /// The curves of a temporal basis.
    Coefficient,
    /// Measurements of one image that differ in phase, so that they can be merged only as images.
    Average,
    /// Echoes (MRD's contrast).
    Echo,
    /// MRD's set: flow encodings, diffusion directions and the like.
    Set,
    /// Cardiac phases.
    CardiacPhase,
    /// Frames of a series about which nothing more is known.
    Time,
    /// Repetitions of the whole scan.
    Repetition,
    /// The weights of a regulariser, in a sweep.
    Weight,
    /// An axis with no meaning of its own, written `dim7` and so on.
    Other(u8),
    /// The planes of one volume, where each is solved as an image of its own.
    Plane,
    /// Separately excited slices or slabs.
    Slice,
}

/// What an [`Axis`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AxisRole {
    /// The voxels of an image, or the points of a Cartesian grid: x, y and z.
    Space,
    /// Measurements that lie on no grid: sample and shot.
    Sample,
    /// The components of a vector.
    Component,
    /// The ways in which one image is seen: coil and map set.
    Coil,
    /// Images that differ in contrast: echo and set.
    Contrast,
    /// Images that follow each other in time: cardiac phase, time and repetition.
    Frame,
    /// Images that differ in any other way, such as slices and averages.
    Counter,
}

const NAMES: [(Axis, &str); 20] = [
    (Axis::X, "x"),
    (Axis::Y, "y"),
    (Axis::Z, "z"),
    (Axis::Sample, "sample"),
    (Axis::Shot, "shot"),
    (Axis::Component, "component"),
    (Axis::Coil, "coil"),
    (Axis::MapSet, "map-set"),
    (Axis::Segment, "segment"),
    (Axis::Band, "band"),
    (Axis::Coefficient, "coefficient"),
    (Axis::Average, "average"),
    (Axis::Echo, "echo"),
    (Axis::Set, "set"),
    (Axis::CardiacPhase, "phase"),
    (Axis::Time, "time"),
    (Axis::Repetition, "repetition"),
    (Axis::Weight, "weight"),
    (Axis::Plane, "plane"),
    (Axis::Slice, "slice"),
];

impl Axis {
    /// The three spatial axes, fastest first.
    pub const SPACE: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

    /// What it counts.
    pub fn role(self) -> AxisRole {
        match self {
            Self::X | Self::Y | Self::Z => AxisRole::Space,
            Self::Sample | Self::Shot => AxisRole::Sample,
            Self::Component => AxisRole::Component,
            Self::Coil | Self::MapSet => AxisRole::Coil,
            Self::Coefficient | Self::Echo | Self::Set => AxisRole::Contrast,
            Self::CardiacPhase | Self::Time | Self::Repetition => AxisRole::Frame,
            Self::Segment
            | Self::Band
            | Self::Average
            | Self::Weight
            | Self::Other(_)
            | Self::Plane
            | Self::Slice => AxisRole::Counter,
        }
    }

    /// Whether this is `X`, `Y` or `Z`.
    pub fn is_spatial(self) -> bool {
        self.role() == AxisRole::Space
    }

    /// Whether it counts the points of one image or of its k-space, on a grid or off it.
    pub fn counts_points(self) -> bool {
        matches!(self.role(), AxisRole::Space | AxisRole::Sample)
    }

    /// Whether it counts whole images: contrasts, frames, slices and the like.
    pub fn counts_images(self) -> bool {
        matches!(
            self.role(),
            AxisRole::Contrast | AxisRole::Frame | AxisRole::Counter
        )
    }

    /// Whether it counts images or their coils: all that a Fourier transform treats alike.
    pub fn counts_channels(self) -> bool {
        self.counts_images() || self.role() == AxisRole::Coil
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Axis::Other(number) => write!(f, "dim{number}"),
            _ => f.write_str(
                NAMES
                    .iter()
                    .find(|(axis, _)| axis == self)
                    .map_or("?", |(_, name)| name),
            ),
        }
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace('_', "-");
        let named = NAMES
            .iter()
            .find(|(_, known)| *known == name)
            .map(|&(axis, _)| axis);
        let numbered = || name.strip_prefix("dim")?.parse().ok().map(Axis::Other);
        named.or_else(numbered).ok_or_else(|| {
            let known = NAMES.map(|(_, name)| name).join(", ");
            Error::parameter(format!(
                "there is no axis named `{text}`; the axes are {known} and dim0 to dim255"
            ))
        })
    }
}
