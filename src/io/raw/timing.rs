//! The time between the frames of a series, and between the lines of EPI.

use std::collections::BTreeMap;

use super::grid::Grid;
use super::scan::Scan;
use super::{FRAME_AXES, Header, SIEMENS_TICK};
use crate::{Axis, Sequence};

/// In seconds: between cardiac phases, or else between repetitions.
///
/// MRD leaves the unit of time stamps open, so only those of Siemens scanners are used.
pub(super) fn frame_time<P>(header: &Header, scan: &Scan<P>) -> Option<f64> {
    let shape = scan.frames.shape();
    let axis = [Axis::CardiacPhase, Axis::Repetition]
        .into_iter()
        .find(|&axis| shape.size(axis) > 1)?;
    if header.frame_time.is_some() || !header.is_siemens() {
        return header.frame_time;
    }
    let counter = FRAME_AXES.iter().position(|&known| known == axis)?;
    let first = scan.image[0].head.counters.frame;
    let mut starts = BTreeMap::new();
    for head in scan.image.iter().map(|readout| &readout.head) {
        let frame = head.counters.frame;
        if (0..frame.len()).all(|other| other == counter || frame[other] == first[other]) {
            let start = starts.entry(frame[counter]).or_insert(head.time_stamp);
            *start = head.time_stamp.min(*start);
        }
    }
    let starts = Vec::from_iter(starts.into_values().map(f64::from));
    usual_step(&starts).map(|ticks| ticks * SIEMENS_TICK)
}

/// In seconds, from one line of EPI's grid to the next. Shots and parallel imaging step over lines.
pub(super) fn line_time<P>(scan: &Scan<P>) -> Option<f64> {
    let lobe = scan
        .encoding
        .ramps
        .map(|ramps| ramps.up + ramps.flat + ramps.down);
    let spacing = scan
        .encoding
        .echo_spacing
        .or(lobe)
        .filter(|&seconds| seconds > 0.0)?;
    let first = scan.image[0].head.counters.frame;
    let mut heads = Vec::from_iter(
        scan.image
            .iter()
            .map(|line| &line.head)
            .take_while(|head| head.counters.frame == first),
    );
    heads.sort_by_key(|head| head.number);
    let step = |[one, next]: &[&super::Head; 2]| {
        i32::from(next.counters.line) - i32::from(one.counters.line)
    };
    let mut steps = Vec::from_iter(heads.array_windows().map(step));
    steps.sort_unstable();
    steps
        .get(steps.len() / 2)
        .filter(|&&step| step != 0)
        .map(|&step| spacing / f64::from(step))
}

/// Gives an oriented `sequence` the distortion and the slice times of EPI that takes `line_time` from line to line of `grid`.
pub(super) fn describe_epi<P>(
    header: &Header,
    scan: &Scan<P>,
    line_time: f64,
    grid: &Grid,
    sequence: &mut Sequence,
) {
    sequence.displacement =
        grid.voxel_size()[1].map(|mm| line_time.abs() * grid.sizes[1] as f64 * mm);
    // Only of Siemens' own sequences is it known that their blips run the way in which they count their lines.
    if !header.is_siemens() || header.follows_sequence {
        return;
    }
    sequence.has_phase_polarity = true;
    sequence.phase_direction = sequence
        .phase_direction
        .map(|direction| direction.map(|part| part * line_time.signum()));

    let mut starts = BTreeMap::new();
    for head in scan.image.iter().map(|line| &line.head) {
        let start = starts.entry(head.slice()).or_insert(head.time_stamp);
        *start = head.time_stamp.min(*start);
    }
    let first = starts.values().copied().min().unwrap_or(0);
    if grid.sizes[2] == 1 && first > 0 {
        let timed =
            |&(
                slice,
                super::Placement {
                    position: [x, y, z],
                    ..
                },
            ): &(u16, _)| [x, y, z, f64::from(starts[&slice] - first) * SIEMENS_TICK];
        sequence.slice_times = scan.stack.slices.iter().map(timed).collect();
    }
}

/// The mean of the steps near the median one, if they are the majority. A mean resolves less than a tick, and the
/// median passes over a pause, or a last phase that only a long heartbeat reached.
fn usual_step(times: &[f64]) -> Option<f64> {
    let mut steps = Vec::from_iter(times.array_windows().map(|[one, next]| next - one));
    steps.sort_by(f64::total_cmp);
    let median = *steps.get(steps.len() / 2).filter(|&&step| step > 0.0)?;
    let usual = Vec::from_iter(
        steps
            .iter()
            .filter(|&step| (step - median).abs() <= 1.0 + 0.1 * median),
    );
    (2 * usual.len() > steps.len()).then(|| usual.iter().copied().sum::<f64>() / usual.len() as f64)
}
