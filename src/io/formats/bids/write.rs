//! An image's header becomes a sidecar. What the header does not state is left out.

use std::io::Write;
use std::path::Path;

use nalgebra::Vector3;
use serde_json::{Map, Value, json};

use super::{AXIS_LETTERS, VOLUME_AXES, gradient_axes, voxel_axes};
use crate::io::file::occupant::{Occupant, unless_forced};
use crate::io::file::staging::Staging;
use crate::io::formats::nifti::file_axes;
use crate::io::{SaveOptions, text_of};
use crate::{Axis, Data, Geometry, Result, Sequence, Study};

const SOFTWARE: &str = "ConversionSoftware";

type Fields = Map<String, Value>;

/// Writes the sidecar `path`, and the gradient table of a diffusion series. Keys that a user added to an earlier one stay.
pub(crate) fn write(
    data: &Data,
    path: &Path,
    options: &SaveOptions,
    staging: &mut Staging,
) -> Result<()> {
    let study = data.meta().study.as_deref().cloned().unwrap_or_default();
    let study = if options.anonymize {
        study.anonymized()
    } else {
        study
    };
    let earlier = own_fields(path);
    for (extension, table) in gradient_tables(data, &study.sequence) {
        let file = path.with_extension(extension);
        if earlier.is_none() && text_of(&file).is_ok_and(|old| old != table) {
            unless_forced(&file, "holds another gradient table", options.force)?;
        }
        staging.write(&file, |file| file.write_all(table.as_bytes()))?;
    }
    let mut fields = earlier.unwrap_or_default();
    for (key, value) in scanner_fields(&study)
        .into_iter()
        .chain(contrast_fields(data, &study.sequence))
        .chain(encoding_fields(data, &study.sequence))
    {
        if value.is_null() || value == "" {
            fields.remove(key);
        } else {
            fields.insert(key.to_owned(), value);
        }
    }
    staging.write(path, |file| writeln!(file, "{:#}", Value::Object(fields)))
}

/// A sidecar replaces only one of our own.
pub(crate) fn occupant(path: &Path) -> Occupant {
    own_fields(path).map_or(
        Occupant::Other("is no sidecar that clarmor wrote".into()),
        |_| Occupant::Replaceable,
    )
}

fn own_fields(path: &Path) -> Option<Fields> {
    let fields: Fields = serde_json::from_str(&text_of(path).ok()?).ok()?;
    (fields.get(SOFTWARE)? == "clarmor").then_some(fields)
}

/// To nine digits, which hides the error of converting units.
fn rounded(number: f64) -> f64 {
    format!("{number:.8e}").parse().unwrap_or(number) + 0.0
}

/// Sidecars are published with their images, so they name no patient, date or site.
fn scanner_fields(study: &Study) -> Vec<(&'static str, Value)> {
    let (system, series) = (&study.system, &study.series);
    vec![
        (SOFTWARE, json!("clarmor")),
        (
            "ConversionSoftwareVersion",
            json!(env!("CARGO_PKG_VERSION")),
        ),
        ("Modality", json!(series.modality)),
        ("Manufacturer", json!(system.vendor)),
        ("ManufacturersModelName", json!(system.model)),
        (
            "MagneticFieldStrength",
            json!(system.field_strength.map(rounded)),
        ),
        (
            "ImagingFrequency",
            json!(system.frequency.map(|hertz| rounded(hertz / 1e6))),
        ),
        ("BodyPart", json!(series.body_part)),
        ("PatientPosition", json!(series.patient_position)),
        ("SeriesDescription", json!(series.description)),
        ("ProtocolName", json!(series.protocol)),
        ("SeriesNumber", json!(series.number)),
        ("SequenceName", json!(study.sequence.name)),
    ]
}

fn contrast_fields(data: &Data, sequence: &Sequence) -> Vec<(&'static str, Value)> {
    let (shape, meta) = (data.shape(), data.meta());
    // Once a process has joined or dropped volumes, a list no longer describes them.
    let along = |axis: Axis, list: &[f64], shared: Option<f64>| match list {
        _ if list.len() != shape.size(axis) => json!(shared.map(rounded)),
        &[only] => json!(rounded(only)),
        _ => json!(Vec::from_iter(list.iter().copied().map(rounded))),
    };
    let inversion = sequence
        .inversion_time
        .filter(|&seconds| seconds > 0.0 && !sequence.is_inversion_doubtful);
    // For EPI, BIDS means the time between volumes, which is longer than TR if a volume takes several shots.
    let volume_time = meta.frame_time.filter(|&seconds| {
        sequence.displacement.is_some()
            && sequence
                .repetition_time
                .is_some_and(|excitation| seconds > 1.5 * excitation)
    });
    let further_axes = Vec::from_iter(file_axes(shape, true).iter().skip(3).map(Axis::to_string));
    vec![
        ("EchoTime", along(Axis::Echo, &sequence.echo_times, None)),
        (
            "InversionTime",
            along(Axis::Time, &sequence.inversion_times, inversion),
        ),
        (
            "FlipAngle",
            along(Axis::Time, &sequence.flip_angles, sequence.flip_angle),
        ),
        (
            "RepetitionTime",
            json!(volume_time.or(sequence.repetition_time).map(rounded)),
        ),
        (
            "RepetitionTimeExcitation",
            json!(volume_time.and(sequence.repetition_time).map(rounded)),
        ),
        (
            "SliceThickness",
            json!(sequence.slice_thickness.map(rounded)),
        ),
        (
            "PixelBandwidth",
            json!(sequence.pixel_bandwidth.map(rounded)),
        ),
        (
            "Units",
            json!(meta.quantity.map(|quantity| quantity.unit())),
        ),
        (
            VOLUME_AXES,
            json!(
                further_axes
                    .iter()
                    .any(|name| name != "time")
                    .then_some(further_axes)
            ),
        ),
    ]
}

