//! FISTA: a gradient step, the proximal operators, and momentum. One normal operator a step.

use clarmor::Program;
use clarmor::prelude::*;

use super::setting::Setting;
use super::system::{Iteration, System};
use super::weight::TakesPerProblem;
use crate::processes::Routine;

/// The share of a prox's jitter that does not count as change. Cycle spinning keeps x moving by about half of that.
const JITTER: f32 = 0.2;

/// The momentum after k steps is k/(k + `LAG`), up to a limit that lets errors die out geometrically.
const LAG: f32 = 1.5;
const MOST_MOMENTUM: f32 = 0.95;

pub(super) fn bind(cx: &mut Context, system: &System) -> Result<Iteration> {
    let batch = &system.batch;
    let program = batch.build(
        cx,
        Source::new("fista.cl", include_str!("../../kernels/solve/fista.cl")),
    )?;
    let kernel = |name| batch.kernel(&program, name);
    // The iterate, the point beyond it at which the gradient is taken, and the result of the gradient step.
    let x = batch.vector(cx)?;
    let y = batch.vector(cx)?;
    let q = batch.vector(cx)?;
    let mut setting = Setting::new(cx, system, x)?;

    // t = w·step for each penalty, with w eased down to its value in the first steps.
    let mut easers = Vec::new();
    let mut proxes = Vec::new();
    for (penalty, &weights) in system.penalties.iter().zip(&setting.weights) {
        let thresholds = batch.each(cx)?;
        let easer = kernel("fista_threshold")
            .reads("weights", weights)
            .reads("levels", setting.levels)
            .reads("slopes", setting.slopes)
            .value("stretch", system.stretch())
            .value("opening", penalty.easing.0)
            .value("remaining", 0f32)
            .writes("thresholds", thresholds)
            .bind(cx)?;
        easers.push(easer);
        proxes.push(setting.prox(cx, penalty, [q, y, thresholds])?);
        if penalty.prox.jitter() > 0.0 {
            setting.jitter = (
                thresholds,
                JITTER * penalty.prox.jitter() * system.penalties.len() as f32,
            );
        }
    }
    let start = match system.guess {
        Some(_) => system.start_at(cx, &[x, y])?,
        None => kernel("fista_start")
            .reads("b", system.rhs)
            .reads("slopes", setting.slopes)
            .writes("x", x)
            .writes("y", y)
            .bind(cx)?
            .into(),
    };

    // q = y − step·(N·y + λ·y − b), and then y = prox(q)
    let normal = system.operator.normal(cx, y, q)?;
    let gradient_step = kernel("fista_descend")
        .updates("q", q)
        .reads("y", y)
        .reads("b", system.rhs)
        .per_problem("l2", &system.l2)
        .reads("slopes", setting.slopes)
        .value("stretch", system.stretch())
        .bind(cx)?;
    let mut descend =
        normal
            .then(gradient_step)
            .then(in_turns(cx, system, &program, proxes, [q, y])?);
    // (x, y) = (y, y + momentum·(y − x))
    let mut extrapolate = kernel("fista_extrapolate")
        .updates("x", x)
        .updates("y", y)
        .value("momentum", 0f32)
        .bind(cx)?;

    let easing = system.easing();
    let step = move |cx: &mut Context, index: usize| {
        if index == 0 {
            descend.refresh();
        }
        for easer in easers.iter_mut().filter(|_| index <= easing) {
            easer.set(
                cx,
                "remaining",
                Arg::value((easing - index) as f32 / easing.max(1) as f32),
            )?;
            cx.launch(easer)?;
        }
        descend.launch(cx)?;
        let momentum = (index as f32 + 1.0) / (index as f32 + 1.0 + LAG);
        extrapolate.set(cx, "momentum", Arg::value(momentum.min(MOST_MOMENTUM)))?;
        cx.launch(&mut extrapolate).map(drop)
    };
    setting.watch(cx, start, Box::new(step), x, easing + 1)
}

/// The proximal operator of the sum of the penalties, from `q`, which it uses up, to `y`.
fn in_turns(
    cx: &mut Context,
    system: &System,
    program: &Program,
    mut proxes: Vec<Routine>,
    [q, y]: [DataHandle; 2],
) -> Result<Routine> {
    if proxes.len() < 2 {
        return Ok(proxes
            .pop()
            .unwrap_or_else(|| Routine::from_fn(move |cx| cx.copy(&cx.view(q)?, &cx.view(y)?))));
    }
    let kernel = |name| system.batch.kernel(program, name);
    // What each penalty took from q in the last step. A penalty sees q less the shares of the others.
    let shares = proxes
        .iter()
        .map(|_| system.batch.vector(cx))
        .collect::<Result<Vec<_>>>()?;
    let mut routine = Routine::new();
    for &share in &shares[1..] {
        let clear = kernel("share_clear").writes("share", share).bind(cx)?;
        let take = kernel("share_take")
            .updates("q", q)
            .reads("share", share)
            .bind(cx)?;
        routine = routine.then(Routine::from(clear).into_setup()).then(take);
    }
    for (index, prox) in proxes.into_iter().enumerate() {
        let pass = kernel("share_pass")
            .updates("q", q)
            .reads("y", y)
            .writes("share", shares[index])
            .reads("next", shares[(index + 1) % shares.len()])
            .bind(cx)?;
        routine = routine.then(prox).then(pass);
    }
    Ok(routine)
}
