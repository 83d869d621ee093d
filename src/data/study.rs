//! Who was scanned, when, on what and how: the fields that MRD headers and DICOM share.

use std::fmt;

use crate::Axis;

/// The circumstances of a scan, which a DICOM output repeats. Empty text and `None` mean unknown.
///
/// Dates are `YYYY-MM-DD` and times `HH:MM:SS`, perhaps with a fraction. `Debug` shows nothing that
/// [`anonymized`](Self::anonymized) leaves out.
///
/// ```
/// use clarmor::{Meta, Study};
///
/// let mut study = Study::default();
/// study.patient.name = "Doe^Jane".into();
/// study.system.field_strength = Some(3.0);
/// assert!(!format!("{study:?}").contains("Doe"));
///
/// let mut meta = Meta::default();
/// meta.study = Some(study.into());
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Study {
    /// Who was scanned.
    pub patient: Patient,
    /// The study instance UID, which ties a new series to the others of the visit.
    pub uid: String,
    /// The scanner's short name for the study.
    pub id: String,
    /// The day on which the study began.
    pub date: String,
    /// The time at which the study began.
    pub time: String,
    /// What the study is called.
    pub description: String,
    /// The number of the order in the hospital's system.
    pub accession_number: String,
    /// Who asked for the study, in the form of [`Patient::name`].
    pub referring_physician: String,
    /// This scan among those of the study.
    pub series: Series,
    /// The scanner.
    pub system: Scanner,
    /// The pulse sequence.
    pub sequence: Sequence,
}

/// Who was scanned. `Debug` shows none of it.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Patient {
    /// `Family^Given`, or as the file has it.
    pub name: String,
    /// The hospital's identifier.
    pub id: String,
    /// The day of birth.
    pub birth_date: String,
    /// `F`, `M` or `O`.
    pub sex: String,
    /// In kilograms.
    pub weight: Option<f64>,
    /// In metres.
    pub height: Option<f64>,
}

/// One scan of a [`Study`]. `Debug` shows only what [`Study::anonymized`] keeps.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Series {
    /// Its number in the study.
    pub number: Option<i32>,
    /// The day on which it began.
    pub date: String,
    /// The time at which it began.
    pub time: String,
    /// What it is called.
    pub description: String,
    /// The name of the scanner's protocol.
    pub protocol: String,
    /// The UID that all series with the same patient coordinates share.
    pub frame_of_reference_uid: String,
    /// How the patient lay, as DICOM abbreviates it: `HFS` is head first, supine.
    pub patient_position: String,
    /// What was scanned, such as `BRAIN`.
    pub body_part: String,
    /// The side of a paired body part, `L` or `R`.
    pub laterality: String,
    /// DICOM's code for the kind of image, such as `MR` or `CT`. Raw files leave it empty.
    pub modality: String,
}

/// The scanner of a [`Study`]. `Debug` shows only what [`Study::anonymized`] keeps.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Scanner {
    /// Who made it.
    pub vendor: String,
    /// The maker's name for it.
    pub model: String,
    /// In tesla.
    pub field_strength: Option<f64>,
    /// The resonance frequency, in hertz.
    pub frequency: Option<f64>,
    /// Where it stands.
    pub institution: String,
    /// The institution's name for it.
    pub station: String,
    /// Its serial number.
    pub serial_number: String,
}

/// The pulse sequence of a [`Study`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sequence {
    /// The vendor's name for it, or its type.
    pub name: String,
    /// TR, in seconds.
    pub repetition_time: Option<f64>,
    /// TE in seconds, for each index along [`Axis::Echo`](crate::Axis::Echo).
    pub echo_times: Vec<f64>,
    /// TI in seconds, if all images share it.
    pub inversion_time: Option<f64>,
    /// Whether the file may state a TI although nothing was inverted, as those of `siemens_to_ismrmrd` do.
    pub is_inversion_doubtful: bool,
    /// TI in seconds for each index along [`Axis::Time`](crate::Axis::Time), if it varies.
    pub inversion_times: Vec<f64>,
    /// The b-value in s/mm² for each index along [`Axis::Time`](crate::Axis::Time), if any is above 0.
    pub b_values: Vec<f64>,
    /// The diffusion gradient for each b-value, as a unit vector in the patient (LPS). It is zero for an image with
    /// no weighting or no direction.
    pub diffusion_directions: Vec<[f64; 3]>,
    /// In degrees.
    pub flip_angle: Option<f64>,
    /// The flip angle for each index along [`Axis::Time`](crate::Axis::Time), if it varies.
    pub flip_angles: Vec<f64>,
    /// The thickness of a 2-D slice in millimetres, which may differ from the distance between slices.
    pub slice_thickness: Option<f64>,
    /// The bandwidth of the readout, in hertz per pixel.
    pub pixel_bandwidth: Option<f64>,
    /// A unit vector in the patient (LPS) along which the phase was encoded within a slice.
    pub phase_direction: Option<[f64; 3]>,
    /// Whether that points the way in which EPI displaces tissue of a higher frequency. If not, its sign means nothing.
    pub has_phase_polarity: bool,
    /// For EPI, the millimetres by which off-resonance of 1 Hz displaces tissue. Unlike an echo spacing, it holds on any grid.
    pub displacement: Option<f64>,
    /// For each slice of EPI, a point in it (LPS, millimetres) and then the seconds from the first slice of its volume.
    pub slice_times: Vec<[f64; 4]>,
    /// The factor that makes the values of a Philips series comparable with those of its other series, unless it
    /// [has been applied](crate::io::LoadOptions::philips_scale).
    pub philips_scale: Option<f64>,
}

