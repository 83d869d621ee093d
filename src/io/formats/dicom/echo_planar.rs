//! How an echo-planar image is distorted, and when its slice was measured. Each vendor says so in elements of its own.

use std::io::Read;

use dicom_dictionary_std::tags;
use flate2::read::GzDecoder;

use super::csa::Csa;
use super::dataset::DataSet;
use super::vendors::{ge, united_imaging};
use crate::Sequence;
use crate::io::file::source::Endian;

/// GE's protocol is a few kilobytes of text.
const MOST_PROTOCOL_BYTES: u64 = 1 << 16;

pub(super) fn is_echo_planar(header: &DataSet) -> bool {
    header.lists(tags::SCANNING_SEQUENCE, "EP")
        || header.lists(tags::ECHO_PLANAR_PULSE_SEQUENCE, "YES")
}

/// Gives the phase direction, which runs along the rows (`side` 0) or down the columns, its sign and its displacement.
pub(super) fn describe(header: &DataSet, side: usize, sequence: &mut Sequence) {
    let csa = Csa::of(header);
    let of_siemens = |name| csa.numbers(name).first().copied();
    let is_forward = of_siemens("PhaseEncodingDirectionPositive").map(|flag| flag == 1.0);
    if let Some(is_forward) = is_forward.or_else(|| is_ge_forward(header).filter(|_| side == 1)) {
        sequence.has_phase_polarity = true;
        sequence.phase_direction = sequence
            .phase_direction
            .map(|direction| direction.map(|cosine| if is_forward { cosine } else { -cosine }));
    }
    // The reciprocal of the bandwidth of a pixel: the time that the lines of k-space would take if all were measured.
    let duration = of_siemens("BandwidthPerPixelPhaseEncode")
        .map(f64::recip)
        .or_else(|| {
            let lines = header
                .numbers::<4>(tags::ACQUISITION_MATRIX)
                .map(|[.., rows, columns]| rows.max(columns))?;
            let readout = ge_readout_time(header, lines).or_else(|| {
                let tile = header
                    .items(header.find(united_imaging::TILES)?)
                    .next()?
                    .ok()?;
                Some(tile.number(tags::ACQUISITION_DURATION)? / 1e3)
            })?;
            // A grid is not interpolated. Any other image has as many pixels across the field of view as it states.
            let pixels = if header.find(united_imaging::TILES).is_some() {
                lines
            } else {
                header.number([tags::COLUMNS, tags::ROWS][side])?
            };
            // GE pads a rectangular field of view to a square.
            Some(readout / (lines - 1.0) * pixels).filter(|_| {
                header
                    .number(tags::PERCENT_PHASE_FIELD_OF_VIEW)
                    .is_none_or(|share| share == 100.0)
            })
        });
    let pixel_size = header
        .numbers::<2>(tags::PIXEL_SPACING)
        .map(|spacing| spacing[1 - side]);
    sequence.displacement = duration
        .zip(pixel_size)
        .map(|(seconds, mm)| seconds * mm)
        .filter(|&mm| mm > 0.0 && mm.is_finite());
}

/// The seconds from the first of so many `lines` to the last. GE rounds the number of echoes up.
fn ge_readout_time(header: &DataSet, lines: f64) -> Option<f64> {
    let share = header.private_number(ge::ASSET_FACTORS).unwrap_or(1.0);
    let multiple = if header.lists(tags::SCAN_OPTIONS, "PFF") {
        4.0
    } else {
        2.0
    };
    let echoes = (lines * share / multiple - 1e-3).ceil() * multiple;
    Some((echoes - 1.0) * header.private_number(ge::ECHO_SPACING)? / 1e6)
}

/// Whether GE's phase encoding runs down the columns. Before release 28, only a block of binary fields tells.
fn is_ge_forward(header: &DataSet) -> Option<bool> {
    let block = header.bytes(header.find(ge::USER_DATA)?)?;
    match header
        .code(tags::RECTILINEAR_PHASE_ENCODE_REORDERING)
        .as_str()
    {
        "LINEAR" => return Some(true),
        "REVERSE_LINEAR" => return Some(false),
        _ => {}
    }
    let fields = block.get(usize::from(Endian::Little.get::<u16>(block, 24)?)..)?;
    let version = Endian::Little
        .get::<f32>(fields, 0)
        .filter(|version| (5.0..40.0).contains(version))?;
    let (fields, line_order) = if version >= 25.002 {
        (fields.get(0x4c..)?, 0x394 - 0x8c)
    } else {
        (fields, 0x394)
    };
    let short = |at| Endian::Little.get::<u16>(fields, at);
    let (is_flipped, is_bottom_up) = (short(0x30)? & 4 != 0, short(line_order)? == 2);
    (short(0x3a)? & 0x800 != 0).then_some(is_flipped == is_bottom_up)
}

/// When a slice of GE's plain fMRI was measured, which follows from its protocol. Other schemes are left unknown.
pub(super) fn ge_slice_time(header: &DataSet) -> Option<f64> {
    let mut text = Vec::new();
    // A length of four bytes comes before the gzipped text.
    let packed = header
        .bytes(
            header
                .find(ge::PROTOCOL)
                .filter(|_| is_echo_planar(header))?,
        )?
        .get(4..)?;
    GzDecoder::new(packed)
        .take(MOST_PROTOCOL_BYTES)
        .read_to_end(&mut text)
        .ok()?;
    let text = String::from_utf8_lossy(&text);
    let field = |name: &str| {
        text.lines().find_map(|line| {
            Some(
                line.strip_prefix(name)?
                    .strip_prefix(' ')?
                    .trim()
                    .trim_matches('"'),
            )
        })
    };
    let is_plain = field("DELACQ").is_none_or(|delay| ["0", "Minimum"].contains(&delay))
        && header
            .private_number(ge::BANDS)
            .is_none_or(|bands| bands <= 1.0)
        && !header
            .code(header.find(ge::INTERNAL_SEQUENCE_NAME)?)
            .contains("EPI2");
    let slices = field("NOSLC")?
        .parse::<usize>()
        .ok()
        .filter(|&slices| slices > 0 && is_plain)?;
    let slice = (header.number(tags::INSTANCE_NUMBER)? as usize).checked_sub(1)? % slices;
    let turn = match field("SLICEORDER")? {
        "0" => slice,
        "1" => slice / 2 + slice % 2 * slices.div_ceil(2),
        _ => return None,
    };
    Some(header.number(tags::REPETITION_TIME)? / 1e3 * turn as f64 / slices as f64)
}

/// `AcquisitionTime`, whose digits are hours, minutes and seconds.
pub(super) fn seconds_of_day(header: &DataSet) -> Option<f64> {
    let digits: f64 = header.code(tags::ACQUISITION_TIME).parse().ok()?;
    Some((digits / 1e4).floor() * 3600.0 + (digits / 100.0).floor() % 100.0 * 60.0 + digits % 100.0)
}
