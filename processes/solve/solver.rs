//! The solvers, and what they have in common.

use std::fmt;

use clarmor::prelude::*;

use super::batch::Batch;
use super::{Operator, cg};
use crate::processes::Routine;

/// An iterative method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Solver {
    /// The quickest that fits the problem.
    #[default]
    Auto,
    /// Conjugate gradients on the normal equations, for problems with no penalty but ℓ2.
    Cg,
}

/// A problem as a solver sees it: scaled, and with its arrays in place.
pub(super) struct System<'a> {
    pub(super) operator: &'a dyn Operator,
    pub(super) batch: Batch,
    /// Aᴴy, written before each start. The solver may use it up.
    pub(super) rhs: DataHandle,
    /// Where the solution goes.
    pub(super) x: DataHandle,
    /// The two kernel arguments that give each problem's ℓ2 weight.
    pub(super) l2: [Arg; 2],
    /// Where each step leaves each problem's relative residual.
    pub(super) residuals: DataHandle,
    /// A problem whose residual is at most this must stand still.
    pub(super) tolerance: f32,
}

/// A solver that is bound to a system.
pub(super) struct Iteration {
    pub(super) start: Routine,
    pub(super) step: Routine,
}

impl Solver {
    /// The default relative residual at which to stop, and the default limit on iterations.
    pub(super) fn stopping(self) -> (f32, usize) {
        // At 1e-3, clean undersampled data still has visible aliasing.
        (1e-4, 100)
    }

    pub(super) fn bind(self, cx: &mut Context, system: &System) -> Result<Iteration> {
        match self {
            Self::Auto | Self::Cg => cg::bind(cx, system),
        }
    }
}

impl fmt::Display for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Cg => "cg",
        })
    }
}

impl std::str::FromStr for Solver {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const ALL: [Solver; 2] = [Solver::Auto, Solver::Cg];
        ALL.into_iter().find(|solver| solver.to_string().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            let known = ALL.map(|solver| solver.to_string()).join(", ");
            Error::parameter(format!("there is no solver `{text}`; the solvers are {known}"))
        })
    }
}
