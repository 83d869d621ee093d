//! The weight of a term of the objective.

use clarmor::prelude::*;

use super::batch::Batch;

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
    /// The weight as a kernel reads it.
    pub(super) fn per_problem(self, cx: &mut Context, batch: &Batch) -> Result<PerProblem> {
        let data = match self {
            Self::Fixed(weight) if weight.is_finite() && weight >= 0.0 => {
                cx.add(Data::from_slice(Shape::default(), &[weight])?)
            }
            Self::Fixed(weight) => {
                return Err(Error::parameter(format!(
                    "a weight must be zero or positive, but is {weight}"
                )));
            }
            Self::Each(data) => data,
        };
        Ok(PerProblem {
            values: data,
            layout: cx.view(data)?.layout_over(&batch.problems)?,
        })
    }
}

/// An `f32` array with a value for each problem, or one that several share.
#[derive(Clone)]
pub(super) struct PerProblem {
    pub values: DataHandle,
    /// From the number of a problem to the place of its value.
    pub layout: clarmor::Layout,
}

/// Gives a kernel a [`PerProblem`], as a pointer and the `Layout` after it.
pub(super) trait TakesPerProblem {
    fn per_problem(self, name: &str, array: &PerProblem) -> Self;
}

impl TakesPerProblem for clarmor::Call {
    fn per_problem(self, name: &str, array: &PerProblem) -> Self {
        self.reads_through(name, array.values, array.layout.clone())
    }
}
