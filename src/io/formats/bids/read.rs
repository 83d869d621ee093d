//! A sidecar becomes part of its image's header.

use std::path::{Path, PathBuf};

use nalgebra::Vector3;
use serde_json::Value;

use super::{AXIS_LETTERS, VOLUME_AXES, gradient_axes, voxel_axes};
use crate::io::file::names::has_extension;
use crate::io::text_of;
use crate::{Axis, Error, Geometry, Meta, Result, Sequence, Study};

/// What the files beside an image state.
pub(crate) struct Sidecar {
    fields: Value,
    b_values: Vec<f64>,
    /// The three rows of the table, one after the other.
    gradients: Vec<f64>,
}

impl Sidecar {
    /// The files beside `image`. One that cannot be read is passed over with a warning, since the image is whole without it.
    pub(crate) fn beside(image: &Path) -> Self {
        fn parsed<T: Default>(path: PathBuf, parse: impl Fn(&str) -> Result<T, String>) -> T {
            if !path.is_file() {
                return T::default();
            }
            let content = text_of(&path)
                .and_then(|text| parse(&text).map_err(|problem| Error::format(&path, problem)));
            content
                .inspect_err(|error| log::warn!("{error}; it is ignored"))
                .unwrap_or_default()
        }
        let stem = if has_extension(image, ".gz") {
            image.with_extension("")
        } else {
            image.to_owned()
        };
        let sidecar = Self {
            fields: parsed(stem.with_extension("json"), |text| {
                serde_json::from_str(text).map_err(|cause| format!("is no JSON: {cause}"))
            }),
            b_values: parsed(
                stem.with_extension("bval"),
                |text| Ok(table(text)?.concat()),
            ),
            gradients: parsed(stem.with_extension("bvec"), |text| {
                table(text).map(in_three_rows)
            }),
        };
        // Fits rest on these.
        for key in ["EchoTime", "InversionTime", "RepetitionTime", "FlipAngle"] {
            if !sidecar.fields[key].is_null() && sidecar.numbers(key).is_empty() {
                log::warn!(
                    "{key} in {} holds something other than numbers; it is ignored",
                    stem.with_extension("json").display()
                );
            }
        }
        sidecar
    }

    /// Names the axes of the volumes, which have these `sizes`, if the sidecar fits them.
    pub(crate) fn name_volumes(&self, axes: &mut [Axis], sizes: &[usize]) {
        let names = self.fields[VOLUME_AXES].as_array().into_iter().flatten();
        let named: Vec<Axis> = names
            .filter_map(|name| name.as_str()?.parse().ok())
            .collect();
        let is_new = |(index, axis): (usize, &Axis)| {
            ![Axis::X, Axis::Y, Axis::Z, Axis::Component].contains(axis)
                && !named[..index].contains(axis)
        };
        let echoes = self.numbers("EchoTime");
        if named.len() == axes.len() && named.iter().enumerate().all(is_new) {
            axes.copy_from_slice(&named);
        } else if sizes == [echoes.len()] && echoes.iter().any(|&time| time != echoes[0]) {
            axes[0] = Axis::Echo;
        }
    }

