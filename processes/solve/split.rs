//! ADMM and the primal-dual method, which split each penalty off with a dual variable; see `split.cl`.

use clarmor::Program;
use clarmor::prelude::*;

use super::batch::Batch;
use super::setting::Setting;
use super::solver::{Iteration, System, plain};
use super::stop::ROUNDING;
use super::{Operator, Weight, cg};
use crate::processes::Routine;

/// ADMM's thresholds are this share of the size of K·x, with ρ‖K‖²/L within these bounds.
const ADMM_COUPLING: [f32; 3] = [0.05, 1e-4, 1.0];

/// The steps of conjugate gradients in each of ADMM's. They go on from the last x, so few are needed.
const INNER_STEPS: usize = 4;

/// The primal-dual method's step on the data's dual, and Σ ρ‖K‖²/L. Small ones allow a long primal step,
/// which then acts like momentum.
const SIGMA: f32 = 0.1;
const PENALTY_SHARE: f32 = 0.1;

/// One penalty with its dual variable.
struct Split<'a> {
    operator: Option<&'a dyn Operator>,
    /// The problems, as K's range.
    batch: Batch,
    couplings: DataHandle,
    u: DataHandle,
    z: DataHandle,
}

struct Splitting<'a> {
    batch: &'a Batch,
    program: Program,
    splits: Vec<Split<'a>>,
    /// Holds Kᴴ of something, if any penalty has a K.
    spare: DataHandle,
}

impl<'a> Splitting<'a> {
    /// Also gives the start, and the work that takes each u to v = K·`image` + u and z to prox(v).
    /// `coupling` is the share, least and most of the kernel `couple`.
    fn new(
        cx: &mut Context,
        system: &'a System,
        setting: &Setting,
        image: DataHandle,
        coupling: [f32; 3],
    ) -> Result<(Self, Routine, Routine)> {
        let (read, write) = (Arg::read, Arg::write);
        let program =
            system.batch.build(cx, Source::new("split.cl", include_str!("../../kernels/solve/split.cl")))?;
        let (mut splits, mut start, mut approach) = (Vec::new(), Routine::new(), Routine::new());
        for (penalty, &weights) in system.penalties.iter().zip(&setting.weights) {
            let operator = penalty.operator.as_deref();
            let batch = system
                .batch
                .like(cx, operator.map_or_else(|| system.batch.shape.clone(), Operator::range))?;
            let (couplings, thresholds, u, z) =
                (batch.each(cx)?, batch.each(cx)?, batch.vector(cx)?, batch.vector(cx)?);
            let (mut norm, mut seen) = (Weight::Fixed(1.0), image);
            if let Some(operator) = operator {
                let norms = batch.each(cx)?;
                start = start.then(operator.squared_norm(cx, norms)?);
                approach = approach.then(operator.forward(cx, image, z)?);
                (norm, seen) = (Weight::Each(norms), z);
            }
            let sizes = [read(weights), read(setting.levels), read(setting.slopes)];
            let results = [write(couplings), write(thresholds)];
            let args = [&sizes[..], &norm.args(cx, &batch)?, &coupling.map(Arg::value), &results].concat();
            start = start.then(batch.bind(cx, &program, "couple", args)?).then(batch.bind(
                cx,
                &program,
                "clear",
                [write(u)],
            )?);
            approach = approach
                .then(batch.bind(cx, &program, "add_image", [Arg::read_write(u), read(seen)])?)
                .then(setting.prox(cx, penalty, [u, z, thresholds])?);
            splits.push(Split { operator, batch, couplings, u, z });
        }
        Ok((Self { batch: &system.batch, program, splits, spare: system.batch.vector(cx)? }, start, approach))
    }

    fn bind<const N: usize>(&self, cx: &mut Context, kernel: &str, args: [Arg; N]) -> Result<BoundKernel> {
        self.batch.bind(cx, &self.program, kernel, args)
    }

