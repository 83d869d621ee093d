//! What a file says of each of its 2-D images: where it lies, when it was taken, and what its values mean.

use std::sync::Arc;

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use nalgebra::Vector3;

use super::contrast::{self, Diffusion};
use super::course::Moment;
use super::dataset::{DataSet, Fault};
use super::file::{File, PixelElement};
use super::pixels::Pixels;
use super::vendors::philips;
use super::{echo_planar, mosaic, quantise, study};
use crate::{Result, Study};

/// The functional groups in which an enhanced file keeps what a classic one has in its header.
const FUNCTIONAL_GROUPS: [Tag; 13] = [
    tags::PLANE_POSITION_SEQUENCE,
    tags::PLANE_ORIENTATION_SEQUENCE,
    tags::PIXEL_MEASURES_SEQUENCE,
    tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE,
    tags::FRAME_CONTENT_SEQUENCE,
    tags::CARDIAC_SYNCHRONIZATION_SEQUENCE,
    tags::MR_ECHO_SEQUENCE,
    tags::MR_IMAGE_FRAME_TYPE_SEQUENCE,
    tags::MR_TIMING_AND_RELATED_PARAMETERS_SEQUENCE,
    tags::MR_DIFFUSION_SEQUENCE,
    tags::MR_MODIFIER_SEQUENCE,
    tags::MR_IMAGING_MODIFIER_SEQUENCE,
    tags::MRFOV_GEOMETRY_SEQUENCE,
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
    /// Philips' factor from that value to one that its other series share.
    pub philips_scale: Option<f64>,
    /// Such as `phase` or `field map`, and empty for a plain image.
    pub part: &'static str,
    pub diffusion: Option<Diffusion>,
    /// In milliseconds.
    pub inversion_time: Option<f64>,
    /// TE in milliseconds, and the echo's number; 0 where they are not stated.
    pub echo: [f64; 2],
    /// TR, the flip angle, the slice thickness and the bandwidth, as the file states them.
    pub settings: [Option<f64>; 4],
    /// The values of `ImageType`, or of an enhanced file's `FrameType`.
    pub kind: String,
    pub moment: Moment,
    /// For EPI, the seconds at which the slice was measured, from any start that its volume shares.
    pub slice_time: Option<f64>,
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

/// The images of a file: one, the frames of a multi-frame file, or the tiles of a mosaic.
pub(super) fn frames(file: &File, header: &DataSet, place: PixelElement) -> Result<Vec<Frame>> {
    let damaged = |fault: Fault| fault.in_file(&file.path);
    let pixels = Pixels::describe(file, header, place)?;
    let shared = header.items(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE).next();
    let shared = with_groups(header, shared).map_err(damaged)?;
    let mut items = header
        .items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE)
        .peekable();
    let is_enhanced = items.peek().is_some();

    let first = with_groups(&shared, items.next()).map_err(damaged)?;
    let (uid, study) = (header.code(tags::SOP_INSTANCE_UID), study::read(&first));
    let instance = Arc::new(Instance {
        file: file.clone(),
        uid,
        pixels,
        study,
        frame_time: frame_time(&first),
    });
    let mut frames = vec![Frame::new(&instance, &first, 0)?];
    for index in 1..instance.pixels.frames {
        let item = items.next();
        if is_enhanced && item.is_none() {
            return Err(file.damaged(format!(
                "it has {} frames and describes {index}",
                instance.pixels.frames
            )));
        }
        frames.push(Frame::new(
            &instance,
            &with_groups(&shared, item).map_err(damaged)?,
            index,
        )?);
    }

    match &frames[..] {
        [whole] if header.lists(tags::IMAGE_TYPE, "MOSAIC") => {
            return mosaic::of_siemens(whole, header);
        }
        [whole] if header.lists(tags::IMAGE_TYPE, "VFRAME") => {
            return mosaic::of_united_imaging(whole, header);
        }
        _ => {}
    }
    if !is_enhanced && frames.len() > 1 {
        // The older kinds of multi-frame file are films, or stacks whose one position is not that of each slice.
        let is_film = [tags::FRAME_TIME, tags::FRAME_TIME_VECTOR]
            .iter()
            .any(|&tag| header.bytes(tag).is_some());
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
    let (mut merged, item) = (
        DataSet::within(outer),
        item.transpose()?.unwrap_or_default(),
    );
    for group in FUNCTIONAL_GROUPS
        .into_iter()
        .filter_map(|tag| item.items(tag).next())
    {
        merged.absorb(group?);
    }
    if let Some(gradient) = merged
        .items(tags::DIFFUSION_GRADIENT_DIRECTION_SEQUENCE)
        .next()
    {
        merged.absorb(gradient?);
    }
    if let Some(own) = item
        .find(philips::FRAME)
        .and_then(|tag| item.items(tag).next())
    {
        merged.absorb_private(own?);
    }
    Ok(merged)
}

/// An echo-planar scan takes one volume in each TR.
fn frame_time(header: &DataSet) -> Option<f64> {
    let is_echo_planar = echo_planar::is_echo_planar(header);
    let repetition = || {
        header
            .number(tags::REPETITION_TIME)
            .filter(|_| is_echo_planar)
    };
    header
        .number(tags::FRAME_TIME)
        .or_else(repetition)
        .filter(|&ms| ms > 0.0)
        .map(|ms| ms / 1e3)
}

impl Frame {
    fn new(instance: &Arc<Instance>, header: &DataSet, index: usize) -> Result<Self> {
        let factor = |tag, neutral| match header.number(tag) {
            None if !header.code(tag).is_empty() => {
                Err(instance.file.damaged("its rescaling is no number"))
            }
            number => Ok(number.unwrap_or(neutral)),
        };
        let slope = factor(
            tags::RESCALE_SLOPE,
            quantise::own_slope(header).unwrap_or(1.0),
        )?;
        let slope = if slope == 0.0 { 1.0 } else { slope };
        let length = |tag| header.number(tag).map(f64::abs).filter(|&mm| mm > 0.0);
        let pixel_size = header
            .numbers(tags::PIXEL_SPACING)
            .map(|[rows, columns]| [columns, rows]);
        let pixel_size = pixel_size.filter(|size| size.iter().all(|&mm| mm > 0.0));
        let echo_time = header
            .number(tags::EFFECTIVE_ECHO_TIME)
            .or_else(|| header.number(tags::ECHO_TIME));
        Ok(Self {
            instance: Arc::clone(instance),
            index,
            corner: [0, 0],
            size: instance.pixels.size,
            plane: plane(header).filter(|_| pixel_size.is_some()),
            pixel_size,
            slice_spacing: length(tags::SPACING_BETWEEN_SLICES)
                .or_else(|| length(tags::SLICE_THICKNESS)),
            rescale: [slope, factor(tags::RESCALE_INTERCEPT, 0.0)?],
            philips_scale: (header.private_number(philips::SCALE_SLOPE))
                .map(|scale| 1.0 / (slope * scale))
                .filter(|factor| factor.is_normal()),
            part: contrast::part(header),
            diffusion: Diffusion::of(header),
            inversion_time: contrast::inversion_time(header),
            echo: [echo_time, header.number(tags::ECHO_NUMBERS)]
                .map(|number| number.unwrap_or(0.0)),
            settings: [
                tags::REPETITION_TIME,
                tags::FLIP_ANGLE,
                tags::SLICE_THICKNESS,
                tags::PIXEL_BANDWIDTH,
            ]
            .map(|tag| header.number(tag)),
            kind: header.code(
                header
                    .bytes(tags::FRAME_TYPE)
                    .map_or(tags::IMAGE_TYPE, |_| tags::FRAME_TYPE),
            ),
            moment: Moment::of(header),
            slice_time: echo_planar::ge_slice_time(header),
        })
    }
}

fn plane(header: &DataSet) -> Option<Plane> {
    let position = header.numbers::<3>(tags::IMAGE_POSITION_PATIENT)?.into();
    Some(Plane {
        position,
        directions: directions(header)?,
    })
}

/// Along a row and down a column. `None` unless they are perpendicular unit vectors, to two decimals.
pub(super) fn directions(header: &DataSet) -> Option<[Vector3<f64>; 2]> {
    let cosines = header.numbers::<6>(tags::IMAGE_ORIENTATION_PATIENT)?;
    let [along, down] = [&cosines[..3], &cosines[3..]].map(Vector3::from_column_slice);
    let is_valid = [along.norm() - 1.0, down.norm() - 1.0, along.dot(&down)]
        .iter()
        .all(|off| off.abs() < 0.02);
    is_valid.then(|| [along.normalize(), down.normalize()])
}
