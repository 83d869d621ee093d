//! What a solver is given, and what it makes of that.

use clarmor::prelude::*;

use super::batch::Batch;
use super::operator::Operator;
use super::penalty::Penalty;
use super::scaling;
use super::weight::PerProblem;
use super::weight::Weight;
use crate::processes::Routine;

/// Below this relative residual, single precision has nothing more to give.
pub(super) const ROUNDING: f32 = 1e-7;

/// How far the penalties are smoothed in the end, and in how many stages NESTA gets there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Continuation {
    pub(super) smoothing: f32,
    pub(super) stages: usize,
}

impl Default for Continuation {
    fn default() -> Self {
        Self {
            smoothing: 3e-4,
            stages: 4,
        }
    }
}

/// A problem as a solver sees it: scaled, and with its arrays in place.
pub(super) struct System<'a> {
    pub(super) operator: &'a dyn Operator,
    pub(super) squared_norm: Option<Weight>,
    /// λ
    pub(super) l2: PerProblem,
    /// The factor on each problem's residual.
    pub(super) shares: PerProblem,
    pub(super) penalties: &'a [Penalty],
    pub(super) batch: Batch,
    /// Aᴴy over `scales`, written before each start. The solver may use it up.
    pub(super) rhs: DataHandle,
    pub(super) scales: DataHandle,
    /// Where the solution goes.
    pub(super) x: DataHandle,
    /// Where each look finds each problem's relative residual.
    pub(super) residuals: DataHandle,
    /// A problem whose residual is at most this must stand still.
    pub(super) tolerance: Option<f32>,
    /// The solver's default for that.
    pub(super) usual_tolerance: f32,
    /// The most steps that will be taken.
    pub(super) most: usize,
    pub(super) continuation: Continuation,
    /// Where to start, in the caller's units.
    pub(super) guess: Option<DataHandle>,
}

/// A gradient step in units of 1/L where ‖A‖ is known. With full momentum, a quadratic is stable up to 4/3.
const LONG_STEP: f32 = 1.25;

impl System<'_> {
    /// The work that sets each of `vectors` to the guess, or else to zero.
    pub(super) fn start_at(&self, cx: &mut Context, vectors: &[DataHandle]) -> Result<Routine> {
        let program = scaling::program(cx, &self.batch)?;
        let mut start = Routine::new();
        for &vector in vectors {
            let call = match self.guess {
                Some(guess) => self
                    .batch
                    .kernel(&program, "start_at_guess")
                    .reads("guess", guess)
                    .reads("scales", self.scales),
                None => self.batch.kernel(&program, "start_at_zero"),
            };
            start = start.then(call.writes("x", vector).bind(cx)?);
        }
        Ok(start)
    }

    /// The length of a gradient step, in units of 1/L.
    pub(super) fn stretch(&self) -> f32 {
        if self.squared_norm.is_some() {
            LONG_STEP
        } else {
            1.0
        }
    }

    /// The steps in which the weights are eased to their values.
    pub(super) fn easing(&self) -> usize {
        let asked = self.penalties.iter().map(|penalty| penalty.easing.1).max();
        asked
            .filter(|_| self.guess.is_none())
            .unwrap_or(0)
            .min(self.most / 2)
    }
}

/// Takes the step with this number, counted from 0.
pub(super) type Step = Box<dyn FnMut(&mut Context, usize) -> Result<()> + Send>;

/// Brings the solution and the residuals up to date, given the steps done at the last look and now.
pub(super) type Look = Box<dyn FnMut(&mut Context, usize, usize) -> Result<()> + Send>;

/// A solver that is bound to a system.
pub(super) struct Iteration {
    pub(super) start: Routine,
    pub(super) step: Step,
    pub(super) look: Look,
    pub(super) steps_per_look: usize,
    /// Before this many steps, a small residual does not mean convergence.
    pub(super) least: usize,
    /// Whether looks change the weights, so that none may be skipped.
    pub(super) adapts: bool,
    /// What to report, if the residuals that decide the stop are not the measured ones.
    pub(super) changes: Option<Changes>,
}

/// For each problem, the relative change of x in a step, and how much of it is allowed for as jitter.
#[derive(Clone, Copy)]
pub(super) struct Changes {
    pub(super) measured: DataHandle,
    pub(super) allowances: DataHandle,
}

/// A step that is the same each time.
pub(super) fn plain(mut step: Routine) -> Step {
    Box::new(move |cx, index| {
        if index == 0 {
            step.launch_afresh(cx)
        } else {
            step.launch(cx)
        }
    })
}