    /// sum += ρ·Kᴴ·part, or sum += ρ·KᴴK·part if `is_image`.
    fn accumulate(
        &self,
        cx: &mut Context,
        split: &Split,
        [sum, part]: [DataHandle; 2],
        is_image: bool,
    ) -> Result<Routine> {
        let (routine, image) = match split.operator {
            None => (Routine::new(), part),
            Some(operator) if is_image => (operator.normal(cx, part, self.spare)?, self.spare),
            Some(operator) => (operator.adjoint(cx, part, self.spare)?, self.spare),
        };
        Ok(routine.then(self.bind(
            cx,
            "accumulate",
            [Arg::read_write(sum), Arg::read(image), Arg::read(split.couplings)],
        )?))
    }
}

pub(super) fn admm(cx: &mut Context, system: &System) -> Result<Iteration> {
    let System { operator, ref batch, rhs: r, .. } = *system;
    let (read, write, update) = (Arg::read, Arg::write, Arg::read_write);
    let x = batch.vector(cx)?;
    let setting = Setting::new(cx, system, x)?;
    let (splitting, mut start, mut outer) = Splitting::new(cx, system, &setting, x, ADMM_COUPLING)?;
    let inner = cg::Gradients::new(cx, system, x)?;

    let is_warm = system.guess.is_some();
    start = start.then(if is_warm { inner.resume(cx, system)? } else { system.start_at(cx, &[x])? });
    let mut normal = operator.normal(cx, inner.p, inner.q)?;
    for split in &splitting.splits {
        let (target, program) = (split.batch.vector(cx)?, &splitting.program);
        // With K·x as its first target, a penalty adds nothing to the first residual.
        start = start.then(match split.operator {
            None => system.start_at(cx, &[target])?,
            Some(operator) if is_warm => operator.forward(cx, x, target)?,
            Some(_) => split.batch.bind(cx, program, "clear", [write(target)])?.into(),
        });
        normal = normal.then(splitting.accumulate(cx, split, [inner.q, inner.p], true)?);
        outer = outer
            .then(split.batch.bind(
                cx,
                program,
                "admm_dual",
                [update(split.u), update(split.z), update(target)],
            )?)
            .then(splitting.accumulate(cx, split, [r, split.z], false)?);
    }
    let restart = splitting.bind(cx, "admm_restart", [read(r), write(inner.p), write(inner.squares)])?;
    let residuals = batch.each(cx)?;
    let (begin, step) = inner.bind(cx, system, residuals, ROUNDING)?;
    let step = Routine::from(restart).then(begin).then(normal.then(step).repeated(INNER_STEPS)).then(outer);
    setting.watch(cx, start, plain(step), x, 0)
}

pub(super) fn pdhg(cx: &mut Context, system: &System) -> Result<Iteration> {
    let System { operator, ref batch, rhs, ref l2, penalties, .. } = *system;
    let (read, write, update) = (Arg::read, Arg::write, Arg::read_write);
    let (x, ahead, q, s) = (batch.vector(cx)?, batch.vector(cx)?, batch.vector(cx)?, batch.vector(cx)?);
    let setting = Setting::new(cx, system, x)?;
    let coupling = PENALTY_SHARE / penalties.len().max(1) as f32;
    let (splitting, mut start, approach) =
        Splitting::new(cx, system, &setting, ahead, [1.0, coupling, coupling])?;

    start = start.then(system.start_at(cx, &[x, ahead])?).then(splitting.bind(cx, "clear", [write(s)])?);
    let [l2, l2_layout] = l2.clone();
    let args = [update(q), update(s), read(ahead), read(rhs), l2, l2_layout, Arg::value(SIGMA)];
    let mut step = operator.normal(cx, ahead, q)?.then(splitting.bind(cx, "pdhg_data", args)?).then(approach);
    for split in &splitting.splits {
        step = step
            .then(split.batch.bind(cx, &splitting.program, "pdhg_dual", [update(split.u), read(split.z)])?)
            .then(splitting.accumulate(cx, split, [q, split.u], false)?);
    }
    // The condition for convergence: τ·(σ·L + Σ ρ‖K‖²) ≤ 1.
    let stretch = Arg::value(1.0 / (SIGMA + PENALTY_SHARE));
    let primal = splitting.bind(
        cx,
        "pdhg_primal",
        [update(x), write(ahead), read(q), read(setting.slopes), stretch],
    )?;
    setting.watch(cx, start, plain(step.then(primal)), x, 0)
}
