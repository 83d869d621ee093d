//! What the proximal solvers share: step sizes, weights, and the watch on convergence.

use clarmor::Program;
use clarmor::prelude::*;

use super::penalty::{Penalty, Unit};
use super::power::PowerIteration;
use super::prox::CYCLE;
use super::scaling;
use super::system::{Changes, Iteration, Step, System};
use super::weight::TakesPerProblem;
use super::weight::Weight;
use crate::processes::Routine;

/// The scalars of each problem, in the solver's units.
pub(super) struct Setting<'a> {
    system: &'a System<'a>,
    program: Program,
    /// Computes all below.
    start: Routine,
    /// L = ‖A‖² + λ
    pub(super) slopes: DataHandle,
    /// The root mean square of Aᴴy.
    pub(super) levels: DataHandle,
    /// The weights of each penalty.
    pub(super) weights: Vec<DataHandle>,
    /// The mean diagonal element of AᴴA, if any penalty needs it.
    diagonals: DataHandle,
    /// The change of an element in a step that is not counted: a value for each problem, and a factor.
    pub(super) jitter: (DataHandle, f32),
}

impl<'a> Setting<'a> {
    /// Its start overwrites `spare`, one of the solver's vectors.
    pub(super) fn new(cx: &mut Context, system: &'a System<'a>, spare: DataHandle) -> Result<Self> {
        let batch = &system.batch;
        let program = batch.build(
            cx,
            Source::new("setting.cl", include_str!("../../kernels/solve/setting.cl")),
        )?;
        let kernel = |name| batch.kernel(&program, name);
        let slopes = batch.each(cx)?;
        let levels = batch.each(cx)?;
        let squares = batch.partials(cx)?;

        // ‖A‖²
        let (mut start, norms) = match system.squared_norm {
            Some(known) => (Routine::new(), known),
            None => {
                let norms = batch.each(cx)?;
                (
                    system.operator.squared_norm(cx, norms)?,
                    Weight::Each(norms),
                )
            }
        };
        let norms = norms.per_problem(cx, batch)?;

        // The kernels need some array in place of the diagonals, even where no penalty reads them.
        let mut diagonals = slopes;
        if system
            .penalties
            .iter()
            .any(|penalty| penalty.unit != Unit::Absolute || penalty.shares.is_some())
        {
            diagonals = batch.each(cx)?;
            let power = PowerIteration {
                v: system.x,
                q: spare,
            };
            let normal = system.operator.normal(cx, power.v, power.q)?;
            start = start.then(power.mean_diagonal(cx, normal, diagonals)?);
        }

        // The size of b, and L = ‖A‖² + λ
        let sum = kernel("sum_squares")
            .reads("b", system.rhs)
            .writes("squares", squares)
            .bind(cx)?;
        let take_stock = kernel("take_stock")
            .reads("squares", squares)
            .per_problem("norms", &norms)
            .per_problem("l2", &system.l2)
            .writes("levels", levels)
            .writes("slopes", slopes)
            .writes("result", system.x)
            .writes("residuals", system.residuals)
            .bind(cx)?;
        start = start.then(sum).then(take_stock);

        // Each weight in the solver's units
        let mut weights = Vec::new();
        for penalty in system.penalties {
            let own = batch.each(cx)?;
            let weigh = kernel("weigh")
                .per_problem("given", &penalty.weight.per_problem(cx, batch)?)
                .value("factor", penalty.factor)
                .value("unit", penalty.unit as i32)
                .reads("diagonals", diagonals)
                .per_problem("norms", &norms)
                .reads("levels", levels)
                .reads("scales", system.scales)
                .writes("weights", own)
                .bind(cx)?;
            start = start.then(weigh);
            weights.push(own);
        }
        Ok(Self {
            system,
            program,
            start,
            slopes,
            levels,
            weights,
            diagonals,
            jitter: (levels, 0.0),
        })
    }

