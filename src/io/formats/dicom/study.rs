//! A [`Study`] from a header, and into one.

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_encoding::text::{SpecificCharacterSet, TextCodec};

use super::attributes::{Attributes, is_uid, new_uid};
use super::dataset::DataSet;
use super::echo_planar;
use super::frame::directions;
use crate::Study;

pub(super) const SECONDS_IN_A_DAY: f64 = 86_400.0;

/// Where a study has the value of an element.
type Field<T> = fn(&mut Study) -> &mut T;

const TEXTS: [(Tag, Field<String>); 18] = [
    (tags::PATIENT_NAME, |study| &mut study.patient.name),
    (tags::PATIENT_ID, |study| &mut study.patient.id),
    (tags::PATIENT_SEX, |study| &mut study.patient.sex),
    (tags::STUDY_ID, |study| &mut study.id),
    (tags::STUDY_DESCRIPTION, |study| &mut study.description),
    (tags::ACCESSION_NUMBER, |study| &mut study.accession_number),
    (tags::REFERRING_PHYSICIAN_NAME, |study| {
        &mut study.referring_physician
    }),
    (tags::SERIES_DESCRIPTION, |study| {
        &mut study.series.description
    }),
    (tags::PROTOCOL_NAME, |study| &mut study.series.protocol),
    (tags::PATIENT_POSITION, |study| {
        &mut study.series.patient_position
    }),
    (tags::BODY_PART_EXAMINED, |study| {
        &mut study.series.body_part
    }),
    (tags::MODALITY, |study| &mut study.series.modality),
    (tags::MANUFACTURER, |study| &mut study.system.vendor),
    (tags::MANUFACTURER_MODEL_NAME, |study| {
        &mut study.system.model
    }),
    (tags::INSTITUTION_NAME, |study| {
        &mut study.system.institution
    }),
    (tags::STATION_NAME, |study| &mut study.system.station),
    (tags::DEVICE_SERIAL_NUMBER, |study| {
        &mut study.system.serial_number
    }),
    (tags::SEQUENCE_NAME, |study| &mut study.sequence.name),
];

const UIDS: [(Tag, Field<String>); 2] = [
    (tags::STUDY_INSTANCE_UID, |study| &mut study.uid),
    (tags::FRAME_OF_REFERENCE_UID, |study| {
        &mut study.series.frame_of_reference_uid
    }),
];

const DATES: [(Tag, Field<String>); 3] = [
    (tags::PATIENT_BIRTH_DATE, |study| {
        &mut study.patient.birth_date
    }),
    (tags::STUDY_DATE, |study| &mut study.date),
    (tags::SERIES_DATE, |study| &mut study.series.date),
];

const TIMES: [(Tag, Field<String>); 2] = [
    (tags::STUDY_TIME, |study| &mut study.time),
    (tags::SERIES_TIME, |study| &mut study.series.time),
];

/// With DICOM's unit in the study's.
const NUMBERS: [(Tag, f64, Field<Option<f64>>); 8] = [
    (tags::PATIENT_WEIGHT, 1.0, |study| &mut study.patient.weight),
    (tags::PATIENT_SIZE, 1.0, |study| &mut study.patient.height),
    (tags::MAGNETIC_FIELD_STRENGTH, 1.0, |study| {
        &mut study.system.field_strength
    }),
    (tags::IMAGING_FREQUENCY, 1e6, |study| {
        &mut study.system.frequency
    }),
    (tags::REPETITION_TIME, 1e-3, |study| {
        &mut study.sequence.repetition_time
    }),
    (tags::PIXEL_BANDWIDTH, 1.0, |study| {
        &mut study.sequence.pixel_bandwidth
    }),
    (tags::FLIP_ANGLE, 1.0, |study| {
        &mut study.sequence.flip_angle
    }),
    (tags::SLICE_THICKNESS, 1.0, |study| {
        &mut study.sequence.slice_thickness
    }),
];

/// The elements that a file must have even where they are empty.
const REQUIRED: [Tag; 11] = [
    tags::PATIENT_NAME,
    tags::PATIENT_ID,
    tags::PATIENT_BIRTH_DATE,
    tags::PATIENT_SEX,
    tags::STUDY_ID,
    tags::STUDY_DATE,
    tags::STUDY_TIME,
    tags::ACCESSION_NUMBER,
    tags::REFERRING_PHYSICIAN_NAME,
    tags::PATIENT_POSITION,
    tags::MANUFACTURER,
];

/// All but what differs between the images of a series.
pub(super) fn read(header: &DataSet) -> Study {
    let mut study = Study::default();
    for (tag, field) in TEXTS.into_iter().chain(UIDS) {
        *field(&mut study) = text(header, tag);
    }
    for (tag, field) in DATES {
        let digits = date_digits(&header.code(tag));
        *field(&mut study) = digits.map_or(String::new(), |day| {
            [&day[..4], &day[4..6], &day[6..]].join("-")
        });
    }
    for (tag, field) in TIMES {
        *field(&mut study) =
            seconds_of_day(&header.code(tag)).map_or(String::new(), |seconds| clock(seconds, ":"));
    }
    for (tag, unit, field) in NUMBERS {
        *field(&mut study) = header
            .number(tag)
            .filter(|&number| number > 0.0)
            .map(|number| number * unit);
    }
    study.series.number = header
        .number(tags::SERIES_NUMBER)
        .map(|number| number as i32);
    let sides = [tags::IMAGE_LATERALITY, tags::LATERALITY].map(|tag| header.code(tag));
    study.series.laterality = sides
        .into_iter()
        .find(|side| is_side(side))
        .unwrap_or_default();
    let side = match header
        .code(tags::IN_PLANE_PHASE_ENCODING_DIRECTION)
        .as_str()
    {
        "ROW" => Some(0),
        "COL" | "COLUMN" => Some(1),
        _ => None,
    };
    study.sequence.phase_direction = side.and_then(|side| Some(directions(header)?[side].into()));
    if let Some(side) = side.filter(|_| echo_planar::is_echo_planar(header)) {
        echo_planar::describe(header, side, &mut study.sequence);
    }
    study
}

