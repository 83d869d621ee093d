//! Leaving out the images that `--select` and `--stack` do not name, before any of their samples is read.

use super::scan::Scan;
use super::stack::{Stack, pick_stack};
use super::{EncodingSpace, FRAME_AXES, Header, Readout, Role};
use crate::{Axis, Error, Result, Selection};

/// Keeps the readouts of the selected images, and returns what is left to select once those are assembled.
pub(super) fn keep<P>(
    selection: &Selection,
    header: &mut Header,
    encoding: &EncodingSpace,
    readouts: &mut Vec<Readout<P>>,
) -> Result<Selection> {
    if selection.is_all() {
        return Ok(Selection::all());
    }
    selection.require_whole_kspace()?;
    if header.spread_bands > 0 && !selection.filter(|axis| axis == Axis::Slice).is_all() {
        return Err(Error::unsupported(
            "slices that were excited together are separated together; leave slice out of --select",
        ));
    }
    let scan = Scan::new(encoding, readouts, false)?;
    let shape = scan.frames.shape();
    let is_counted = |axis: Axis| FRAME_AXES.contains(&axis) && shape.size(axis) > 1;
    let counted = selection.filter(is_counted);
    let frames = scan.frames.selected(&counted)?;
    let is_separate = !scan.calibration.is_empty();
    header.frame_time = counted.of_frame_time(header.frame_time, &shape);
    header.study = counted.of_study(&header.study, &shape)?;

    readouts.retain(|Readout { head, .. }| match head.role {
        // These may serve any image of their slice.
        Role::PhaseCorrection => frames.has_slice(head),
        Role::Calibration if is_separate => frames.has_slice(head) || shape.size(Axis::Slice) == 1,
        _ => frames.indices(head).next().is_some(),
    });
    Ok(selection.filter(|axis| !is_counted(axis)))
}

/// Keeps the readouts of the stack with this `number`, and tells its place if the scan has several.
pub(super) fn keep_stack<P>(
    number: Option<usize>,
    encoding: &EncodingSpace,
    readouts: &mut Vec<Readout<P>>,
) -> Result<Option<crate::Stack>> {
    let heads = readouts.iter().map(|readout| &readout.head);
    let mut lines = heads.filter(|head| head.role.is_kspace() && head.role != Role::Calibration);
    let Some(number) = number else {
        return Ok(None);
    };
    let slices = Stack::new(lines.clone());
    let is_volume = lines.any(|head| {
        head.counters.partition > 0
            || head.trajectory_dimensions > 2 && encoding.encoded.matrix[2] > 1
    });
    let placed = if slices.moves {
        &[]
    } else {
        &slices.slices[..]
    };
    let Some((stack, counters)) = pick_stack(number, placed, is_volume)? else {
        return Ok(None);
    };
    readouts.retain(|readout| counters.contains(&readout.head.slice()));
    Ok(Some(stack))
}
