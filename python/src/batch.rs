//! The naming and resuming of `clarmor batch`. A job is its input and the name of its outputs.

use std::path::PathBuf;

use clarmor::Steps;
use clarmor::batch::{self, Job};
use pyo3::prelude::*;

use crate::app::App;
use crate::call::{OrRaise, detached};
use crate::files::ReconOptions;
use crate::process::Settings;
use crate::registry::Registry;

#[pyclass(frozen, module = "clarmor._native")]
pub struct Batch(batch::Batch);

#[pymethods]
impl Batch {
    /// With `steps`, or a `pipeline` file and its parameters, those of `registry` take the place of the reconstruction.
    #[new]
    fn new(
        folder: PathBuf,
        options: &ReconOptions,
        formats: Vec<String>,
        number: bool,
        registry: &Registry,
        steps: Vec<String>,
        pipeline: Option<(PathBuf, Settings)>,
    ) -> PyResult<Self> {
        let batch = batch::Batch::new(folder, options.0.clone())
            .formats(formats)
            .numbered(number);
        let steps = match pipeline {
            Some((path, parameters)) => Steps::of_file(path, parameters, &registry.0),
            None if steps.is_empty() => return Ok(Self(batch)),
            None => Steps::typed(steps, &registry.0),
        };
        steps
            .and_then(|steps| batch.steps(steps))
            .map(Self)
            .or_raise()
    }

    /// Each job with its outputs.
    fn jobs(
        &self,
        py: Python<'_>,
        inputs: Vec<PathBuf>,
    ) -> PyResult<Vec<(PathBuf, String, Vec<PathBuf>)>> {
        let describe = |job: &Job| {
            (
                job.input().to_owned(),
                job.name().to_owned(),
                self.0.outputs(job),
            )
        };
        detached(py, || {
            Ok(self.0.jobs(&inputs)?.iter().map(describe).collect())
        })
    }

    /// The indices of the jobs to run.
    fn pending(&self, py: Python<'_>, jobs: Vec<(PathBuf, String)>) -> PyResult<Vec<usize>> {
        let jobs = Vec::from_iter(jobs.into_iter().map(|(input, name)| Job::new(input, name)));
        detached(py, || Ok(self.0.pending(&jobs)))
    }

    /// Those of the run that wrote the job's outputs.
    fn warnings(&self, py: Python<'_>, input: PathBuf, name: String) -> PyResult<Vec<String>> {
        let account = detached(py, || Ok(self.0.account(&Job::new(input, name))))?;
        Ok(account
            .and_then(|account| account.warnings)
            .unwrap_or_default())
    }

    fn is_done(&self, py: Python<'_>, input: PathBuf, name: String) -> PyResult<bool> {
        detached(py, || Ok(self.0.is_done(&Job::new(input, name))))
    }

    fn run(&self, py: Python<'_>, app: &App, input: PathBuf, name: String) -> PyResult<()> {
        app.with(py, None, |cx| {
            self.0
                .run(cx, &Job::new(input, name))
                .and_then(|()| cx.finish())
        })
    }
}
