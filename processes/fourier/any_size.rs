//! A pass by the one kernel that serves every size, for [brief](Context::expecting_brief) work.

use std::f64::consts::TAU;

use clarmor::Schedule;
use clarmor::num_complex::Complex64;
use clarmor::prelude::*;

use super::butterfly::butterfly;
use super::factor::Factor;
use super::pass::{Core, Lines, MOST_OUTER_AXES, Operand, Pass};
use super::radices::{narrow, prime_factors};
use crate::processes::Routine;

/// The points of a work-group's buffers: 24 KiB on a GPU, and at most 384 KiB of a CPU's stack.
const CELLS: usize = 3072;

/// The radices that have a butterfly, in the order in which they are taken.
const BUTTERFLIES: [usize; 6] = [8, 6, 4, 5, 3, 2];

// As in the kernel's `Plan`.
const MOST_STAGES: usize = 12;
const MOST_FACTORS: usize = 2;

impl Pass {
    /// Whether the kernel has room for this pass.
    pub(super) fn suits_any_size(&self, cx: &Context) -> Result<bool> {
        let sets = self.output_sets.map_or(Ok(1), |axis| {
            cx.shape(self.output).map(|shape| shape.size(axis))
        })?;
        Ok((2 + sets) * self.length <= CELLS
            && self.before.len().max(self.after.len()) <= MOST_FACTORS)
    }

    pub(super) fn bind_any_size(&self, cx: &mut Context) -> Result<Routine> {
        let filter = match self.core {
            Core::Filter(weights) => Some(weights),
            _ => None,
        };
        // In the order of the kernel's arguments.
        let slots = [
            (Some(Factor::of(self.input)), self.input_sets),
            (self.before.first().copied(), self.input_sets),
            (self.before.get(1).copied(), self.input_sets),
            (filter, None),
            (self.after.first().copied(), self.output_sets),
            (self.after.get(1).copied(), self.output_sets),
            (Some(Factor::of(self.output)), self.output_sets),
        ];
        let operand = |&(factor, sets): &(Option<Factor>, _)| {
            // The input stands in for a factor that is absent.
            Operand::new(
                cx,
                String::new(),
                factor.map_or(self.input, |factor| factor.data),
                sets,
            )
        };
        let operands = slots.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let [input, .., output] = &operands[..] else {
            unreachable!("there are seven")
        };
        let lines = self.lines(&operands, output, cx.limits().vector_width)?;

        let mut plan = self.sizes(input, output, &lines);
        for (operand, (factor, _)) in operands.iter().zip(slots) {
            let kind = match factor {
                None => 0,
                Some(_) if !operand.desc.element().is_complex() => 1,
                Some(factor) => 2 + i64::from(factor.conjugate),
            };
            let outer =
                (0..MOST_OUTER_AXES).map(|index| lines.outer.get(index).map(|&(axis, _)| axis));
            let axes = [Some(self.axis), lines.lane_axis, operand.sets, self.terms]
                .into_iter()
                .chain(outer);
            plan.extend(
                [kind]
                    .into_iter()
                    .chain(axes.map(|axis| operand.stride(axis))),
            );
        }
        let turn = |n: usize| narrow(Complex64::cis(-TAU * n as f64 / self.length as f64));
        let circle = Vec::from_iter((0..self.length).map(turn));

        let numbers = cx.add(Data::from_array([Axis::Sample], &plan)?);
        let circle = cx.add(Data::from_array([Axis::Sample], &circle)?);
        let items = match cx.limits().schedule {
            Schedule::Cpu => 1,
            _ => cx.limits().group_size.min(64),
        };
        let program = cx.build(&source(items))?;
        let mut pass = program
            .call("pass_any")
            .over(Range::groups([lines.groups], [items]))
            .writes("output", self.output)
            .reads("numbers", numbers)
            .reads("circle", circle)
            .value("scale", self.scale);
        let names = ["input", "before0", "before1", "filter", "after0", "after1"];
        for (name, operand) in names.into_iter().zip(&operands) {
            pass = pass.reads(name, operand.handle);
        }
        Ok(pass.bind(cx)?.into())
    }

    /// The fields of the kernel's `Plan` that precede its operands.
    fn sizes(&self, input: &Operand, output: &Operand, lines: &Lines) -> Vec<i64> {
        let radices = radices(self.length);
        let counts = [
            self.length,
            input.size(Some(self.axis)),
            output.size(Some(self.axis)),
            input.size(self.input_sets),
            output.size(self.output_sets),
            self.terms.map_or(1, |axis| self.stack.size(axis)),
            lines.lanes,
        ];
        let [transforms, direction] = match self.core {
            Core::Forward => [1, 1],
            Core::Inverse => [1, -1],
            Core::Filter(_) => [2, -1],
        };
        let mut plan = Vec::from_iter(counts.map(|count| count as i64));
        plan.extend([transforms, direction, radices.len() as i64]);
        plan.extend(
            (0..MOST_STAGES).map(|stage| radices.get(stage).map_or(1, |&radix| radix as i64)),
        );
        plan.extend(
            (0..MOST_OUTER_AXES)
                .map(|index| lines.outer.get(index).map_or(1, |&(_, size)| size as i64)),
        );
        plan
    }
}

fn source(items: usize) -> Source {
    let list = String::from_iter(BUTTERFLIES.map(|radix| format!("X({radix}) ")));
    Source::new(
        "pass_any.cl",
        include_str!("../../kernels/fourier/pass_any.cl"),
    )
    .header("lanes.h", include_str!("../../kernels/fourier/lanes.h"))
    .header(
        "butterflies.h",
        String::from_iter(BUTTERFLIES.map(butterfly)),
    )
    .define("BUTTERFLIES(X)", list)
    .define("CELLS", CELLS)
    .define("ITEMS", items)
}

/// The stages of a length. A single point has one too, which copies it.
fn radices(length: usize) -> Vec<usize> {
    let (mut radices, mut rest) = (Vec::new(), length);
    for radix in BUTTERFLIES {
        while rest.is_multiple_of(radix) {
            radices.push(radix);
            rest /= radix;
        }
    }
    radices.extend(prime_factors(rest));
    radices.extend((length == 1).then_some(1));
    radices
}
