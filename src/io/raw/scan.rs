//! The readouts of k-space, sorted and checked, with what all of them share.

use super::frames::Frames;
use super::stack::Stack;
use super::{CalibrationMode, Encoding, Header, Readout, Role};
use crate::{Error, Result};

pub(super) struct Scan<'a, P> {
    pub encoding: &'a Encoding,
    /// In the order of their counters.
    pub image: Vec<&'a Readout<P>>,
    /// Empty unless some readouts only calibrate.
    pub calibration: Vec<&'a Readout<P>>,
    pub coils: usize,
    pub frames: Frames,
    pub stack: Stack,
    pub conjugate: bool,
}

impl<'a, P> Scan<'a, P> {
    pub(super) fn new(encoding: &'a Encoding, readouts: &'a [Readout<P>], conjugate: bool) -> Result<Self> {
        let mut all = Vec::from_iter(readouts.iter().filter(|readout| readout.head.role.is_kspace()));
        all.sort_by_key(|readout| readout.head.counters);
        let has = |role| all.iter().any(|readout| readout.head.role == role);
        let is_separate = match encoding.calibration {
            _ if all.iter().any(|readout| readout.head.encoding != all[0].head.encoding) => true,
            CalibrationMode::Embedded => false,
            CalibrationMode::Separate => has(Role::Calibration),
            // Lines that serve both ends show that the calibration belongs to the scan itself.
            CalibrationMode::Unstated => has(Role::Calibration) && !has(Role::CalibrationAndImage),
        };
        let all = || all.iter().copied();
        let image = Vec::from_iter(all().filter(|one| !is_separate || one.head.role != Role::Calibration));
        let calibration = Vec::from_iter(all().filter(|one| is_separate && one.head.role != Role::Image));
        let Some(coils) = image.first().map(|readout| readout.head.coils) else {
            return Err(Error::data("the scan holds calibration lines, but no image data"));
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
        Ok(Self { encoding, image, calibration, coils, frames, stack, conjugate })
    }
}

/// The one encoding of the image, if there are readouts of k-space.
///
/// A calibration scan may have another, as the gradient echoes that precede EPI do, if it sees the same field of view.
pub(super) fn encoding_of<'a, P>(
    header: &'a Header,
    readouts: &[Readout<P>],
) -> Result<Option<&'a Encoding>> {
    let heads = || readouts.iter().map(|readout| &readout.head).filter(|head| head.role.is_kspace());
    let Some(main) = heads().min_by_key(|head| head.role == Role::Calibration) else { return Ok(None) };
    let encoding = header.encodings.get(main.encoding).ok_or_else(|| {
        Error::data(format!("the readouts belong to encoding {}, which the header lacks", main.encoding))
    })?;
    let calibrates = |index: usize| header.encodings.get(index).is_some_and(|other| other.sees_as(encoding));
    let mut others = heads().filter(|head| head.encoding != main.encoding);
    if others.any(|head| head.role != Role::Calibration || !calibrates(head.encoding)) {
        return Err(Error::unsupported(
            "the scan has several encodings, and clarmor has no rule to combine them",
        ));
    }
    encoding.require_single_slices()?;
    Ok(Some(encoding))
}