impl Sequence {
    /// Keeps of the times and gradients along `axis` those at these `indices`, in their order. A list that lacks one of
    /// them is emptied, so with no indices all are.
    pub fn pick(&mut self, axis: Axis, indices: &[usize]) {
        fn pick<T: Copy>(list: &mut Vec<T>, indices: &[usize]) {
            let picked = indices.iter().map(|&index| list.get(index).copied());
            *list = Option::from_iter(picked).unwrap_or_default();
        }
        if axis == Axis::Echo {
            pick(&mut self.echo_times, indices);
        }
        if axis == Axis::Time {
            pick(&mut self.inversion_times, indices);
            pick(&mut self.flip_angles, indices);
            pick(&mut self.b_values, indices);
            pick(&mut self.diffusion_directions, indices);
        }
    }
}

impl Study {
    /// Only what describes the measurement: the sequence, the scanner's make and field, how the patient lay and the
    /// modality. Names, identifiers, UIDs, dates, places and text that an operator typed are left out.
    #[must_use]
    pub fn anonymized(&self) -> Self {
        let Series {
            number,
            patient_position,
            laterality,
            modality,
            ..
        } = self.series.clone();
        let Scanner {
            vendor,
            model,
            field_strength,
            frequency,
            ..
        } = self.system.clone();
        Self {
            series: Series {
                number,
                patient_position,
                laterality,
                modality,
                ..Series::default()
            },
            system: Scanner {
                vendor,
                model,
                field_strength,
                frequency,
                ..Scanner::default()
            },
            sequence: self.sequence.clone(),
            ..Self::default()
        }
    }
}

/// Compares numbers by their bits, so that a NaN from a file equals itself. Being `Eq` also lets two descriptions
/// that share one `Arc<Study>` compare by its address.
macro_rules! equal_by {
    ($type:ty: $($text:ident),*; $($number:ident),*) => {
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                let Self { $($text,)* $($number,)* } = self;
                $(*$text == other.$text)&&* $(&& bits($number).eq(bits(&other.$number)))*
            }
        }

        impl Eq for $type {}
    };
}

equal_by!(Patient: name, id, birth_date, sex; weight, height);
equal_by!(Scanner: vendor, model, institution, station, serial_number; field_strength, frequency);
equal_by!(
    Sequence: name, is_inversion_doubtful, has_phase_polarity;
    repetition_time, echo_times, inversion_time, inversion_times, b_values, diffusion_directions, flip_angle,
    slice_thickness, pixel_bandwidth, phase_direction, philips_scale, flip_angles, displacement, slice_times
);

/// A number, or any nesting of them.
trait Numbers {
    fn bits(&self) -> Vec<u64>;
}

impl Numbers for f64 {
    fn bits(&self) -> Vec<u64> {
        vec![self.to_bits()]
    }
}

impl<const N: usize> Numbers for [f64; N] {
    fn bits(&self) -> Vec<u64> {
        self.map(f64::to_bits).into()
    }
}

fn bits<'a, T: Numbers + 'a>(
    numbers: impl IntoIterator<Item = &'a T>,
) -> impl Iterator<Item = u64> {
    numbers.into_iter().flat_map(Numbers::bits)
}

/// Descriptions end up in logs and bug reports, so `Debug` shows the listed fields alone.
macro_rules! debug_only {
    ($type:ident: $($field:ident),*) => {
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type))$(.field(stringify!($field), &self.$field))*.finish_non_exhaustive()
            }
        }
    };
}

debug_only!(Study: series, system, sequence);
debug_only!(Patient:);
debug_only!(Series: number, patient_position, modality);
debug_only!(Scanner: vendor, model, field_strength, frequency);
