//! The residuals that solvers report as they go.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{Context, Progress};

/// One solve. There are several where the data is solved in chunks.
#[derive(Default, Serialize)]
struct Curve {
    iterations: Vec<usize>,
    residuals: Vec<f64>,
    #[serde(skip)]
    has_ended: bool,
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
        let (Some(residual), mut curves) = (progress.residual, self.curves()) else { return };
        // Devices that solve at once report in turn, so a point goes to the first solve that it can continue.
        let continues = |curve: &Curve| !curve.has_ended && curve.iterations.last() < Some(&progress.done);
        let curve = match curves.iter().position(continues) {
            Some(index) => &mut curves[index],
            None => curves.push_mut(Curve::default()),
        };
        curve.iterations.push(progress.done);
        curve.residuals.push(residual);
        curve.has_ended = progress.done >= progress.total;
    }

    fn curves(&self) -> MutexGuard<'_, Vec<Curve>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
