//! NESTA: gradient steps with momentum on smoothed penalties; see `nesta.cl`. One normal operator a step.

use clarmor::Program;
use clarmor::prelude::*;

use super::operator::Operator;
use super::penalty::Penalty;
use super::prox::CYCLE;
use super::setting::Setting;
use super::system::{Continuation, Iteration, System};
use super::weight::TakesPerProblem;
use super::weight::Weight;
use crate::processes::Routine;

impl Continuation {
    fn check(self, penalties: &[Penalty]) -> Result<()> {
        let widths = penalties
            .iter()
            .filter_map(|penalty| penalty.rounding)
            .chain([self.smoothing]);
        if let Some(width) = widths
            .into_iter()
            .find(|width| !(width.is_finite() && *width > 0.0))
        {
            return Err(Error::parameter(format!(
                "a smoothing must be above zero, but is {width}"
            )));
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
        let batch = &self.system.batch;
        let kernel = |name| batch.kernel(&self.program, name);
        let operator = penalty.operator.as_deref();
        let range = batch.like(
            cx,
            operator.map_or_else(|| batch.shape.clone(), Operator::range),
        )?;
        let couplings = batch.each(cx)?;
        let thresholds = batch.each(cx)?;
        let z = range.vector(cx)?;

        // v = K·y, and later part = Kᴴ·z. With no K, they are y and z themselves.
        let mut start = Routine::new();
        let (mut forward, mut adjoint) = (Routine::new(), Routine::new());
        let (mut v, mut part) = (self.y, z);
        let mut norm = Weight::Fixed(1.0);
        if let Some(operator) = operator {
            let norms = batch.each(cx)?;
            norm = Weight::Each(norms);
            v = range.vector(cx)?;
            part = batch.vector(cx)?;
            start = operator.squared_norm(cx, norms)?;
            forward = operator.forward(cx, self.y, v)?;
            adjoint = operator.adjoint(cx, z, part)?;
        }

        // ρ = w/μ in the last stage
        let couple = kernel("nesta_couple")
            .reads("weights", weights)
            .reads("slopes", setting.slopes)
            .per_problem("norms", &norm.per_problem(cx, batch)?)
            .value("smoothing", self.system.continuation.smoothing)
            .value("rounding", penalty.rounding.unwrap_or(0.0))
            .writes("couplings", couplings)
            .updates("scalars", self.scalars)
            .bind(cx)?;
        // μ in this stage
        let threshold = kernel("nesta_threshold")
            .reads("weights", weights)
            .reads("levels", setting.levels)
            .reads("couplings", couplings)
            .reads("scalars", self.scalars)
            .value("opening", penalty.easing.0)
            .value("remaining", 0f32)
            .writes("thresholds", thresholds)
            .bind(cx)?;

        // q += ρ·Kᴴ·(v − prox(v))
        let prox = setting.prox(cx, penalty, [v, z, thresholds])?;
        let excess = range
            .kernel(&self.program, "nesta_excess")
            .updates("z", z)
            .reads("v", v)
            .bind(cx)?;
        let gather = kernel("nesta_gather")
            .updates("q", self.q)
            .reads("part", part)
            .reads("couplings", couplings)
            .reads("scalars", self.scalars)
            .bind(cx)?;
        Ok((
            start.then(couple),
            threshold,
            forward.then(prox).then(excess).then(adjoint).then(gather),
        ))
    }
}

pub(super) fn bind(cx: &mut Context, system: &System) -> Result<Iteration> {
    system.continuation.check(system.penalties)?;
    let batch = &system.batch;
    let program = batch.build(
        cx,
        Source::new("nesta.cl", include_str!("../../kernels/solve/nesta.cl")),
    )?;
    let kernel = |name| batch.kernel(&program, name);
    let x = batch.vector(cx)?;
    let y = batch.vector(cx)?;
    let q = batch.vector(cx)?;
    let scalars = batch.scalars(cx, SCALARS)?;
    let peaks = batch.partials(cx)?;
    let setting = Setting::new(cx, system, x)?;
    let stages = system.continuation.stages.min(system.most);

    let find_peak = kernel("nesta_peak")
        .reads("b", system.rhs)
        .writes("peaks", peaks)
        .bind(cx)?;
    let first_stage = kernel("nesta_start")
        .reads("peaks", peaks)
        .value("stages", stages)
        .writes("scalars", scalars)
        .bind(cx)?;
    let mut start = system
        .start_at(cx, &[x, y])?
        .then(find_peak)
        .then(first_stage);

    // q = N·y + the gradients of the smoothed penalties
    let mut gradient = system.operator.normal(cx, y, q)?;
    let mut thresholds = Vec::new();
    let smoothed = Smoothed {
        system,
        program: program.clone(),
        scalars,
        y,
        q,
    };
    for (penalty, &weights) in system.penalties.iter().zip(&setting.weights) {
        let (couple, threshold, add) = smoothed.bind(cx, &setting, penalty, weights)?;
        start = start.then(couple);
        gradient = gradient.then(add);
        thresholds.push(threshold);
    }

    // Stages change only where the host may look, unless they are shorter than that.
    let stage_steps = system.most / stages;
    let period = if stage_steps < CYCLE { 1 } else { CYCLE };
    let mut pace = kernel("nesta_pace")
        .reads("slopes", setting.slopes)
        .value("stages", stages)
        .value("steps", stage_steps / period * period)
        .value("index", 0)
        .updates("scalars", scalars)
        .bind(cx)?;
    // x = y − step·(q + λ·y − b), and y goes on beyond x
    let mut descend = kernel("nesta_step")
        .updates("x", x)
        .updates("y", y)
        .reads("q", q)
        .reads("b", system.rhs)
        .per_problem("l2", &system.l2)
        .reads("slopes", setting.slopes)
        .reads("scalars", scalars)
        .value("stretch", system.stretch())
        .value("index", 0)
        .bind(cx)?;
    let mut judge = kernel("nesta_judge")
        .updates("residuals", system.residuals)
        .value("tolerance", system.tolerance.unwrap_or(-1.0))
        .value("done", 0)
        .updates("scalars", scalars)
        .bind(cx)?;

    let easing = system.easing();
    let step = move |cx: &mut Context, index: usize| {
        if index == 0 {
            gradient.refresh();
        }
        if index.is_multiple_of(period) {
            pace.set(cx, "index", Arg::number(index))?;
            cx.launch(&mut pace)?;
        }
        for threshold in thresholds
            .iter_mut()
            .filter(|_| index <= easing || index.is_multiple_of(period))
        {
            let remaining = easing.saturating_sub(index) as f32 / easing.max(1) as f32;
            threshold.set(cx, "remaining", Arg::value(remaining))?;
            cx.launch(threshold)?;
        }
        gradient.launch(cx)?;
        descend.set(cx, "index", Arg::number(index))?;
        cx.launch(&mut descend).map(drop)
    };
    let mut iteration = setting.watch(cx, start, Box::new(step), x, easing + 1)?;
    let mut look = iteration.look;
    iteration.look = Box::new(move |cx, before, done| {
        look(cx, before, done)?;
        judge.set(cx, "done", Arg::number(done))?;
        cx.launch(&mut judge).map(drop)
    });
    Ok(iteration)
}
