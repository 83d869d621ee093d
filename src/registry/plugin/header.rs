//! What a formula can ask of an array's header. Lengths are in millimetres, and times in milliseconds.

use super::formula::Number;
use crate::{Axis, Desc};

/// The fields that stand alone, and those that need an axis or an index after them.
const NUMBERS: [&str; 7] = [
    "repetition_time",
    "inversion_time",
    "flip_angle",
    "dwell_time",
    "frame_time",
    "field_strength",
    "echo_times.count",
];
const ALONG_AXES: [&str; 3] = ["voxel_size", "first_acquired", "last_acquired"];
const ECHO_TIME: &str = "echo_time.";

/// What follows the array's name in that of the pointer to all its echo times.
pub(super) const ECHO_TIMES: &str = "_echo_times";

/// One field of a header.
#[derive(Clone, Copy)]
pub(super) enum Field<'a> {
    Number(&'a str),
    Along(&'a str, usize),
    EchoTime(usize),
}

impl<'a> Field<'a> {
    /// The field of this name, such as `voxel_size.x`, if there is one.
    pub(super) fn named(name: &'a str) -> Option<Self> {
        if NUMBERS.contains(&name) {
            return Some(Self::Number(name));
        }
        if let Some(index) = name.strip_prefix(ECHO_TIME) {
            return index.parse().ok().map(Self::EchoTime);
        }
        let (field, axis) = name
            .split_once('.')
            .filter(|(field, _)| ALONG_AXES.contains(field))?;
        // The third direction of a stack is that of its slices.
        let axis = if (field, axis) == ("voxel_size", "slice") {
            "z"
        } else {
            axis
        };
        Some(Self::Along(
            field,
            Axis::SPACE
                .iter()
                .position(|known| known.to_string() == axis)?,
        ))
    }

    /// Its value, if the header states it.
    pub(super) fn of(self, desc: &Desc) -> Option<Number> {
        let meta = desc.meta();
        let (study, acquisition) = (meta.study.as_deref(), meta.acquisition.as_ref());
        let real = match self {
            Self::EchoTime(index) => *echo_times(desc).get(index)?,
            Self::Along("voxel_size", axis) => meta.geometry.as_ref()?.voxel_size()[axis],
            Self::Along(end, axis) => {
                return Some(Number::Integer(
                    acquisition?.acquired?[axis][usize::from(end == "last_acquired")],
                ));
            }
            Self::Number("echo_times.count") => {
                return Some(Number::Integer(echo_times(desc).len() as i64));
            }
            Self::Number("repetition_time") => 1e3 * study?.sequence.repetition_time?,
            Self::Number("inversion_time") => 1e3 * study?.sequence.inversion_time?,
            Self::Number("flip_angle") => study?.sequence.flip_angle?,
            Self::Number("field_strength") => study?.system.field_strength?,
            Self::Number("dwell_time") => 1e3 * acquisition?.dwell_time?,
            Self::Number(_) => 1e3 * meta.frame_time?,
        };
        Some(Number::Real(real))
    }
}

/// Those of its echoes. A list of another length than their axis is left over from other data.
pub(super) fn echo_times(desc: &Desc) -> Vec<f64> {
    let stated = desc
        .meta()
        .study
        .iter()
        .map(|study| &study.sequence.echo_times);
    let fitting = stated.filter(|times| times.len() == desc.shape().size(Axis::Echo));
    fitting.flatten().map(|seconds| 1e3 * seconds).collect()
}
