//! minimise ½‖A·x − y‖² + ½λ‖x‖² + Σ w·R(K·x)

use std::sync::Arc;

use clarmor::prelude::*;

use super::batch::Batch;
use super::operator::Operator;
use super::penalty::Penalty;
use super::scaling;
use super::solver::Solver;
use super::stop::Stop;
use super::system::{Continuation, System};
use super::weight::Weight;
use crate::processes::Routine;

/// A regularised least-squares problem, or a batch of them: minimise ½‖A·x − y‖² + ½λ‖x‖² + Σ w·R(K·x).
///
/// Progress goes to [`Context::on_progress`], which can also cancel the solve.
#[derive(Clone)]
#[must_use]
pub struct Problem {
    operator: Arc<dyn Operator>,
    purpose: &'static str,
    is_trial: bool,
    independent: Vec<Axis>,
    l2: Weight,
    shares: Weight,
    penalties: Vec<Penalty>,
    squared_norm: Option<Weight>,
    solver: Solver,
    iterations: Option<usize>,
    tolerance: Option<f32>,
    continuation: Continuation,
    guess: Option<DataHandle>,
}

impl Problem {
    /// Plain least squares with this operator.
    pub fn new(operator: impl Operator + 'static) -> Self {
        Self {
            operator: Arc::new(operator),
            purpose: "the solution",
            is_trial: false,
            independent: Vec::new(),
            l2: Weight::Fixed(0.0),
            shares: Weight::Fixed(1.0),
            penalties: Vec::new(),
            squared_norm: None,
            solver: Solver::Auto,
            iterations: None,
            tolerance: None,
            continuation: Continuation::default(),
            guess: None,
        }
    }

    /// Says what is solved for, as [progress](clarmor::SolveState) and reports name it.
    pub fn purpose(self, purpose: &'static str) -> Self {
        Self { purpose, ..self }
    }

    /// Marks a solve whose result the caller judges and may discard, so that it warns of nothing.
    pub fn trial(self) -> Self {
        Self {
            is_trial: true,
            ..self
        }
    }

    /// Says that nothing couples these axes, which must be the slowest of x. Each problem along them
    /// gets its own scale, step sizes and stop, and so the result that it would get alone.
    pub fn independent_along(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self {
            independent: axes.into_iter().collect(),
            ..self
        }
    }

    /// For problems that are parts of one image: the residual of each is multiplied by its share, which is above 0
    /// and at most 1. A faint part then need be no more exact than the bright ones, in absolute terms.
    pub(crate) fn shares(self, shares: Weight) -> Self {
        Self { shares, ..self }
    }

    /// Sets λ, which adds λ·I to the normal operator.
    pub fn l2(self, weight: impl Into<Weight>) -> Self {
        Self {
            l2: weight.into(),
            ..self
        }
    }

    /// Adds a penalty.
    pub fn penalty(mut self, penalty: Penalty) -> Self {
        self.penalties.push(penalty);
        self
    }

    /// Gives ‖A‖², or a bound on it, which spares the [estimate](Operator::squared_norm).
    pub fn squared_norm(self, bound: impl Into<Weight>) -> Self {
        Self {
            squared_norm: Some(bound.into()),
            ..self
        }
    }

