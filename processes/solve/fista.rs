//! FISTA: a gradient step, the proximal operators, and momentum. One normal operator a step.

use clarmor::Program;
use clarmor::prelude::*;

use super::setting::Setting;
use super::solver::{Iteration, System};
use crate::processes::Routine;

/// Spinning keeps x moving by about a tenth of a prox's jitter a step. Up to this share does not count.
const JITTER: f32 = 0.2;

/// The momentum after k steps is k/(k + `LAG`), up to a limit that lets errors die out geometrically.
const LAG: f32 = 1.5;
const MOST_MOMENTUM: f32 = 0.95;

pub(super) fn bind(cx: &mut Context, system: &System) -> Result<Iteration> {
    let System { operator, ref batch, rhs, ref l2, penalties, guess, .. } = *system;
    let (read, write, update) = (Arg::read, Arg::write, Arg::read_write);
    let program = batch.build(cx, Source::new("fista.cl", include_str!("../../kernels/solve/fista.cl")))?;
    let (x, y, q) = (batch.vector(cx)?, batch.vector(cx)?, batch.vector(cx)?);
    let mut setting = Setting::new(cx, system, x)?;
    let slopes = read(setting.slopes);
    let stretch = Arg::value(system.stretch());

    let (mut easers, mut proxes) = (Vec::new(), Vec::new());
    for (penalty, &weights) in penalties.iter().zip(&setting.weights) {
        let thresholds = batch.each(cx)?;
        let sizes = [read(weights), read(setting.levels), slopes.clone(), stretch.clone()];
        let args =
            sizes.into_iter().chain([Arg::value(penalty.easing.0), Arg::value(0f32), write(thresholds)]);
        easers.push(batch.bind(cx, &program, "fista_threshold", args)?);
        proxes.push(setting.prox(cx, penalty, [q, y, thresholds])?);
        if penalty.prox.jitter() > 0.0 {
            setting.jitter = (thresholds, JITTER * penalty.prox.jitter() * penalties.len() as f32);
        }
    }
    let start = match guess {
        Some(_) => system.start_at(cx, &[x, y])?,
        None => {
            batch.bind(cx, &program, "fista_start", [read(rhs), slopes.clone(), write(x), write(y)])?.into()
        }
    };
    let args = [&[update(q), read(y), read(rhs)][..], l2, &[slopes, stretch]].concat();
    let mut descend = operator
        .normal(cx, y, q)?
        .then(batch.bind(cx, &program, "fista_descend", args)?)
        .then(in_turns(cx, system, &program, proxes, [q, y])?);
    let mut extrapolate =
        batch.bind(cx, &program, "fista_extrapolate", [update(x), update(y), Arg::value(0f32)])?;

    let easing = system.easing();
    let step = move |cx: &mut Context, index: usize| {
        if index == 0 {
            descend.refresh();
        }
        for easer in easers.iter_mut().filter(|_| index <= easing) {
            easer.set(cx, "remaining", Arg::value((easing - index) as f32 / easing.max(1) as f32))?;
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
    let (batch, mut routine) = (&system.batch, Routine::new());
    let shares = proxes.iter().map(|_| batch.vector(cx)).collect::<Result<Vec<_>>>()?;
    for &share in &shares[1..] {
        let clear = Routine::from(batch.bind(cx, program, "share_clear", [Arg::write(share)])?).into_setup();
        routine = routine.then(clear).then(batch.bind(
            cx,
            program,
            "share_take",
            [Arg::read_write(q), Arg::read(share)],
        )?);
    }
    for (index, prox) in proxes.into_iter().enumerate() {
        let next = shares[(index + 1) % shares.len()];
        let args = [Arg::read_write(q), Arg::read(y), Arg::write(shares[index]), Arg::read(next)];
        routine = routine.then(prox).then(batch.bind(cx, program, "share_pass", args)?);
    }
    Ok(routine)
}
