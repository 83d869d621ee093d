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
    inputs: &'a [PathBuf],
    outputs: &'a [PathBuf],
    options: &'a ReconOptions,
    command: &'a [OsString],
    facts: RefCell<Value>,
    /// The warnings and the other lines of the log.
    log: RefCell<[Vec<String>; 2]>,
}

impl<'a> RunReport<'a> {
    /// Checks that the reports can be written to `paths`, of which there may be none.
    pub(crate) fn new(
        paths: &'a [PathBuf],
        inputs: &'a [PathBuf],
        outputs: &'a [PathBuf],
        options: &'a ReconOptions,
        command: &'a [OsString],
    ) -> Result<Self> {
        check(paths, inputs, outputs, options)?;
        let facts = json!({ "version": VERSION, "clarmor": env!("CARGO_PKG_VERSION") });
        Ok(Self {
            paths,
            inputs,
            outputs,
            options,
            command,
            facts: facts.into(),
            log: RefCell::default(),
        })
    }

    /// Does `work`, and keeps what it logs.
    pub(crate) fn around<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (result, journal) = journal::kept(work);
        self.log.replace([journal.warnings(), journal.notes()]);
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
        let named = |paths| self.options.names_for(paths, result.meta().stack);
        let (paths, outputs) = (named(self.paths), named(self.outputs));
        check(&paths, self.inputs, &outputs, self.options)?;
        let (mut redactor, is_anonymized) = (Redactor::default(), self.options.is_set("anonymize"));
        if is_anonymized {
            redactor.hide_inputs_of(self.options);
            let roles = [
                (self.inputs, "input"),
                (&outputs, "result"),
                (self.outputs, "result"),
                (self.paths, "report"),
            ];
            for (files, role) in roles {
                files.iter().for_each(|file| redactor.hide_file(file, role));
            }
        }

        let (mut facts, [warnings, notes]) = (self.facts.into_inner(), self.log.into_inner());
        let directory = std::env::current_dir().ok().filter(|_| !is_anonymized);
        facts["command"] = json!(redactor.lines(self.command.iter().map(|word| word.display())));
        facts["directory"] = json!(directory.map(|folder| folder.display().to_string()));
        facts["input"] = json!(redactor.text(self.inputs[0].display()));
        facts["outputs"] = json!(redactor.lines(outputs.iter().map(|path| path.display())));
        facts["warnings"] = json!(redactor.lines(warnings));
        facts["log"] = json!(redactor.lines(notes));
        facts["image"] = array(result);
        let viewer = view::viewer(
            Volume::of_file("Result", result).anonymized(is_anonymized),
            None,
            view::LIMIT,
        );
        let content = json!({ "viewer": viewer, "report": facts });
        paths
            .iter()
            .try_for_each(|path| write(path, &content, result.desc().access()))
    }
}