/// All but the series' number and what differs between images. A value that DICOM cannot hold is left out, and a UID made anew.
pub(super) fn write(mut study: Study, attributes: &mut Attributes) {
    study.patient.sex = study.patient.sex.trim().to_uppercase();
    if !["F", "M", "O"].contains(&study.patient.sex.as_str()) {
        study.patient.sex.clear();
    }
    for tag in REQUIRED {
        attributes.code(tag, "");
    }
    // `Laterality` must be there for a paired body part, and absent for any other, unless this element takes its
    // place (PS3.3 C.7.3.1). Raw files do not say which kind theirs is.
    let side = &study.series.laterality;
    attributes.code(
        tags::IMAGE_LATERALITY,
        if is_side(side) { side } else { "" },
    );
    for (tag, field) in TEXTS {
        if !field(&mut study).is_empty() {
            attributes.text(tag, field(&mut study));
        }
    }
    for (tag, field) in UIDS {
        attributes.code(
            tag,
            &Some(field(&mut study).clone())
                .filter(|uid| is_uid(uid))
                .unwrap_or_else(new_uid),
        );
    }
    for (tag, field) in DATES {
        if let Some(digits) = date_digits(field(&mut study)) {
            attributes.code(tag, &digits);
        }
    }
    for (tag, field) in TIMES {
        if let Some(seconds) = seconds_of_day(field(&mut study)) {
            attributes.code(tag, &clock(seconds, ""));
        }
    }
    for (tag, unit, field) in NUMBERS {
        if let Some(number) = field(&mut study).filter(|&number| number > 0.0) {
            attributes.decimals(tag, [number / unit]);
        }
    }
}

fn is_side(code: &str) -> bool {
    code == "L" || code == "R"
}

/// Text in the file's character set. With none stated it is ASCII, which `dicom-encoding` widens to Latin-1.
pub(super) fn text(header: &DataSet, tag: Tag) -> String {
    let (bytes, sets) = (
        header.bytes(tag).unwrap_or_default(),
        header.code(tags::SPECIFIC_CHARACTER_SET),
    );
    let decode = |code: &str| match code.trim() {
        // Latin-5 and Latin-9 (PS3.3 table C.12-2), which `dicom-encoding` lacks.
        "ISO_IR 148" | "ISO 2022 IR 148" => {
            Some(encoding_rs::WINDOWS_1254.decode(bytes).0.into_owned())
        }
        "ISO_IR 203" | "ISO 2022 IR 203" => {
            Some(encoding_rs::ISO_8859_15.decode(bytes).0.into_owned())
        }
        code => SpecificCharacterSet::from_code(code)?.decode(bytes).ok(),
    };
    let text = sets
        .rsplit('\\')
        .chain(["ISO_IR 6"])
        .find_map(decode)
        .unwrap_or_default();
    // ISO 2022's switches to Korean, Chinese, Latin-5 and Latin-9, which the decoders leave in.
    let text = ["\x1b$)C", "\x1b$)A", "\x1b-M", "\x1b-b"]
        .into_iter()
        .fold(text, |text, switch| text.replace(switch, ""));
    text.trim_matches([' ', '\0']).to_owned()
}

/// YYYYMMDD, from a date with or without separators.
fn date_digits(date: &str) -> Option<String> {
    let digits: String = date.chars().filter(char::is_ascii_digit).take(8).collect();
    let number = |range| {
        digits
            .get(range)
            .and_then(|part: &str| part.parse::<u8>().ok())
    };
    let is_date = (1..=12).contains(&number(4..6)?) && (1..=31).contains(&number(6..8)?);
    is_date.then_some(digits)
}

/// From HHMMSS.FFFFFF with or without colons. All but the hour may be missing, and a time zone is ignored.
pub(super) fn seconds_of_day(time: &str) -> Option<f64> {
    let time = time.trim().split(['+', '-', 'Z']).next()?.replace(':', "");
    let part = |digits: Option<&str>, limit: f64| match digits.unwrap_or_default() {
        "" => Some(0.0),
        digits => digits
            .parse()
            .ok()
            .filter(|number| (0.0..limit).contains(number)),
    };
    let hours = part(Some(time.get(..2)?), 24.0)?;
    Some(3600.0 * hours + 60.0 * part(time.get(2..4), 60.0)? + part(time.get(4..), 61.0)?)
}

/// The time of day, to the microsecond if it is no whole second.
pub(super) fn clock(seconds: f64, separator: &str) -> String {
    let micros = (seconds * 1e6).round().rem_euclid(SECONDS_IN_A_DAY * 1e6) as u64;
    let (whole, fraction) = (micros / 1_000_000, micros % 1_000_000);
    let time = [whole / 3600, whole / 60 % 60, whole % 60]
        .map(|part| format!("{part:02}"))
        .join(separator);
    if fraction == 0 {
        time
    } else {
        format!("{time}.{fraction:06}")
    }
}
