//! The readouts of k-space, sorted and checked, with what all of them share.

use num_complex::Complex32;

use super::frames::Frames;
use super::stack::Stack;
use super::{CalibrationMode, EncodingSpace, Head, Header, Readout, Role};
use crate::{Bytes, Error, Result, Shape};

pub(super) struct Scan<'a, P> {
    pub encoding: &'a EncodingSpace,
    /// In the order of their counters.
    pub image: Vec<&'a Readout<P>>,
    /// Empty unless some readouts only calibrate.
    pub calibration: Vec<&'a Readout<P>>,
    pub coils: usize,
    pub frames: Frames,
    pub stack: Stack,
    pub conjugate: bool,
    /// The most that k-space may take.
    pub room: Option<Bytes>,
}

/// All of a [`Scan`] that borrows nothing.
pub(super) struct Outline {
    pub frames: Frames,
    pub coils: usize,
    is_separate: bool,
    stack: Stack,
    conjugate: bool,
    room: Option<Bytes>,
}

impl Outline {
    /// The scan of some of its `frames`. The `readouts` are those of k-space, in the order of their counters.
    pub(super) fn scan<'a, P>(
        &self,
        encoding: &'a EncodingSpace,
        readouts: &'a [Readout<P>],
        frames: Frames,
    ) -> Scan<'a, P> {
        let of_slice = |slice: u16| {
            let start = readouts.partition_point(|one| one.head.slice() < slice);
            &readouts[start..readouts.partition_point(|one| one.head.slice() <= slice)]
        };
        let own = || frames.slices().flat_map(of_slice);
        let image = own().filter(|one| {
            is_image(&one.head, self.is_separate) && frames.indices(&one.head).next().is_some()
        });
        // The calibration of a single slice may have any counter.
        let calibrates = |one: &&Readout<P>| is_calibration(&one.head, self.is_separate);
        let calibration = match self.frames.slices().count() {
            1 => readouts.iter().filter(calibrates).collect(),
            _ => own().filter(calibrates).collect(),
        };
        Scan {
            encoding,
            image: image.collect(),
            calibration,
            coils: self.coils,
            frames,
            stack: self.stack.clone(),
            conjugate: self.conjugate,
            room: self.room,
        }
    }
}

fn is_image(head: &Head, is_separate: bool) -> bool {
    !is_separate || head.role != Role::Calibration
}

fn is_calibration(head: &Head, is_separate: bool) -> bool {
    is_separate && head.role != Role::Image
}

impl<'a, P> Scan<'a, P> {
    pub(super) fn new(
        encoding: &'a EncodingSpace,
        readouts: &'a [Readout<P>],
        conjugate: bool,
    ) -> Result<Self> {
        let mut all = Vec::from_iter(
            readouts
                .iter()
                .filter(|readout| readout.head.role.is_kspace()),
        );
        all.sort_by_key(|readout| readout.head.counters);
        let is_separate =
            has_separate_calibration(encoding, all.iter().map(|readout| &readout.head));
        let all = || all.iter().copied();
        let image = Vec::from_iter(all().filter(|one| is_image(&one.head, is_separate)));
        let calibration =
            Vec::from_iter(all().filter(|one| is_calibration(&one.head, is_separate)));
        let Some(coils) = image.first().map(|readout| readout.head.coils) else {
            return Err(Error::data(
                "the scan holds calibration lines, but no image data",
            ));
        };
        if let Some(odd) = all().find(|readout| readout.head.coils != coils) {
            return Err(Error::data(format!(
                "some readouts have {coils} coils and others {}",
                odd.head.coils
            )));
        }
        let heads = || image.iter().map(|readout| &readout.head);
        let stack = Stack::new(heads());
        let frames = Frames::new(heads(), &stack.order());
        Ok(Self {
            encoding,
            image,
            calibration,
            coils,
            frames,
            stack,
            conjugate,
            room: None,
        })
    }

    pub(super) fn outline(&self) -> Outline {
        Outline {
            frames: self.frames.clone(),
            coils: self.coils,
            is_separate: !self.calibration.is_empty(),
            stack: self.stack.clone(),
            conjugate: self.conjugate,
            room: self.room,
        }
    }

    /// Refuses k-space of `shape` if it is too large. A few readouts can ask for a vast grid.
    pub(super) fn require_room(&self, shape: &Shape) -> Result<()> {
        let sizes = shape.sizes().into_iter().chain([size_of::<Complex32>()]);
        let size = Bytes(sizes.fold(1, |bytes: u64, size| bytes.saturating_mul(size as u64)));
        match self.room {
            Some(most) if size > most => Err(Error::data(format!(
                "the scan's k-space would take {size}, and the limit is {most}"
            ))),
            _ => Ok(()),
        }
    }
}

/// Whether, among these readouts of k-space, those that are marked as calibration alone are no image data.
pub(super) fn has_separate_calibration<'a>(
    encoding: &EncodingSpace,
    heads: impl Iterator<Item = &'a Head> + Clone,
) -> bool {
    let has = |role| heads.clone().any(|head| head.role == role);
    let first = heads.clone().next().map(|head| head.encoding);
    match encoding.calibration {
        _ if heads.clone().any(|head| Some(head.encoding) != first) => true,
        CalibrationMode::Embedded => false,
        CalibrationMode::Separate => has(Role::Calibration),
        // Lines that serve both ends show that the calibration belongs to the scan itself.
        CalibrationMode::Unstated => has(Role::Calibration) && !has(Role::CalibrationAndImage),
    }
}

/// The one encoding of the image, if there are readouts of k-space.
///
/// A calibration scan may have another, as the gradient echoes that precede EPI do, if it sees the same field of view.
pub(super) fn encoding_of<'a, P>(
    header: &'a Header,
    readouts: &[Readout<P>],
) -> Result<Option<&'a EncodingSpace>> {
    let heads = || {
        readouts
            .iter()
            .map(|readout| &readout.head)
            .filter(|head| head.role.is_kspace())
    };
    let Some(main) = heads().min_by_key(|head| head.role == Role::Calibration) else {
        return Ok(None);
    };
    let encoding = header.encodings.get(main.encoding).ok_or_else(|| {
        Error::data(format!(
            "the readouts belong to encoding {}, which the header lacks",
            main.encoding
        ))
    })?;
    let calibrates = |index: usize| {
        header
            .encodings
            .get(index)
            .is_some_and(|other| other.sees_as(encoding))
    };
    let mut others = heads().filter(|head| head.encoding != main.encoding);
    if others.any(|head| head.role != Role::Calibration || !calibrates(head.encoding)) {
        return Err(Error::unsupported(
            "the scan has several encodings, and clarmor has no rule to combine them",
        ));
    }
    if encoding.simultaneous_slices {
        return Err(super::bands::unseparated());
    }
    Ok(Some(encoding))
}
