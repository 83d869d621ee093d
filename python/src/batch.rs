//! The naming and resuming of `clarmor batch`. A job is its input and the name of its outputs.

use std::path::PathBuf;

use clarmor::batch::{self, Job};
use pyo3::prelude::*;

use crate::app::App;
use crate::call::detached;
use crate::files::ReconOptions;

#[pyclass(frozen, module = "clarmor._native")]
pub struct Batch(batch::Batch);

#[pymethods]
impl Batch {
    #[new]
    fn new(folder: PathBuf, options: &ReconOptions, formats: Vec<String>) -> Self {
        Self(batch::Batch::new(folder, options.0.clone()).formats(formats))
    }

    /// Each job with its outputs.
    fn jobs(&self, py: Python<'_>, inputs: Vec<PathBuf>) -> PyResult<Vec<(PathBuf, String, Vec<PathBuf>)>> {
        let describe = |job: &Job| (job.input().to_owned(), job.name().to_owned(), self.0.outputs(job));
        detached(py, || Ok(self.0.jobs(&inputs)?.iter().map(describe).collect()))
    }

    fn is_done(&self, py: Python<'_>, input: PathBuf, name: String) -> PyResult<bool> {
        detached(py, || Ok(self.0.is_done(&Job::new(input, name))))
    }

    fn run(&self, py: Python<'_>, app: &App, input: PathBuf, name: String) -> PyResult<()> {
        app.with(py, None, |cx| self.0.run(cx, &Job::new(input, name)).and_then(|()| cx.finish()))
    }
}
