//! Linear inverse problems. Nothing here knows of MRI.
//!
//! An [`Operator`] is the model, a [`Problem`] adds the penalties, and a [`Solver`] steps towards the minimum.
//! All scalars stay on the device, one for each independent problem, so a batch is solved together.

mod batch;
mod cg;
mod operator;
mod problem;
mod solver;

pub use operator::Operator;
pub use problem::{Problem, Weight};
pub use solver::Solver;
