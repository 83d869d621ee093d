//! A stable sort on the device: the host's side of `kernels/fourier/radix_sort.cl`.

use clarmor::Schedule;
use clarmor::prelude::*;

use super::launches::{padded, release};
use crate::processes::Routine;

const DIGIT_BITS: u32 = 6;

/// Shorter runs would have more than two counters for each entry.
const SHORTEST_RUN: usize = 32;

/// Several lists of entries, each of which is two `u32`: a key and a value.
pub(super) struct Lists {
    pub(super) lists: usize,
    /// The entries of each.
    pub(super) count: usize,
    /// All keys are below this.
    pub(super) keys: usize,
}

impl Lists {
    /// The most words that a sort takes, the entries included.
    pub(super) fn words(&self) -> usize {
        self.lists * (7 * self.count + (2 << DIGIT_BITS))
    }

    pub(super) fn alloc(&self, cx: &mut Context) -> Result<DataHandle> {
        self.table(cx, 2 * self.count)
    }

    /// `length` words for each list.
    pub(super) fn table(&self, cx: &mut Context, length: usize) -> Result<DataHandle> {
        cx.alloc(&Desc::new(
            Shape::line(Axis::Sample, self.lists * length),
            ElementType::U32,
        ))
    }

    /// The work that sorts `entries`, which it uses up, and where it leaves them.
    pub(super) fn sort(
        &self,
        cx: &mut Context,
        entries: DataHandle,
    ) -> Result<(Routine, DataHandle)> {
        let source = Source::new(
            "radix_sort.cl",
            include_str!("../../../kernels/fourier/radix_sort.cl"),
        );
        let program = cx.build(&source.define("DIGIT_BITS", DIGIT_BITS))?;
        // On a GPU every kernel's time is that of its longest loop, so the loops are about equally long.
        let is_cpu = cx.limits().schedule == Schedule::Cpu;
        let run = if is_cpu {
            512
        } else {
            (self.count.isqrt() / 8).max(SHORTEST_RUN)
        };
        let items = self.count.div_ceil(run);
        let span = (items << DIGIT_BITS).isqrt();
        let segments = (items << DIGIT_BITS).div_ceil(span);
        let (counters, sums) = (
            self.table(cx, items << DIGIT_BITS)?,
            self.table(cx, segments)?,
        );

        let kernel = |cx: &Context, name, items| {
            program
                .call(name)
                .over(padded(cx, &[items], self.lists))
                .value("count", self.count)
                .value("run", run)
                .value("span", span)
                .value("segments", segments)
        };
        let (mut routine, mut from, mut to) = (Routine::new(), entries, self.alloc(cx)?);
        for shift in (0..self.keys.next_power_of_two().ilog2()).step_by(DIGIT_BITS as usize) {
            let pass = [
                kernel(cx, "count_digits", items)
                    .value("shift", shift)
                    .reads("entries", from)
                    .writes("counters", counters),
                kernel(cx, "sum_counters", segments)
                    .updates("counters", counters)
                    .writes("sums", sums),
                kernel(cx, "sum_segments", 1).updates("sums", sums),
                kernel(cx, "move_entries", items)
                    .value("shift", shift)
                    .reads("entries", from)
                    .reads("counters", counters)
                    .reads("sums", sums)
                    .writes("moved", to),
            ];
            for call in pass {
                routine = routine.then(call.bind(cx)?);
            }
            (from, to) = (to, from);
        }
        Ok((routine.then(release(cx, &[counters, sums, to])?), from))
    }
}
