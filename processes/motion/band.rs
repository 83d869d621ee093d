//! Separable linear maps between real volumes; see `band.cl`.

use clarmor::prelude::*;

use super::{build, volumes};
use crate::processes::Routine;
use crate::processes::solve::rows_range;

/// A matrix along one axis, whose rows are zero but for `taps` neighbouring columns.
pub(super) struct Band {
    axis: usize,
    firsts: Vec<i32>,
    weights: Vec<f32>,
    taps: usize,
}

impl Band {
    pub(super) fn new(
        axis: usize,
        [rows, columns]: [usize; 2],
        element: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let span = |row| {
            let mut used = (0..columns).filter(|&column| element(row, column) != 0.0);
            let first = used.next().unwrap_or(0);
            first..used.next_back().unwrap_or(first) + 1
        };
        let spans = Vec::from_iter((0..rows).map(span));
        let taps = spans.iter().map(|span| span.len()).max().unwrap_or(1);
        let firsts = Vec::from_iter(
            spans
                .iter()
                .map(|span| span.start.min(columns - taps) as i32),
        );
        let weight = |index: usize| {
            element(index / taps, firsts[index / taps] as usize + index % taps) as f32
        };
        Self {
            axis,
            weights: (0..rows * taps).map(weight).collect(),
            firsts,
            taps,
        }
    }
}

/// Applies each of `bands` in turn, from `input`, whose volumes have `size`, to `output`.
pub(super) fn separable(
    cx: &mut Context,
    bands: impl ExactSizeIterator<Item = Band>,
    mut size: [usize; 3],
    [mut input, output]: [DataHandle; 2],
) -> Result<Routine> {
    let (dims, count) = (
        bands.len(),
        cx.shape(input)?.count() / size.iter().product::<usize>(),
    );
    // The kernel is the same for any number of axes.
    let program = build(
        cx,
        Source::new("band.cl", include_str!("../../kernels/motion/band.cl")),
        2,
    )?;
    let mut routine = Routine::new();
    for (
        done,
        Band {
            axis,
            firsts,
            weights,
            taps,
        },
    ) in bands.enumerate()
    {
        let from = size;
        size[axis] = firsts.len();
        let target = if done + 1 < dims {
            volumes(cx, size, count, ElementType::F32)?
        } else {
            output
        };
        let firsts = cx.add(Data::from_array([Axis::X], &firsts)?);
        let weights = cx.add(Data::from_array([Axis::X], &weights)?);
        routine = routine.then(
            program
                .call("band")
                .over(rows_range(cx, size, count))
                .reads("in", input)
                .writes("out", target)
                .value("from", from)
                .value("to", size)
                .value("axis", axis)
                .reads("firsts", firsts)
                .reads("weights", weights)
                .value("taps", taps)
                .bind(cx)?,
        );
        input = target;
    }
    Ok(routine)
}