    /// Picks the solver.
    pub fn solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
    }

    /// Takes exactly this many steps, instead of stopping at convergence. With a
    /// [`tolerance`](Self::tolerance) as well, it is the most steps to take.
    pub fn iterations(self, count: usize) -> Self {
        Self {
            iterations: Some(count),
            ..self
        }
    }

    /// Sets the relative residual that counts as converged; each [`Solver`] says what that is.
    pub fn tolerance(self, residual: f32) -> Self {
        Self {
            tolerance: Some(residual),
            ..self
        }
    }

    /// Sets NESTA's final smoothing μ, as a share of the size of K·x, which is taken to be ‖K‖·max|Aᴴy|/‖A‖².
    /// The default is 3e-4. It is kept to where w‖K‖²/μ is from 8 to 1000 times ‖A‖².
    pub fn smoothing(self, share: f32) -> Self {
        Self {
            continuation: Continuation {
                smoothing: share,
                ..self.continuation
            },
            ..self
        }
    }

    /// Sets the number of stages in which NESTA narrows its smoothing. The default is 4. Each ends when it has
    /// converged or used its share of the iterations.
    pub fn stages(self, count: usize) -> Self {
        Self {
            continuation: Continuation {
                stages: count,
                ..self.continuation
            },
            ..self
        }
    }

    /// Starts each solve from what `guess` then holds, instead of from zero, and with no easing of the weights.
    pub fn starting_from(self, guess: DataHandle) -> Self {
        Self {
            guess: Some(guess),
            ..self
        }
    }

    /// Binds the whole solve, from the data `y` to the solution `x`.
    pub fn bind(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        self.bind_from(cx, (y, self.operator.range()), x, |cx, rhs| {
            self.operator.adjoint(cx, y, rhs)
        })
    }

    /// The same from Aᴴ·y. With no penalty it applies (AᴴA + λ)⁻¹, to any `image`.
    pub fn bind_normal(
        &self,
        cx: &mut Context,
        image: DataHandle,
        x: DataHandle,
    ) -> Result<Routine> {
        self.bind_from(cx, (image, self.operator.domain()), x, |_, rhs| {
            Ok(Routine::from_fn(move |cx| {
                cx.copy(&cx.view(image)?, &cx.view(rhs)?).map(drop)
            }))
        })
    }

    /// `start` binds the work that fills the right-hand side from `y`, which must have the shape that comes with it.
    fn bind_from(
        &self,
        cx: &mut Context,
        (y, range): (DataHandle, Shape),
        x: DataHandle,
        start: impl FnOnce(&mut Context, DataHandle) -> Result<Routine>,
    ) -> Result<Routine> {
        if self.guess == Some(x) {
            return Err(Error::parameter(
                "a solve overwrites its solution, so the guess must be another array",
            ));
        }
        let given = [("data", y, range), ("solution", x, self.operator.domain())];
        let guess = self
            .guess
            .map(|guess| ("guess", guess, self.operator.domain()));
        for (name, data, shape) in given.into_iter().chain(guess) {
            let desc = cx.desc(data)?.require::<Complex32>()?;
            if desc.shape().squeezed() != shape.squeezed() {
                return Err(Error::shape(format!(
                    "the {name} is {desc}, but the operator's has the shape {shape}"
                )));
            }
        }
        let has_operator = self
            .penalties
            .iter()
            .any(|penalty| penalty.operator.is_some());
        let solver = self.solver.resolve(self.penalties.len(), has_operator)?;
        let mut stop = Stop::new(solver, self.purpose, self.iterations, self.tolerance)?;
        stop.warns &= !self.is_trial;
        let batch = Batch::new(cx, self.operator.domain(), &self.independent)?;
        let rhs = batch.vector(cx)?;
        let residuals = batch.each(cx)?;
        let scales = batch.each(cx)?;
        let (scale_down, scale_up) = scaling::bind(cx, &batch, rhs, x, scales)?;
        let system = System {
            operator: self.operator.as_ref(),
            squared_norm: self.squared_norm,
            l2: self.l2.per_problem(cx, &batch)?,
            shares: self.shares.per_problem(cx, &batch)?,
            penalties: &self.penalties,
            batch,
            rhs,
            scales,
            x,
            residuals,
            tolerance: stop.tolerance,
            usual_tolerance: solver.stopping().0,
            most: stop.most,
            continuation: self.continuation,
            guess: self.guess,
        };
        let mut iteration = solver.bind(cx, &system)?;
        let iterate = Routine::from_fn(move |cx| stop.run(cx, &mut iteration, residuals));
        Ok(start(cx, rhs)?
            .then(scale_down)
            .then(iterate)
            .then(scale_up))
    }
}
