//! NESTA: gradient steps with momentum on smoothed penalties; see `nesta.cl`. One normal operator a step.

use clarmor::Program;
use clarmor::prelude::*;

use super::prox::CYCLE;
use super::setting::Setting;
use super::solver::{Iteration, System};
use super::{Operator, Penalty, Weight};
use crate::processes::Routine;

/// How far the penalties are smoothed in the end, and in how many stages the solver gets there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Continuation {
    pub(super) smoothing: f32,
    pub(super) stages: usize,
}

impl Default for Continuation {
    fn default() -> Self {
        Self { smoothing: 3e-4, stages: 4 }
    }
}

impl Continuation {
    fn check(self, penalties: &[Penalty]) -> Result<()> {
        let widths = penalties.iter().filter_map(|penalty| penalty.rounding).chain([self.smoothing]);
        if let Some(width) = widths.into_iter().find(|width| !(width.is_finite() && *width > 0.0)) {
            return Err(Error::parameter(format!("a smoothing must be above zero, but is {width}")));
        }
        if self.stages == 0 {
            return Err(Error::parameter("the number of stages must be at least 1"));
        }
        Ok(())
    }
}

/// What the penalties share.
struct Smoothed<'a> {
    system: &'a System<'a>,
    program: Program,
    scalars: DataHandle,
    /// The point at which the gradient is taken, and the gradient.
    y: DataHandle,
    q: DataHandle,
}

/// As `SCALARS` in the kernels.
const SCALARS: usize = 6;

impl Smoothed<'_> {
    /// A penalty's start, the kernel that sets its threshold, and the work that adds its gradient to q.
    fn bind(
        &self,
        cx: &mut Context,
        setting: &Setting,
        penalty: &Penalty,
        weights: DataHandle,
    ) -> Result<(Routine, BoundKernel, Routine)> {
        let (System { batch, continuation, .. }, &Self { ref program, scalars, y, q, .. }) =
            (self.system, self);
        let (read, write, update) = (Arg::read, Arg::write, Arg::read_write);
        let operator = penalty.operator.as_deref();
        let range = batch.like(cx, operator.map_or_else(|| batch.shape.clone(), Operator::range))?;
        let (couplings, thresholds, z) = (batch.each(cx)?, batch.each(cx)?, range.vector(cx)?);

        let (mut start, mut there, mut back) = (Routine::new(), Routine::new(), Routine::new());
        let (mut norm, mut v, mut part) = (Weight::Fixed(1.0), y, z);
        if let Some(operator) = operator {
            let norms = batch.each(cx)?;
            (norm, v, part) = (Weight::Each(norms), range.vector(cx)?, batch.vector(cx)?);
            start = operator.squared_norm(cx, norms)?;
            (there, back) = (operator.forward(cx, y, v)?, operator.adjoint(cx, z, part)?);
        }
        let widths = [continuation.smoothing, penalty.rounding.unwrap_or(0.0)].map(Arg::value);
        let (sizes, results) = ([read(weights), read(setting.slopes)], [write(couplings), update(scalars)]);
        let args = [&sizes[..], &norm.args(cx, batch)?, &widths, &results].concat();
        start = start.then(batch.bind(cx, program, "nesta_couple", args)?);

        let sizes = [read(weights), read(setting.levels), read(couplings), read(scalars)];
        let args = [&sizes[..], &[penalty.easing.0, 0.0].map(Arg::value), &[write(thresholds)]].concat();
        let threshold = batch.bind(cx, program, "nesta_threshold", args)?;

        let sum = [update(q), read(part), read(couplings), read(scalars)];
        let gradient = there
            .then(setting.prox(cx, penalty, [v, z, thresholds])?)
            .then(range.bind(cx, program, "nesta_excess", [update(z), read(v)])?)
            .then(back)
            .then(batch.bind(cx, program, "nesta_gather", sum)?);
        Ok((start, threshold, gradient))
    }
}

pub(super) fn bind(cx: &mut Context, system: &System) -> Result<Iteration> {
    let System { operator, ref batch, rhs, ref l2, penalties, residuals, continuation, most, .. } = *system;
    continuation.check(penalties)?;
    let (read, write, update, count) =
        (Arg::read, Arg::write, Arg::read_write, |n: usize| Arg::value(n as i32));
    let program = batch.build(cx, Source::new("nesta.cl", include_str!("../../kernels/solve/nesta.cl")))?;
    let (x, y, q) = (batch.vector(cx)?, batch.vector(cx)?, batch.vector(cx)?);
    let (scalars, peaks) = (batch.scalars(cx, SCALARS)?, batch.partials(cx)?);
    let (setting, stages) = (Setting::new(cx, system, x)?, continuation.stages.min(most));

    let mut start = system
        .start_at(cx, &[x, y])?
        .then(batch.bind(cx, &program, "nesta_peak", [read(rhs), write(peaks)])?)
        .then(batch.bind(cx, &program, "nesta_start", [read(peaks), count(stages), write(scalars)])?);
    let (mut gradient, mut thresholds) = (operator.normal(cx, y, q)?, Vec::new());
    let smoothed = Smoothed { system, program: program.clone(), scalars, y, q };
    for (penalty, &weights) in penalties.iter().zip(&setting.weights) {
        let (couple, threshold, add) = smoothed.bind(cx, &setting, penalty, weights)?;
        (start, gradient) = (start.then(couple), gradient.then(add));
        thresholds.push(threshold);
    }

    // Stages change only where the host may look, unless they are shorter than that.
    let period = if most / stages < CYCLE { 1 } else { CYCLE };
    let lengths = [stages, most / stages / period * period, 0].map(count);
    let args = [&[read(setting.slopes)][..], &lengths, &[update(scalars)]].concat();
    let mut pace = batch.bind(cx, &program, "nesta_pace", args)?;
    let sizes = [read(setting.slopes), read(scalars), Arg::value(system.stretch()), count(0)];
    let args = [&[update(x), update(y), read(q), read(rhs)][..], l2, &sizes].concat();
    let mut descend = batch.bind(cx, &program, "nesta_step", args)?;
    let args = [update(residuals), Arg::value(system.tolerance.unwrap_or(-1.0)), count(0), update(scalars)];
    let mut judge = batch.bind(cx, &program, "nesta_judge", args)?;

    let easing = system.easing();
    let step = move |cx: &mut Context, index: usize| {
        if index == 0 {
            gradient.refresh();
        }
        if index.is_multiple_of(period) {
            pace.set(cx, "index", count(index))?;
            cx.launch(&mut pace)?;
        }
        for threshold in thresholds.iter_mut().filter(|_| index <= easing || index.is_multiple_of(period)) {
            let remaining = easing.saturating_sub(index) as f32 / easing.max(1) as f32;
            threshold.set(cx, "remaining", Arg::value(remaining))?;
            cx.launch(threshold)?;
        }
        gradient.launch(cx)?;
        descend.set(cx, "index", count(index))?;
        cx.launch(&mut descend).map(drop)
    };
    let mut iteration = setting.watch(cx, start, Box::new(step), x, easing + 1)?;
    let mut look = iteration.look;
    iteration.look = Box::new(move |cx, before, done| {
        look(cx, before, done)?;
        judge.set(cx, "done", count(done))?;
        cx.launch(&mut judge).map(drop)
    });
    Ok(iteration)
}
