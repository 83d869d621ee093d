//! The residuals that solvers report as they go.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde_json::{Value, json};

use crate::processes::mri::REPLICATING;
use crate::{Context, Progress};

/// One solve. There are several where the data is solved in chunks.
#[derive(Default, Serialize)]
struct Curve {
    purpose: &'static str,
    solver: &'static str,
    iterations: Vec<usize>,
    residuals: Vec<f64>,
    /// At the last iteration.
    threshold: Option<f64>,
    /// Why it stopped.
    ending: Option<Ending>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Converged,
    /// It took the most iterations that it may.
    Limit,
    /// It took the number of iterations that was asked for.
    Fixed,
}

#[derive(Clone, Default)]
pub(super) struct Convergence(Arc<Mutex<Vec<Curve>>>);

impl Convergence {
    pub(super) fn watch(
        &self,
        cx: &mut Context,
        mut next: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'static,
    ) {
        let curves = self.clone();
        cx.on_progress(move |progress| {
            curves.add(progress);
            next(progress)
        });
    }

    pub(super) fn facts(&self) -> Value {
        json!(*self.curves())
    }

    fn add(&self, progress: &Progress) {
        let (Some(residual), Some(solve)) = (
            progress.residual,
            progress.solve.filter(|solve| solve.purpose != REPLICATING),
        ) else {
            return;
        };
        let mut curves = self.curves();
        if curves.last().is_none_or(|curve| curve.ending.is_some()) {
            curves.push(Curve {
                purpose: solve.purpose,
                solver: solve.solver,
                ..Curve::default()
            });
        }
        let Some(curve) = curves.last_mut() else {
            return;
        };
        curve.iterations.push(progress.done);
        curve.residuals.push(residual);
        curve.threshold = solve.threshold;
        curve.ending = match solve.threshold {
            _ if progress.done < progress.total => None,
            _ if solve.has_converged => Some(Ending::Converged),
            Some(_) => Some(Ending::Limit),
            None => Some(Ending::Fixed),
        };
    }

    fn curves(&self) -> MutexGuard<'_, Vec<Curve>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