/// What distortion correction and slice-time correction need, in the voxels of the NIfTI file.
fn encoding_fields(data: &Data, sequence: &Sequence) -> Vec<(&'static str, Value)> {
    let sizes = Vec::from_iter(
        file_axes(data.shape(), true)
            .into_iter()
            .map(|axis| data.shape().size(axis)),
    );
    let geometry = data
        .meta()
        .geometry
        .as_ref()
        .filter(|geometry| geometry.is_oriented());
    let (mut signed, mut unsigned, mut spacing, mut readout) = (None, None, None, None);
    if let Some((geometry, direction)) = geometry.zip(sequence.phase_direction) {
        let cosines = voxel_axes(geometry).map(|axis| axis.dot(&Vector3::from(direction)));
        if let Some(axis) = cosines.iter().position(|cosine| cosine.abs() > 0.999) {
            let (letter, lines) = (AXIS_LETTERS[axis], sizes[axis] as f64);
            if sequence.has_phase_polarity {
                signed = Some(format!(
                    "{letter}{}",
                    if cosines[axis] < 0.0 { "-" } else { "" }
                ));
            } else {
                unsigned = Some(letter);
            }
            spacing = sequence
                .displacement
                .map(|mm| mm / (geometry.voxel_size()[axis] * lines));
            readout = spacing.map(|seconds| seconds * (lines - 1.0));
        }
    }
    vec![
        ("PhaseEncodingDirection", json!(signed)),
        ("PhaseEncodingAxis", json!(unsigned)),
        ("EffectiveEchoSpacing", json!(spacing.map(rounded))),
        ("TotalReadoutTime", json!(readout.map(rounded))),
        (
            "SliceTiming",
            json!(geometry.and_then(|geometry| slice_timing(geometry, sizes[2], sequence))),
        ),
    ]
}

/// The time of each of the file's slices, if each lies where one was measured.
fn slice_timing(geometry: &Geometry, slices: usize, sequence: &Sequence) -> Option<Vec<f64>> {
    let [i, j, _] = voxel_axes(geometry);
    let time_of = |slice: usize| {
        let corner = Vector3::from(geometry.position([0.0, 0.0, slice as f64]));
        let is_there = |&&[x, y, z, _]: &&[f64; 4]| {
            (Vector3::new(x, y, z) - corner).dot(&i.cross(&j)).abs()
                < 0.1 * geometry.voxel_size()[2]
        };
        sequence
            .slice_times
            .iter()
            .find(is_there)
            .map(|&[.., seconds]| rounded(seconds))
    };
    (0..slices).map(time_of).collect()
}

/// The extension and text of `.bval`, and of `.bvec` if the directions are known in the patient.
fn gradient_tables(data: &Data, sequence: &Sequence) -> Vec<(&'static str, String)> {
    fn row(numbers: impl Iterator<Item = f64>) -> String {
        Vec::from_iter(numbers.map(|number| ((number * 1e6).round() / 1e6 + 0.0).to_string()))
            .join(" ")
            + "\n"
    }
    let volumes = data.shape().size(Axis::Time);
    let mut tables = Vec::new();
    // As for dcm2niix, one volume is no series.
    if volumes == 1 {
        return tables;
    }
    if sequence.b_values.len() == volumes {
        tables.push(("bval", row(sequence.b_values.iter().copied())));
    }
    if let Some(geometry) =
        data.meta().geometry.as_ref().filter(|geometry| {
            geometry.is_oriented() && sequence.diffusion_directions.len() == volumes
        })
    {
        let axes = gradient_axes(geometry);
        let component = |axis: usize| {
            row(sequence
                .diffusion_directions
                .iter()
                .map(|&direction| axes.column(axis).dot(&Vector3::from(direction))))
        };
        tables.push(("bvec", (0..3).map(component).collect()));
    }
    tables
}