    /// Binds a penalty's proximal operator. Unless it is homogeneous, it is given data in the caller's units.
    pub(super) fn prox(
        &self,
        cx: &mut Context,
        penalty: &Penalty,
        [v, z, thresholds]: [DataHandle; 3],
    ) -> Result<Routine> {
        if penalty.prox.is_homogeneous() {
            return penalty.prox.bind(cx, v, z, thresholds);
        }
        let batch = self.system.batch.like(cx, cx.shape(v)?)?;
        let scales = self.system.scales;
        let unscaled = batch.each(cx)?;
        let scaler = scaling::program(cx, &batch)?;
        let scale = |cx: &mut Context, name, data| {
            batch
                .kernel(&scaler, name)
                .updates("data", data)
                .reads("scales", scales)
                .bind(cx)
        };
        let unscale = batch
            .kernel(&self.program, "unscale")
            .reads("thresholds", thresholds)
            .reads("scales", scales)
            .writes("unscaled", unscaled)
            .bind(cx)?;
        Ok(Routine::from(unscale)
            .then(scale(cx, "scale_up", v)?)
            .then(penalty.prox.bind(cx, v, z, unscaled)?)
            .then(scale(cx, "scale_back", v)?)
            .then(scale(cx, "scale_back", z)?))
    }

    /// Adds the test of convergence to a solver. `current` is its iterate, which may converge from step `first` on.
    pub(super) fn watch(
        self,
        cx: &mut Context,
        mut start: Routine,
        step: Step,
        current: DataHandle,
        first: usize,
    ) -> Result<Iteration> {
        let mut renewals = Vec::new();
        for (penalty, &weights) in self.system.penalties.iter().zip(&self.weights) {
            let Some(shares) = penalty.shares else {
                continue;
            };
            let (reset, renew) =
                shares.bind(cx, self.system, [current, weights, self.diagonals])?;
            start = reset.then(start);
            renewals.push(renew);
        }
        let adapts = !renewals.is_empty();
        let system = self.system;
        let kernel = |name| system.batch.kernel(&self.program, name);
        let changes = system.batch.partials(cx)?;
        let squares = system.batch.partials(cx)?;
        let measured = system.batch.each(cx)?;
        let allowances = system.batch.each(cx)?;

        // The iterate becomes the result, unless its problem has converged.
        let mut take = kernel("take_result")
            .reads("x", current)
            .updates("result", system.x)
            .reads("slopes", self.slopes)
            .reads("residuals", system.residuals)
            .value("settled", 0f32)
            .writes("changes", changes)
            .writes("squares", squares)
            .bind(cx)?;
        // residual = |change| / (|x|·steps), less the jitter
        let (jitters, jitter_share) = self.jitter;
        let mut judge = kernel("judge")
            .reads("changes", changes)
            .reads("squares", squares)
            .reads("jitters", jitters)
            .value("share", jitter_share)
            .reads("slopes", self.slopes)
            .per_problem("shares", &system.shares)
            .value("steps", 0f32)
            .value("settled", 0f32)
            .updates("residuals", system.residuals)
            .updates("measured", measured)
            .updates("allowances", allowances)
            .bind(cx)?;
        let tolerance = system.tolerance;
        let look = move |cx: &mut Context, before: usize, done: usize| {
            let settled = Arg::value(tolerance.filter(|_| before >= first).unwrap_or(-1.0));
            take.set(cx, "settled", settled.clone())?;
            judge.set(cx, "settled", settled)?;
            judge.set(cx, "steps", Arg::number(done - before))?;
            cx.launch(&mut take)?;
            cx.launch(&mut judge)?;
            if done >= first {
                renewals.iter_mut().try_for_each(|renew| renew.launch(cx))?;
            }
            Ok(())
        };
        Ok(Iteration {
            start: self.start.then(start),
            step,
            look: Box::new(look),
            steps_per_look: CYCLE,
            least: first,
            adapts,
            changes: Some(Changes {
                measured,
                allowances,
            }),
        })
    }
}
