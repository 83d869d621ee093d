//! The account of a user's steps: `clarmor run --report`.

use std::cell::RefCell;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::convergence::Convergence;
use super::stages::Stages;
use super::{VERSION, array, check, device, write};
use crate::processes::mri::ReconOptions;
use crate::redact::Redactor;
use crate::view::{self, Volume};
use crate::{Context, Data, Profile, Progress, Result, journal};

/// It has the fields of a reconstruction's report, but for those on the scan and its coil maps.
pub(crate) struct RunReport<'a> {
    paths: &'a [PathBuf],
    redactor: Redactor,
    is_anonymized: bool,
    facts: RefCell<Value>,
}

impl<'a> RunReport<'a> {
    /// Checks that the reports can be written to `paths`, of which there may be none.
    pub(crate) fn new(
        paths: &'a [PathBuf],
        inputs: &[PathBuf],
        outputs: &[PathBuf],
        options: &ReconOptions,
        command: Vec<OsString>,
    ) -> Result<Self> {
        check(paths, inputs, outputs, options)?;
        let (mut redactor, is_anonymized) = (Redactor::default(), options.is_set("anonymize"));
        if is_anonymized {
            redactor.hide_inputs_of(options);
            for (files, role) in [(inputs, "input"), (outputs, "result"), (paths, "report")] {
                files.iter().for_each(|file| redactor.hide_file(file, role));
            }
        }
        let facts = json!({
            "version": VERSION,
            "clarmor": env!("CARGO_PKG_VERSION"),
            "command": redactor.lines(command.iter().map(|word| word.display())),
            "directory": std::env::current_dir().ok().filter(|_| !is_anonymized).map(|folder| folder.display().to_string()),
            "input": redactor.text(inputs[0].display()),
            "outputs": redactor.lines(outputs.iter().map(|path| path.display())),
        });
        Ok(Self {
            paths,
            redactor,
            is_anonymized,
            facts: facts.into(),
        })
    }

    /// Does `work`, and keeps what it logs.
    pub(crate) fn around<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (result, journal) = journal::kept(work);
        let mut facts = self.facts.borrow_mut();
        facts["warnings"] = json!(self.redactor.lines(journal.warnings()));
        facts["log"] = json!(self.redactor.lines(journal.notes()));
        result
    }

    /// Does `work` on the device, and keeps its times and residuals. `observer` takes the place of the app's own.
    pub(crate) fn watch<T>(
        &self,
        cx: &mut Context,
        observer: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'static,
        work: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<(T, Profile)> {
        let convergence = Convergence::default();
        convergence.watch(cx, observer);
        cx.start_profile()?;
        let result = work(cx)?;
        let profile = cx.finish_profile()?;
        cx.finish()?;
        let (stages, mut facts) = (Stages::of_steps(&profile), self.facts.borrow_mut());
        facts["devices"] = cx.devices().map(device).collect();
        facts["convergence"] = convergence.facts();
        facts["seconds"] = json!(profile.elapsed().as_secs_f64());
        facts["stages"] = json!(stages);
        facts["peak_memory"] = json!(profile.peak_memory());
        Ok((result, profile))
    }

    /// Writes the reports, which show this `result`.
    pub(crate) fn write(self, result: &Data) -> Result<()> {
        if self.paths.is_empty() {
            return Ok(());
        }
        let mut facts = self.facts.into_inner();
        facts["image"] = array(result);
        let viewer = view::viewer(
            Volume::of_file("Result", result).anonymized(self.is_anonymized),
            None,
            view::LIMIT,
        );
        let content = json!({ "viewer": viewer, "report": facts });
        self.paths
            .iter()
            .try_for_each(|path| write(path, &content, result.desc().access()))
    }
}
