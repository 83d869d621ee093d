//! ADMM and the primal-dual method, which split each penalty off with a dual variable; see `split.cl`.

use clarmor::Call;
use clarmor::Program;
use clarmor::prelude::*;

use super::batch::Batch;
use super::cg;
use super::operator::Operator;
use super::setting::Setting;
use super::system::{Iteration, ROUNDING, System, plain};
use super::weight::TakesPerProblem;
use super::weight::Weight;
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
        [share, least, most]: [f32; 3],
    ) -> Result<(Self, Routine, Routine)> {
        let program = system.batch.build(
            cx,
            Source::new("split.cl", include_str!("../../kernels/solve/split.cl")),
        )?;
        let mut splits = Vec::new();
        let mut start = Routine::new();
        let mut approach = Routine::new();
        for (penalty, &weights) in system.penalties.iter().zip(&setting.weights) {
            let operator = penalty.operator.as_deref();
            let range = operator.map_or_else(|| system.batch.shape.clone(), Operator::range);
            let batch = system.batch.like(cx, range)?;
            let couplings = batch.each(cx)?;
            let thresholds = batch.each(cx)?;
            let u = batch.vector(cx)?;
            let z = batch.vector(cx)?;

            // K·image, which z can hold until the proximal operator writes it.
            let mut seen = image;
            let mut norm = Weight::Fixed(1.0);
            if let Some(operator) = operator {
                let norms = batch.each(cx)?;
                start = start.then(operator.squared_norm(cx, norms)?);
                approach = approach.then(operator.forward(cx, image, z)?);
                norm = Weight::Each(norms);
                seen = z;
            }
            // ρ, and the threshold w/ρ
            let couple = batch
                .kernel(&program, "couple")
                .reads("weights", weights)
                .reads("levels", setting.levels)
                .reads("slopes", setting.slopes)
                .per_problem("norms", &norm.per_problem(cx, &batch)?)
                .value("share", share)
                .value("least", least)
                .value("most", most)
                .writes("couplings", couplings)
                .writes("thresholds", thresholds)
                .bind(cx)?;
            let clear = batch.kernel(&program, "clear").writes("data", u).bind(cx)?;
            start = start.then(couple).then(clear);

            let add = batch
                .kernel(&program, "add_image")
                .updates("u", u)
                .reads("image", seen)
                .bind(cx)?;
            approach = approach
                .then(add)
                .then(setting.prox(cx, penalty, [u, z, thresholds])?);
            splits.push(Split {
                operator,
                batch,
                couplings,
                u,
                z,
            });
        }
        Ok((
            Self {
                batch: &system.batch,
                program,
                splits,
                spare: system.batch.vector(cx)?,
            },
            start,
            approach,
        ))
    }

    /// A kernel over the unknowns.
    fn kernel(&self, name: &'static str) -> Call {
        self.batch.kernel(&self.program, name)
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
        let add = self
            .kernel("accumulate")
            .updates("sum", sum)
            .reads("part", image)
            .reads("factors", split.couplings)
            .bind(cx)?;
        Ok(routine.then(add))
    }
}

pub(super) fn admm(cx: &mut Context, system: &System) -> Result<Iteration> {
    let r = system.rhs;
    let x = system.batch.vector(cx)?;
    let setting = Setting::new(cx, system, x)?;
    let (splitting, mut start, mut outer) = Splitting::new(cx, system, &setting, x, ADMM_COUPLING)?;
    let inner = cg::Gradients::new(cx, system, x)?;

    let is_warm = system.guess.is_some();
    start = start.then(if is_warm {
        inner.resume(cx, system)?
    } else {
        system.start_at(cx, &[x])?
    });
    // q = (N + Σ ρ·KᴴK)·p
    let mut normal = system.operator.normal(cx, inner.p, inner.q)?;
    for split in &splitting.splits {
        let kernel = |name| split.batch.kernel(&splitting.program, name);
        // With K·x as its first target, a penalty adds nothing to the first residual.
        let target = split.batch.vector(cx)?;
        start = start.then(match split.operator {
            None => system.start_at(cx, &[target])?,
            Some(operator) if is_warm => operator.forward(cx, x, target)?,
            Some(_) => kernel("clear").writes("data", target).bind(cx)?.into(),
        });
        normal = normal.then(splitting.accumulate(cx, split, [inner.q, inner.p], true)?);
        // u = v − z, and the residual gains ρ·Kᴴ times the change of the target z − u
        let dual = kernel("admm_dual")
            .updates("u", split.u)
            .updates("z", split.z)
            .updates("target", target)
            .bind(cx)?;
        outer = outer
            .then(dual)
            .then(splitting.accumulate(cx, split, [r, split.z], false)?);
    }
    // Conjugate gradients go on from the present x, with p = r.
    let restart = splitting
        .kernel("admm_restart")
        .reads("r", r)
        .writes("p", inner.p)
        .writes("squares", inner.squares)
        .bind(cx)?;
    let residuals = system.batch.each(cx)?;
    let (begin, step) = inner.bind(cx, system, residuals, ROUNDING)?;
    let step = Routine::from(restart)
        .then(begin)
        .then(normal.then(step).repeated(INNER_STEPS))
        .then(outer);
    setting.watch(cx, start, plain(step), x, 0)
}

pub(super) fn pdhg(cx: &mut Context, system: &System) -> Result<Iteration> {
    // The iterate, its extrapolation x̄, the direction of its step, and Aᴴ of the data's dual.
    let x = system.batch.vector(cx)?;
    let ahead = system.batch.vector(cx)?;
    let q = system.batch.vector(cx)?;
    let s = system.batch.vector(cx)?;
    let setting = Setting::new(cx, system, x)?;
    let coupling = PENALTY_SHARE / system.penalties.len().max(1) as f32;
    let (splitting, start, approach) =
        Splitting::new(cx, system, &setting, ahead, [1.0, coupling, coupling])?;
    let clear = splitting.kernel("clear").writes("data", s).bind(cx)?;
    let start = start.then(system.start_at(cx, &[x, ahead])?).then(clear);

    // q = s = (s + σ·(N·x̄ + λ·x̄ − b)) / (1 + σ)
    let normal = system.operator.normal(cx, ahead, q)?;
    let data_dual = splitting
        .kernel("pdhg_data")
        .updates("q", q)
        .updates("s", s)
        .reads("ahead", ahead)
        .reads("b", system.rhs)
        .per_problem("l2", &system.l2)
        .value("sigma", SIGMA)
        .bind(cx)?;
    let mut step = normal.then(data_dual).then(approach);
    // u = v − z, and q += ρ·Kᴴ·u
    for split in &splitting.splits {
        let dual = split
            .batch
            .kernel(&splitting.program, "pdhg_dual")
            .updates("u", split.u)
            .reads("z", split.z)
            .bind(cx)?;
        step = step
            .then(dual)
            .then(splitting.accumulate(cx, split, [q, split.u], false)?);
    }
    // x −= τ·q. It converges if τ·(σ·L + Σ ρ‖K‖²) ≤ 1.
    let primal = splitting
        .kernel("pdhg_primal")
        .updates("x", x)
        .writes("ahead", ahead)
        .reads("q", q)
        .reads("slopes", setting.slopes)
        .value("stretch", 1.0 / (SIGMA + PENALTY_SHARE))
        .bind(cx)?;
    setting.watch(cx, start, plain(step.then(primal)), x, 0)
}
