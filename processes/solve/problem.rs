//! minimise ‖A·x − y‖² + λ‖x‖²

use std::sync::Arc;

use clarmor::Progress;
use clarmor::prelude::*;

use super::batch::Batch;
use super::solver::{Iteration, System};
use super::{Operator, Solver};
use crate::processes::Routine;

/// The host looks at the residuals only this often, since each look drains the queue.
const STEPS_PER_LOOK: usize = 4;

/// Below this relative residual, single precision has nothing more to give.
const ROUNDING: f32 = 1e-7;

/// The weight of a penalty.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Weight {
    /// One for all problems.
    Fixed(f32),
    /// An `f32` array that broadcasts over the independent axes.
    Each(DataHandle),
}

impl From<f32> for Weight {
    fn from(weight: f32) -> Self {
        Self::Fixed(weight)
    }
}

impl Weight {
    /// A pointer and a `Layout` that a kernel indexes by problem.
    pub(super) fn args(self, cx: &mut Context, batch: &Batch) -> Result<[Arg; 2]> {
        let data = match self {
            Self::Fixed(weight) if weight.is_finite() && weight >= 0.0 => {
                cx.add(Data::from_slice(Shape::default(), &[weight])?)
            }
            Self::Fixed(weight) => {
                return Err(Error::parameter(format!("a weight must be zero or positive, but is {weight}")));
            }
            Self::Each(data) => data,
        };
        Ok([Arg::read(data), Arg::layout(cx.view(data)?.layout_over(&batch.problems)?)])
    }
}

/// A regularised least-squares problem, or a batch of them: minimise ‖A·x − y‖² + λ‖x‖².
///
/// Progress goes to [`Context::on_progress`], which can also cancel the solve.
#[derive(Clone)]
#[must_use]
pub struct Problem {
    operator: Arc<dyn Operator>,
    independent: Vec<Axis>,
    l2: Weight,
    solver: Solver,
    iterations: Option<usize>,
    tolerance: Option<f32>,
}

impl Problem {
    /// Plain least squares with this operator.
    pub fn new(operator: impl Operator + 'static) -> Self {
        let (operator, l2) = (Arc::new(operator), Weight::Fixed(0.0));
        Self {
            operator,
            independent: Vec::new(),
            l2,
            solver: Solver::Auto,
            iterations: None,
            tolerance: None,
        }
    }

    /// Says that nothing couples these axes, which must be the slowest of x. Each problem along them
    /// gets its own scale, step sizes and stop, and so the result that it would get alone.
    pub fn independent_along(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { independent: axes.into_iter().collect(), ..self }
    }

    /// Sets λ, which adds λ·I to the normal operator.
    pub fn l2(self, weight: impl Into<Weight>) -> Self {
        Self { l2: weight.into(), ..self }
    }

    /// Picks the solver.
    pub fn solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
    }

    /// Takes exactly this many steps, instead of stopping at convergence. With a
    /// [`tolerance`](Self::tolerance) as well, it is the most steps to take.
    pub fn iterations(self, count: usize) -> Self {
        Self { iterations: Some(count), ..self }
    }

    /// Sets the relative residual that counts as converged.
    pub fn tolerance(self, residual: f32) -> Self {
        Self { tolerance: Some(residual), ..self }
    }

    /// Binds the whole solve, from the data `y` to the solution `x`.
    pub fn bind(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        for (name, data, shape) in
            [("data", y, self.operator.range()), ("solution", x, self.operator.domain())]
        {
            let desc = cx.desc(data)?.require::<Complex32>()?;
            if desc.shape().squeezed() != shape.squeezed() {
                return Err(Error::shape(format!(
                    "the {name} is {desc}, but the operator's has the shape {shape}"
                )));
            }
        }
        let stop = self.stop()?;
        let batch = Batch::new(cx, self.operator.domain(), &self.independent)?;
        let (rhs, residuals) = (batch.vector(cx)?, batch.scalars(cx, 1)?);
        let (scale_down, scale_up) = scaling(cx, &batch, rhs, x)?;
        let l2 = self.l2.args(cx, &batch)?;
        let tolerance = stop.tolerance.unwrap_or(ROUNDING);
        let system = System { operator: self.operator.as_ref(), batch, rhs, x, l2, residuals, tolerance };
        let mut iteration = self.solver.bind(cx, &system)?;
        let iterate = Routine::from_fn(move |cx| stop.run(cx, &mut iteration, residuals));
        Ok(self.operator.adjoint(cx, y, rhs)?.then(scale_down).then(iterate).then(scale_up))
    }

    fn stop(&self) -> Result<Stop> {
        if self.iterations == Some(0) {
            return Err(Error::parameter("the number of iterations must be at least 1"));
        }
        if let Some(tolerance) = self.tolerance.filter(|tolerance| !(0.0..1.0).contains(tolerance)) {
            return Err(Error::parameter(format!(
                "the tolerance must be from 0 to below 1, but is {tolerance}"
            )));
        }
        let (usual, most) = self.solver.stopping();
        let tolerance = self
            .tolerance
            .or(self.iterations.is_none().then_some(usual))
            .map(|residual| residual.max(ROUNDING));
        Ok(Stop { tolerance, most: self.iterations.unwrap_or(most) })
    }
}

/// The kernels that divide `rhs` by a scale for each problem, and that multiply `x` by it.
fn scaling(
    cx: &mut Context,
    batch: &Batch,
    rhs: DataHandle,
    x: DataHandle,
) -> Result<(Routine, BoundKernel)> {
    let program = batch.build(cx, Source::new("scale.cl", include_str!("../../kernels/solve/scale.cl")))?;
    let (partials, scales) = (batch.partials(cx)?, batch.scalars(cx, 1)?);
    let find = batch.bind(cx, &program, "find_largest", [Arg::read(rhs), Arg::write(partials)])?;
    let down = batch.bind(
        cx,
        &program,
        "scale_down",
        [Arg::read_write(rhs), Arg::read(partials), Arg::write(scales)],
    )?;
    let up = batch.bind(cx, &program, "scale_up", [Arg::read_write(x), Arg::read(scales)])?;
    Ok((Routine::from(find).then(down), up))
}

#[derive(Clone, Copy)]
struct Stop {
    tolerance: Option<f32>,
    most: usize,
}

impl Stop {
    fn run(self, cx: &mut Context, iteration: &mut Iteration, residuals: DataHandle) -> Result<()> {
        iteration.start.launch_afresh(cx)?;
        iteration.step.refresh();
        let looks = self.tolerance.is_some() || cx.is_observed();
        for done in 1..=self.most {
            iteration.step.launch(cx)?;
            if !looks || !(done.is_multiple_of(STEPS_PER_LOOK) || done == self.most) {
                continue;
            }
            let residuals = cx.read::<f32>(residuals)?;
            if !residuals.iter().all(|residual| residual.is_finite()) {
                return Err(Error::data(
                    "the solve diverged or met a NaN; check the data, the operator and the weights",
                ));
            }
            let worst = residuals.iter().copied().fold(0.0, f32::max);
            let is_last = done == self.most || self.tolerance.is_some_and(|tolerance| worst <= tolerance);
            cx.report(
                &Progress::new("solving", done, if is_last { done } else { self.most })
                    .with_residual(worst.into()),
            )?;
            if is_last {
                log::debug!("stopped after {done} iterations at a relative residual of {worst:.1e}");
                break;
            }
        }
        Ok(())
    }
}
