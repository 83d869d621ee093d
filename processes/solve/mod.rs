//! Inverse problems. Nothing here knows of MRI.
//!
//! An [`Operator`] is the model, a [`Problem`] adds [penalties](Penalty), each known by its [`Prox`], and a
//! [`Solver`] steps towards the minimum. All scalars stay on the device, one for each independent problem, so
//! a batch is solved together. [`GaussNewton`] solves a nonlinear [`Model`] by a row of such problems.

mod adaptive;
mod algebra;
mod batch;
mod cg;
mod contraction;
mod difference;
mod fista;
mod gauss_newton;
mod nesta;
mod operator;
mod penalty;
mod power;
mod problem;
mod program;
mod prox;
mod scaling;
mod setting;
mod solver;
mod split;
mod stop;
mod system;
mod weight;

pub use algebra::Stack;
pub(crate) use batch::Batch;
pub(crate) use contraction::{Seen, contract, mix};
pub use difference::Difference;
pub use gauss_newton::{GaussNewton, Model};
pub use operator::Operator;
pub use penalty::Penalty;
pub use problem::Problem;
pub(crate) use program::build;
pub(crate) use prox::rows_range;
pub use prox::{L1, L2, LocallyLowRank, PooledL1, Prox, SlidingDct, TotalVariation, Wavelet};
pub use solver::Solver;
pub use weight::Weight;
