//! What a file says of each of its 2-D images: where it lies, when it was taken, and what its values mean.

use std::sync::Arc;

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use nalgebra::Vector3;

use super::dataset::{DataSet, Fault};
use super::file::{File, PixelElement};
use super::pixels::Pixels;
use super::{mosaic, study};
use crate::{Result, Study};

/// The functional groups in which an enhanced file keeps what a classic one has in its header.
const FUNCTIONAL_GROUPS: [Tag; 9] = [
    tags::PLANE_POSITION_SEQUENCE,
    tags::PLANE_ORIENTATION_SEQUENCE,
    tags::PIXEL_MEASURES_SEQUENCE,
    tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE,
    tags::FRAME_CONTENT_SEQUENCE,
    tags::CARDIAC_SYNCHRONIZATION_SEQUENCE,
    tags::MR_ECHO_SEQUENCE,
    tags::MR_IMAGE_FRAME_TYPE_SEQUENCE,
    tags::MR_TIMING_AND_RELATED_PARAMETERS_SEQUENCE,
];

/// What the frames of one file share.
pub(super) struct Instance {
    pub file: File,
    pub uid: String,
    pub pixels: Pixels,
    pub study: Study,
    /// The seconds between frames, if the file states them or the sequence implies them.
    pub frame_time: Option<f64>,
}

#[derive(Clone)]
pub(super) struct Frame {
    pub instance: Arc<Instance>,
    /// Which of the file's frames holds it, and at which column and row it starts there.
    pub index: usize,
    pub corner: [usize; 2],
    /// Columns and rows.
    pub size: [usize; 2],
    pub plane: Option<Plane>,
    /// The millimetres between columns, and between rows.
    pub pixel_size: Option<[f64; 2]>,
    /// The millimetres to the next slice, as far as one image can tell.
    pub slice_spacing: Option<f64>,
    /// value = slope · stored + intercept
    pub rescale: [f64; 2],
    /// `phase`, `real` or `imaginary`, and empty for any other image.
    pub part: &'static str,
    /// TE in milliseconds, and the echo's number; 0 where they are not stated.
    pub echo: [f64; 2],
    /// TR, TI, the flip angle and the slice thickness, as the file states them.
    pub settings: [Option<f64>; 4],
    /// The values of `ImageType`, or of an enhanced file's `FrameType`.
    pub kind: String,
    pub moment: Moment,
}

#[derive(Clone, Copy)]
pub(super) struct Plane {
    /// The centre of the first pixel.
    pub position: Vector3<f64>,
    /// Unit vectors along a row, and down a column.
    pub directions: [Vector3<f64>; 2],
}

impl Plane {
    pub(super) fn normal(&self) -> Vector3<f64> {
        self.directions[0].cross(&self.directions[1]).normalize()
    }
}

/// What orders the images of one place in time, the most telling first. No vendor fills in all of it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Moment {
    pub temporal_position: Option<f64>,
    acquisition: Option<f64>,
    /// The day as the number YYYYMMDD, and the seconds since its start.
    date: Option<f64>,
    pub time: Option<f64>,
    /// In seconds.
    pub trigger: Option<f64>,
    pub instance: Option<f64>,
    index: usize,
}

/// The images of a file: one, the frames of a multi-frame file, or the tiles of a mosaic.
pub(super) fn frames(file: &File, header: &DataSet, place: PixelElement) -> Result<Vec<Frame>> {
    let damaged = |fault: Fault| fault.in_file(&file.path);
    let pixels = Pixels::describe(file, header, place)?;
    let shared = header.items(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE).next();
    let shared = with_groups(header, shared).map_err(damaged)?;
    let mut items = header.items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE).peekable();
    let is_enhanced = items.peek().is_some();

    let first = with_groups(&shared, items.next()).map_err(damaged)?;
    let (uid, study) = (header.code(tags::SOP_INSTANCE_UID), study::read(&first));
    let instance =
        Arc::new(Instance { file: file.clone(), uid, pixels, study, frame_time: frame_time(&first) });
    let mut frames = vec![Frame::new(&instance, &first, 0)?];
    for index in 1..instance.pixels.frames {
        let item = items.next();
        if is_enhanced && item.is_none() {
            return Err(
                file.damaged(format!("it has {} frames and describes {index}", instance.pixels.frames))
            );
        }
        frames.push(Frame::new(&instance, &with_groups(&shared, item).map_err(damaged)?, index)?);
    }

    if header.lists(tags::IMAGE_TYPE, "VFRAME") {
        return Err(file.unsupported("a United Imaging grid of slices"));
    }
    if let ([whole], true) = (&frames[..], header.lists(tags::IMAGE_TYPE, "MOSAIC")) {
        return mosaic::tiles(whole, header);
    }
    if !is_enhanced && frames.len() > 1 {
        // The older kinds of multi-frame file are films, or stacks whose one position is not that of each slice.
        let is_film =
            [tags::FRAME_TIME, tags::FRAME_TIME_VECTOR].iter().any(|&tag| header.bytes(tag).is_some());
        for frame in &mut frames {
            frame.moment.temporal_position = is_film.then_some(frame.index as f64);
            frame.plane.take_if(|_| !is_film);
        }
    }
    Ok(frames)
}

/// `outer`, overridden by the functional groups in `item`.
fn with_groups<'a>(
    outer: &'a DataSet<'a>,
    item: Option<Result<DataSet<'a>, Fault>>,
) -> Result<DataSet<'a>, Fault> {
    let (mut merged, item) = (DataSet::within(outer), item.transpose()?.unwrap_or_default());
    for group in FUNCTIONAL_GROUPS.into_iter().filter_map(|tag| item.items(tag).next()) {
        merged.absorb(group?);
    }
    Ok(merged)
}

