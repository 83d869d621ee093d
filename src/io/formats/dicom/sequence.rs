//! The pulse sequence of a whole series: the settings that all images share, and those of each volume.

use dicom_dictionary_std::tags;
use nalgebra::Vector3;

use super::attributes::Attributes;
use super::contrast::Diffusion;
use super::frame::Frame;
use super::volume::Volume;
use crate::Sequence;

/// Scanners round, and work some values out anew for each image.
const SAME: f64 = 1e-3;

/// The sequence of the first image, less the settings that do not hold for all, and with those of each volume.
pub(super) fn of_series(volume: &Volume) -> Sequence {
    let frames = &volume.frames[..];
    let mut sequence = frames[0].instance.study.sequence.clone();
    if frames
        .iter()
        .any(|frame| frame.instance.study.sequence.name != sequence.name)
    {
        sequence.name.clear();
    }
    let settings = [
        &mut sequence.repetition_time,
        &mut sequence.flip_angle,
        &mut sequence.slice_thickness,
        &mut sequence.pixel_bandwidth,
    ];
    for (index, setting) in settings.into_iter().enumerate() {
        setting.take_if(|_| shared(frames, |frame| frame.settings[index]).is_none());
    }
    sequence.philips_scale = shared(frames, |frame| frame.philips_scale);
    sequence.echo_times.clone_from(&volume.echo_times);

    let times = frames.chunks(frames.len() / volume.dims[0].1);
    sequence.slice_times = times
        .clone()
        .next()
        .and_then(slice_times)
        .unwrap_or_default();
    sequence.inversion_time = inversion_time(frames);
    if sequence.inversion_time.is_none() {
        sequence.inversion_times = times
            .clone()
            .map(inversion_time)
            .collect::<Option<_>>()
            .unwrap_or_default();
    }

    let weighting = |frames: &[&Frame]| {
        frames[0].diffusion.filter(|&first| {
            frames
                .iter()
                .all(|frame| Diffusion::agree(Some(first), frame.diffusion))
        })
    };
    let weightings: Vec<Diffusion> = times
        .map(weighting)
        .collect::<Option<_>>()
        .unwrap_or_default();
    if weightings.iter().any(|weighting| weighting.b_value > 0.0) {
        sequence.b_values = weightings
            .iter()
            .map(|weighting| weighting.b_value)
            .collect();
        if weightings.iter().all(|weighting| weighting.is_in_patient) {
            sequence.diffusion_directions = weightings
                .iter()
                .map(|weighting| weighting.direction.into())
                .collect();
        }
    }
    sequence
}

/// Where and when each slice of one volume was measured, if the slices differ in time.
fn slice_times(frames: &[&Frame]) -> Option<Vec<[f64; 4]>> {
    let times: Vec<f64> = frames
        .iter()
        .map(|frame| frame.slice_time)
        .collect::<Option<_>>()?;
    let first = times
        .iter()
        .copied()
        .reduce(f64::min)
        .filter(|&first| times.iter().any(|&time| time > first))?;
    let placed =
        |(frame, time): (&&Frame, f64)| Some(frame.plane?.position.push(time - first).into());
    frames.iter().zip(times).map(placed).collect()
}

/// The value, if all `frames` have the same.
fn shared(frames: &[&Frame], value_of: impl Fn(&Frame) -> Option<f64>) -> Option<f64> {
    let first = value_of(frames[0])?;
    let is_as_first = |frame: &&Frame| {
        value_of(frame).is_some_and(|value| (value - first).abs() <= SAME * first.abs())
    };
    frames.iter().all(is_as_first).then_some(first)
}

/// The place of an image along an axis of its series.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub index: usize,
    pub count: usize,
}

impl Place {
    /// This image's entry in a list for the axis. Once a process has dropped some images, nothing says which are left.
    fn pick<T: Copy>(self, list: &[T]) -> Option<T> {
        (list.len() == self.count).then(|| list[self.index])
    }
}

/// Writes what the MR Image module (PS3.3 C.8.3.1) says of one image's contrast.
pub(super) fn describe_image(
    sequence: &Sequence,
    echo: Place,
    frame: Place,
    image: &mut Attributes,
) {
    image.decimals(
        tags::ECHO_TIME,
        echo.pick(&sequence.echo_times).map(|seconds| seconds * 1e3),
    );

    let inversion = frame
        .pick(&sequence.inversion_times)
        .or(sequence.inversion_time);
    // RM is "research mode": a raw file does not say which of DICOM's kinds its sequence is.
    match inversion.filter(|&seconds| seconds > 0.0 && !sequence.is_inversion_doubtful) {
        Some(seconds) => image
            .code(tags::SCANNING_SEQUENCE, "IR\\RM")
            .decimals(tags::INVERSION_TIME, [seconds * 1e3]),
        None => image.code(tags::SCANNING_SEQUENCE, "RM"),
    };

    if let Some(b_value) = frame.pick(&sequence.b_values) {
        image.doubles(tags::DIFFUSION_B_VALUE, &[b_value]);
    }
    if let Some(direction) = frame.pick(&sequence.diffusion_directions) {
        image.doubles(tags::DIFFUSION_GRADIENT_ORIENTATION, &direction);
    }
}

/// Says whether the phase was encoded along the rows or the columns, unless the image has been turned off both.
pub(super) fn describe_phase_direction(
    sequence: &Sequence,
    sides: [Vector3<f64>; 2],
    image: &mut Attributes,
) {
    let Some(direction) = sequence.phase_direction.map(Vector3::from) else {
        return;
    };
    for (side, code) in sides.into_iter().zip(["ROW", "COL"]) {
        if side.normalize().dot(&direction).abs() > 0.999 {
            image.code(tags::IN_PLANE_PHASE_ENCODING_DIRECTION, code);
        }
    }
}

/// In seconds, if these frames all have the same.
fn inversion_time(frames: &[&Frame]) -> Option<f64> {
    shared(frames, |frame| frame.inversion_time).map(|ms| ms / 1e3)
}
