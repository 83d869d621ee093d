//! Nonlinear inverse problems, by the iteratively regularised Gauss-Newton method (Bakushinskii, 1992).

use clarmor::prelude::*;

use super::program::build;
use super::{Operator, Problem, Weight};
use crate::processes::Routine;
use crate::processes::array::kernels::line_of;

/// A differentiable map F from complex arrays of one shape to those of another.
pub trait Model: Send + Sync {
    /// Binds y = F(x).
    fn apply(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine>;

    /// The derivative of F at whatever `at` holds when a routine of it is [set up](Routine).
    fn jacobian(&self, cx: &mut Context, at: DataHandle) -> Result<Box<dyn Operator>>;
}

/// Solves F(x) = y. Each step minimises ‖F(xₙ) + J·(x − xₙ) − y‖² + α·‖x‖² by conjugate gradients, and halves α.
///
/// α starts at 1, so scale y and the model to suit that. Stopping early is what regularises.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GaussNewton {
    steps: usize,
    iterations: usize,
    purpose: &'static str,
}

impl GaussNewton {
    /// With so many `steps`, of so many `iterations` of conjugate gradients each.
    pub fn new(steps: usize, iterations: usize) -> Self {
        Self {
            steps,
            iterations,
            purpose: "a linearised problem",
        }
    }

    /// Says what is solved for, as progress and reports name it.
    pub fn purpose(self, purpose: &'static str) -> Self {
        Self { purpose, ..self }
    }

    /// Binds the whole solve. `x` holds the first guess when it is launched, and the solution afterwards.
    pub fn bind(
        &self,
        cx: &mut Context,
        model: &dyn Model,
        y: DataHandle,
        x: DataHandle,
    ) -> Result<Routine> {
        let jacobian = model.jacobian(cx, x)?;
        let range = Desc::new(jacobian.range(), ElementType::Complex64);
        let (predicted, tangent, data) = (cx.alloc(&range)?, cx.alloc(&range)?, cx.alloc(&range)?);
        let next = cx.alloc(&Desc::new(jacobian.domain(), ElementType::Complex64))?;
        let alpha = cx.add(Data::zeros(Shape::default(), ElementType::F32)?);

        let program = build(
            cx,
            Source::new(
                "gauss_newton.cl",
                include_str!("../../kernels/solve/gauss_newton.cl"),
            ),
        )?;
        let count = range.shape().count();
        let linearise = program
            .call("linearised_data")
            .over(line_of(cx, count))
            .reads("y", y)
            .reads("predicted", predicted)
            .reads("tangent", tangent)
            .writes("data", data)
            .value("count", count)
            .bind(cx)?;
        let linearise = model
            .apply(cx, x, predicted)?
            .then(jacobian.forward(cx, x, tangent)?)
            .then(linearise);
        let problem = Problem::new(jacobian).purpose(self.purpose).trial();
        let problem = problem
            .l2(Weight::Each(alpha))
            .iterations(self.iterations)
            .starting_from(x);
        let mut step = linearise.then(problem.bind(cx, data, next)?);

        let steps = self.steps as i32;
        Ok(Routine::from_fn(move |cx| {
            for number in 0..steps {
                cx.write::<f32>(alpha)?.fill(0.5f32.powi(number));
                step.launch_afresh(cx)?;
                cx.copy(&cx.view(next)?, &cx.view(x)?)?;
            }
            Ok(())
        }))
    }
}