/// An echo-planar scan takes one volume in each TR.
fn frame_time(header: &DataSet) -> Option<f64> {
    let is_echo_planar =
        header.lists(tags::SCANNING_SEQUENCE, "EP") || header.lists(tags::ECHO_PLANAR_PULSE_SEQUENCE, "YES");
    let repetition = || header.number(tags::REPETITION_TIME).filter(|_| is_echo_planar);
    header.number(tags::FRAME_TIME).or_else(repetition).filter(|&ms| ms > 0.0).map(|ms| ms / 1e3)
}

impl Frame {
    fn new(instance: &Arc<Instance>, header: &DataSet, index: usize) -> Result<Self> {
        let factor = |tag, neutral| match header.number(tag) {
            None if !header.code(tag).is_empty() => Err(instance.file.damaged("its rescaling is no number")),
            number => Ok(number.unwrap_or(neutral)),
        };
        let slope = Some(factor(tags::RESCALE_SLOPE, 1.0)?).filter(|&slope| slope != 0.0).unwrap_or(1.0);
        let length = |tag| header.number(tag).map(f64::abs).filter(|&mm| mm > 0.0);
        let pixel_size = header.numbers(tags::PIXEL_SPACING).map(|[rows, columns]| [columns, rows]);
        let pixel_size = pixel_size.filter(|size| size.iter().all(|&mm| mm > 0.0));
        let echo_time = header.number(tags::EFFECTIVE_ECHO_TIME).or_else(|| header.number(tags::ECHO_TIME));
        Ok(Self {
            instance: Arc::clone(instance),
            index,
            corner: [0, 0],
            size: instance.pixels.size,
            plane: plane(header).filter(|_| pixel_size.is_some()),
            pixel_size,
            slice_spacing: length(tags::SPACING_BETWEEN_SLICES).or_else(|| length(tags::SLICE_THICKNESS)),
            rescale: [slope, factor(tags::RESCALE_INTERCEPT, 0.0)?],
            part: part(header),
            echo: [echo_time, header.number(tags::ECHO_NUMBERS)].map(|number| number.unwrap_or(0.0)),
            settings: [tags::REPETITION_TIME, tags::INVERSION_TIME, tags::FLIP_ANGLE, tags::SLICE_THICKNESS]
                .map(|tag| header.number(tag)),
            kind: header.code(header.bytes(tags::FRAME_TYPE).map_or(tags::IMAGE_TYPE, |_| tags::FRAME_TYPE)),
            moment: moment(header, index),
        })
    }
}

/// `None` unless the directions are perpendicular unit vectors, to two decimals.
fn plane(header: &DataSet) -> Option<Plane> {
    let cosines = header.numbers::<6>(tags::IMAGE_ORIENTATION_PATIENT)?;
    let directions = [&cosines[..3], &cosines[3..]].map(Vector3::from_column_slice);
    let [along, down] = directions;
    let is_valid =
        [along.norm() - 1.0, down.norm() - 1.0, along.dot(&down)].iter().all(|off| off.abs() < 0.02);
    let position = header.numbers::<3>(tags::IMAGE_POSITION_PATIENT)?.into();
    is_valid.then(|| Plane { position, directions: directions.map(|direction| direction.normalize()) })
}

fn part(header: &DataSet) -> &'static str {
    /// With GE's number for it, and the codes of the others.
    const PARTS: [(&str, i16, [&str; 2]); 3] =
        [("phase", 1, ["P", "PHASE"]), ("real", 2, ["R", "REAL"]), ("imaginary", 3, ["I", "IMAGINARY"])];
    const GE_CREATOR: Tag = Tag(0x0043, 0x0010);
    const GE_IMAGE_TYPE: Tag = Tag(0x0043, 0x102f);

    let is_enhanced = header.bytes(tags::COMPLEX_IMAGE_COMPONENT).is_some();
    let tag = if is_enhanced { tags::COMPLEX_IMAGE_COMPONENT } else { tags::IMAGE_TYPE };
    let of_ge = header.bytes(GE_IMAGE_TYPE).filter(|_| header.code(GE_CREATOR) == "GEMS_PARM_01");
    let is_it = |(_, number, codes): &(&str, i16, [&str; 2])| {
        codes.iter().any(|code| header.lists(tag, code))
            || of_ge.is_some_and(|bytes| bytes == number.to_le_bytes() || bytes == number.to_be_bytes())
    };
    PARTS.into_iter().find(is_it).map_or("", |(name, ..)| name)
}

fn moment(header: &DataSet, index: usize) -> Moment {
    let either = |enhanced, classic| header.number(enhanced).or_else(|| header.number(classic));
    let (date, time) = match header.code(tags::FRAME_ACQUISITION_DATE_TIME).split_at_checked(8) {
        Some((date, time)) => (date.to_owned(), time.to_owned()),
        None => (header.code(tags::ACQUISITION_DATE), header.code(tags::ACQUISITION_TIME)),
    };
    Moment {
        temporal_position: either(tags::TEMPORAL_POSITION_INDEX, tags::TEMPORAL_POSITION_IDENTIFIER),
        acquisition: header.number(tags::ACQUISITION_NUMBER),
        date: date.parse::<u32>().ok().map(f64::from),
        time: study::seconds_of_day(&time),
        trigger: either(tags::NOMINAL_CARDIAC_TRIGGER_DELAY_TIME, tags::TRIGGER_TIME).map(|ms| ms / 1e3),
        instance: header.number(tags::INSTANCE_NUMBER),
        index,
    }
}