    /// Completes the header of an image with these `sizes`, fastest first.
    pub(crate) fn describe(self, meta: &mut Meta, sizes: &[usize]) {
        let text = |key: &str| self.fields[key].as_str().unwrap_or_default().to_owned();
        let mut study = Study::default();
        study.system.vendor = text("Manufacturer");
        study.system.model = text("ManufacturersModelName");
        study.system.field_strength = self.number("MagneticFieldStrength");
        study.system.frequency = self
            .number("ImagingFrequency")
            .map(|megahertz| megahertz * 1e6);
        study.series.modality = text("Modality");
        study.series.body_part = text("BodyPart");
        study.series.patient_position = text("PatientPosition");
        study.series.description = text("SeriesDescription");
        study.series.protocol = text("ProtocolName");
        study.series.number = self.number("SeriesNumber").map(|number| number as i32);
        let list = |key| {
            Some(self.numbers(key))
                .filter(|list| list.len() > 1)
                .unwrap_or_default()
        };
        study.sequence = Sequence {
            name: text("SequenceName"),
            echo_times: self.numbers("EchoTime"),
            inversion_time: self.number("InversionTime"),
            inversion_times: list("InversionTime"),
            flip_angle: self.number("FlipAngle"),
            flip_angles: list("FlipAngle"),
            repetition_time: self
                .number("RepetitionTimeExcitation")
                .or(self.number("RepetitionTime")),
            slice_thickness: self.number("SliceThickness"),
            pixel_bandwidth: self.number("PixelBandwidth"),
            b_values: self.b_values.clone(),
            ..Sequence::default()
        };
        if let Some(geometry) = meta
            .geometry
            .as_ref()
            .filter(|geometry| geometry.is_oriented())
        {
            self.place(
                &mut study.sequence,
                geometry,
                std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)),
            );
        }
        meta.study = (study != Study::default()).then(|| study.into());
    }

    /// Turns what the sidecar states along the voxels' axes into directions and places in the patient.
    fn place(&self, sequence: &mut Sequence, geometry: &Geometry, sizes: [usize; 3]) {
        let signed = self.fields["PhaseEncodingDirection"].as_str();
        let code = signed
            .or(self.fields["PhaseEncodingAxis"].as_str())
            .unwrap_or_default();
        if let Some(axis) = AXIS_LETTERS
            .iter()
            .position(|letter| code.starts_with(letter))
        {
            let (sign, lines) = (
                if code.ends_with('-') { -1.0 } else { 1.0 },
                sizes[axis] as f64,
            );
            sequence.phase_direction = Some((voxel_axes(geometry)[axis] * sign).into());
            sequence.has_phase_polarity = signed.is_some();
            let spacing = self.number("EffectiveEchoSpacing").or(self
                .number("TotalReadoutTime")
                .map(|seconds| seconds / (lines - 1.0)));
            sequence.displacement = spacing
                .map(|seconds| seconds * lines * geometry.voxel_size()[axis])
                .filter(|mm| mm.is_finite());
        }

        let (mut times, order) = (
            self.numbers("SliceTiming"),
            self.fields["SliceEncodingDirection"]
                .as_str()
                .unwrap_or("k"),
        );
        if order == "k-" {
            times.reverse();
        }
        if times.len() == sizes[2] && order.starts_with('k') {
            let placed = |(slice, seconds): (usize, f64)| {
                let [x, y, z] = geometry.position([0.0, 0.0, slice as f64]);
                [x, y, z, seconds]
            };
            sequence.slice_times = times.into_iter().enumerate().map(placed).collect();
        }

        let volumes = self.b_values.len();
        if self.gradients.len() == 3 * volumes {
            let in_patient = |volume: usize| {
                <[f64; 3]>::from(
                    gradient_axes(geometry)
                        * Vector3::from_fn(|axis, _| self.gradients[axis * volumes + volume]),
                )
            };
            sequence.diffusion_directions = (0..volumes).map(in_patient).collect();
        }
    }

    /// One number or a list of them, perhaps in quotes.
    fn numbers(&self, key: &str) -> Vec<f64> {
        let field = &self.fields[key];
        let items = field
            .as_array()
            .map_or(std::slice::from_ref(field), Vec::as_slice);
        let number = |item: &Value| {
            item.as_f64().or_else(|| {
                item.as_str()?
                    .trim()
                    .parse()
                    .ok()
                    .filter(|number: &f64| number.is_finite())
            })
        };
        Option::from_iter(items.iter().map(number)).unwrap_or_default()
    }

    fn number(&self, key: &str) -> Option<f64> {
        <[f64; 1]>::try_from(self.numbers(key))
            .ok()
            .map(|[only]| only)
    }
}

/// The rows of numbers in a text.
fn table(text: &str) -> Result<Vec<Vec<f64>>, String> {
    let number = |word: &str| {
        word.parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .ok_or_else(|| {
                format!(
                    "holds `{}`, which is no number",
                    word.chars().take(40).collect::<String>().escape_debug()
                )
            })
    };
    let lines = text
        .split(['\n', '\r'])
        .filter(|line| !line.trim().is_empty());
    lines
        .map(|line| line.split_whitespace().map(number).collect())
        .collect()
}

/// Some programs write a row for each volume instead.
fn in_three_rows(rows: Vec<Vec<f64>>) -> Vec<f64> {
    if rows.len() == 3 {
        return rows.concat();
    }
    (0..3)
        .flat_map(|axis| {
            rows.iter()
                .filter(|row| row.len() == 3)
                .map(move |row| row[axis])
        })
        .collect()
}
