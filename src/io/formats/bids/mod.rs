//! The files that BIDS puts beside a NIfTI image: `NAME.json`, with times in seconds, and `NAME.bval` and `NAME.bvec`.

mod read;
mod write;

use nalgebra::{Matrix3, Vector3};

pub(crate) use read::Sidecar;
pub(crate) use write::{occupant, write};

use crate::Geometry;

/// What BIDS calls the three axes of the voxels.
const AXIS_LETTERS: [&str; 3] = ["i", "j", "k"];
/// The names of the axes after the third, which NIfTI cannot hold and BIDS has no key for.
const VOLUME_AXES: &str = "VolumeAxes";

/// Unit vectors in the patient along the three axes of the voxels.
fn voxel_axes(geometry: &Geometry) -> [Vector3<f64>; 3] {
    geometry.steps().map(|step| Vector3::from(step).normalize())
}

/// The axes of a `.bvec` file, as columns. They are FSL's: those of the voxels, the first reversed if they are right-handed.
fn gradient_axes(geometry: &Geometry) -> Matrix3<f64> {
    let [i, j, k] = voxel_axes(geometry);
    Matrix3::from_columns(&[-i * i.cross(&j).dot(&k).signum(), j, k])
}
