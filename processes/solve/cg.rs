//! Conjugate gradients for (N + λ·I)·x = b, with N = AᴴA and b = Aᴴy: the normal operator and three small kernels a step.

use clarmor::prelude::*;
use clarmor::{Program, Schedule};

use super::system::{Iteration, ROUNDING, System, plain};
use super::weight::TakesPerProblem;
use crate::processes::Routine;

/// The host looks at the residuals only this often, since each look drains the queue.
const STEPS_PER_LOOK: usize = 4;

/// On a CPU, a step over so many unknowns takes far longer than a look.
const SLOW_FROM: usize = 1 << 16;

/// As `SCALARS` in the kernels.
const SCALARS: usize = 4;

/// The method's vectors. The residual takes the place of the system's right-hand side.
pub(super) struct Gradients {
    program: Program,
    x: DataHandle,
    /// The direction, and the normal operator's result for it.
    pub(super) p: DataHandle,
    pub(super) q: DataHandle,
    /// Partial sums of |r|².
    pub(super) squares: DataHandle,
}

impl Gradients {
    pub(super) fn new(cx: &mut Context, system: &System, x: DataHandle) -> Result<Self> {
        let batch = &system.batch;
        let program = batch.build(
            cx,
            Source::new("cg.cl", include_str!("../../kernels/solve/cg.cl")),
        )?;
        Ok(Self {
            program,
            x,
            p: batch.vector(cx)?,
            q: batch.vector(cx)?,
            squares: batch.partials(cx)?,
        })
    }

    /// x = 0, and p = r = b.
    fn start(&self, cx: &mut Context, system: &System) -> Result<Routine> {
        let start = system
            .batch
            .kernel(&self.program, "cg_start")
            .writes("x", self.x)
            .reads("r", system.rhs)
            .writes("p", self.p)
            .writes("squares", self.squares)
            .bind(cx)?;
        Ok(start.into())
    }

    /// x is the system's guess, and p = r = b − (N + λ)·x.
    pub(super) fn resume(&self, cx: &mut Context, system: &System) -> Result<Routine> {
        let deduct = system
            .batch
            .kernel(&self.program, "cg_resume")
            .reads("x", self.x)
            .reads("q", self.q)
            .per_problem("l2", &system.l2)
            .updates("r", system.rhs)
            .writes("p", self.p)
            .writes("squares", self.squares)
            .bind(cx)?;
        let normal = system.operator.normal(cx, self.x, self.q)?;
        Ok(system.start_at(cx, &[self.x])?.then(normal).then(deduct))
    }

    /// The kernel that notes the first |r|², and the part of a step that follows q = N·p.
    pub(super) fn bind(
        &self,
        cx: &mut Context,
        system: &System,
        residuals: DataHandle,
        tolerance: f32,
    ) -> Result<(BoundKernel, Routine)> {
        let kernel = |name| system.batch.kernel(&self.program, name);
        let curvatures = system.batch.partials(cx)?;
        let scalars = system.batch.scalars(cx, SCALARS)?;
        let begin = kernel("cg_begin")
            .reads("squares", self.squares)
            .per_problem("shares", &system.shares)
            .writes("scalars", scalars)
            .bind(cx)?;

        // c = p·(q + λ·p)
        let curvature = kernel("cg_curvature")
            .reads("p", self.p)
            .reads("q", self.q)
            .per_problem("l2", &system.l2)
            .writes("curvatures", curvatures)
            .bind(cx)?;
        // α = |r|²/c, and r −= α·(q + λ·p)
        let residual = kernel("cg_residual")
            .updates("r", system.rhs)
            .reads("p", self.p)
            .reads("q", self.q)
            .per_problem("l2", &system.l2)
            .reads("curvatures", curvatures)
            .writes("squares", self.squares)
            .updates("scalars", scalars)
            .value("tolerance", tolerance)
            .bind(cx)?;
        // x += α·p, and p = r + β·p, where β is the new |r|² over the old
        let direction = kernel("cg_direction")
            .updates("x", self.x)
            .reads("r", system.rhs)
            .updates("p", self.p)
            .reads("squares", self.squares)
            .updates("scalars", scalars)
            .writes("residuals", residuals)
            .bind(cx)?;
        Ok((
            begin,
            Routine::from(curvature).then(residual).then(direction),
        ))
    }
}

pub(super) fn bind(cx: &mut Context, system: &System) -> Result<Iteration> {
    let gradients = Gradients::new(cx, system, system.x)?;
    let start = match system.guess {
        Some(_) => gradients.resume(cx, system)?,
        None => gradients.start(cx, system)?,
    };
    let (begin, step) = gradients.bind(
        cx,
        system,
        system.residuals,
        system.tolerance.unwrap_or(ROUNDING),
    )?;
    let is_slow = cx.limits().schedule == Schedule::Cpu && system.batch.shape.count() >= SLOW_FROM;
    Ok(Iteration {
        start: start.then(begin),
        step: plain(
            system
                .operator
                .normal(cx, gradients.p, gradients.q)?
                .then(step),
        ),
        look: Box::new(|_, _, _| Ok(())),
        steps_per_look: if is_slow { 1 } else { STEPS_PER_LOOK },
        least: 0,
        adapts: false,
        changes: None,
    })
}
