//! `clarmor run`

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;

use super::console;
use super::failure::Outcome;
use super::flags::{Flags, Writing};
use super::globals::Globals;
use crate::io::ComplexPart;
use crate::processes::mri::ReconOptions;
use crate::registry::Registry;
use crate::report::RunReport;
use crate::{Data, Error, Progress, Result, Steps, io, pipeline};

/// Runs processes on a file: steps in a row, or a pipeline file
#[derive(Args)]
#[command(
    override_usage = "clarmor run IN -o OUT STEP...\n       clarmor run IN... -o OUT... --pipeline FILE.toml"
)]
pub(super) struct Run {
    /// The file to read
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// NAME or NAME:key=value,key=value (see `clarmor processes`); with --pipeline, further inputs
    #[arg(value_name = "STEP", required_unless_present = "pipeline")]
    rest: Vec<OsString>,
    /// Where to write the result; repeatable. Several results go to one each, in order
    #[arg(short, long = "output", required = true, value_name = "OUT")]
    outputs: Vec<PathBuf>,
    /// A file that names the steps
    #[arg(long, value_name = "FILE.toml")]
    pipeline: Option<PathBuf>,
    /// Replaces one of the pipeline's parameters; repeatable
    #[arg(long, requires = "pipeline", value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// What a NIfTI or DICOM file holds and a picture shows of complex values: magnitude, phase or complex
    #[arg(long, value_name = "PART", value_parser = |text: &str| text.parse::<ComplexPart>().map(|_| text.to_owned()))]
    part: Option<String>,
    /// Writes the result with the times of its steps and their warnings as a page, or the facts as JSON; repeatable
    #[arg(long = "report", value_name = "FILE.html|FILE.json")]
    reports: Vec<PathBuf>,
    /// Leaves the patient and the study out of a DICOM or MRD output
    #[arg(long)]
    anonymize: bool,
    #[command(flatten)]
    writing: Flags<Writing>,
}

/// The steps of a pipeline file with each `KEY=VALUE` that is `set`.
pub(super) fn steps_of_file(
    path: &std::path::Path,
    set: &[String],
    registry: &Registry,
) -> Result<Steps> {
    let settings = set
        .iter()
        .map(|text| pipeline::settings(text))
        .collect::<Result<Vec<_>>>()?;
    Steps::of_file(path, settings.concat(), registry)
}

impl Run {
    pub(super) fn run(self, globals: &Globals, registry: &Registry) -> Outcome {
        let steps = match &self.pipeline {
            Some(path) => steps_of_file(path, &self.set, registry)?,
            None => Steps::typed(
                self.rest.iter().map(|step| step.display().to_string()),
                registry,
            )?,
        };
        let files = self.files(&steps)?;
        let mut own = globals.recon_options(&self.writing, registry)?;
        own.set("anonymize", self.anonymize.to_string())?
            .set_all("part", &self.part)?;
        let options = steps.added_to(own.clone())?;
        if self.part.is_some() && steps.flag("part").is_some() {
            return Err(Error::parameter(
                "both --part and the step `recon` name a part; leave one out",
            )
            .into());
        }
        // The options drop `magnitude` as their default, but here complex values stay unless a part is named.
        let part = steps
            .flag("part")
            .or(self.part.as_deref())
            .map(str::parse)
            .transpose()?;
        let writing = part
            .into_iter()
            .fold(options.given_save_options(), io::SaveOptions::part);
        writing.check(&self.outputs, &files)?;
        if options
            .given()
            .any(|(option, _)| option.is_input() || option.is_output())
        {
            options.check_outputs(&self.input, &self.outputs)?;
        }

        let command = self.words(&own, globals);
        let run_stack = |options: &ReconOptions| {
            let report = RunReport::new(&self.reports, &files, &self.outputs, options, &command)?;
            let mut results =
                report.around(|| self.results(globals, &steps, &files, options, &report))?;
            self.save(&mut results, options, &writing)?;
            report.write(&results[0]).map(|()| results[0].meta().stack)
        };
        let first = if steps.reconstructs {
            options.of_stack(1)
        } else {
            options
        };
        for number in 2..=first.turns(run_stack(&first)?) {
            run_stack(&first.of_stack(number))?;
        }
        Ok(())
    }

    /// Opens the `files`, and runs the `steps` on them.
    fn results(
        &self,
        globals: &Globals,
        steps: &Steps,
        files: &[PathBuf],
        options: &ReconOptions,
        report: &RunReport,
    ) -> Result<Vec<Data>> {
        let opened = steps.open(options, files, false)?;
        let of_scan = options.files(&self.input);
        let inputs = Vec::from_iter(files.iter().map(PathBuf::as_path).chain(of_scan.paths()));
        options.check_names(
            &options.given_save_options(),
            opened.stack,
            &self.outputs,
            &inputs,
        )?;
        if self.reports.is_empty() {
            return globals.with_app(|app| opened.run(app));
        }
        let show = |progress: &Progress| {
            console::show(progress);
            ControlFlow::Continue(())
        };
        let mut app = globals.open_app()?;
        let (results, profile) = report.watch(&mut app, show, |cx| opened.run(cx))?;
        globals.show_profile(&profile).map(|()| results)
    }

    /// Writes the results, and the parts of the first. No file is touched until all are whole.
    fn save(
        &self,
        results: &mut [Data],
        options: &ReconOptions,
        writing: &io::SaveOptions,
    ) -> Result<()> {
        options.require_parts(&results[0])?;
        let parts = options.take_parts(&mut results[0]);
        let names = options.names_for(&self.outputs, results[0].meta().stack);
        let named = results
            .iter()
            .zip(names.chunks(names.len() / results.len()));
        let mut files =
            Vec::from_iter(named.map(|(result, names)| (result, names, writing.clone())));
        files.extend(parts.iter().map(|part| part.file()));
        io::save_together(&files)
    }

    /// The files that the pipeline takes, if there are as many as its inputs, and as many outputs as it gives.
    fn files(&self, steps: &Steps) -> Result<Vec<PathBuf>> {
        let mut files = vec![self.input.clone()];
        files.extend(steps.files().map(PathBuf::from));
        if let Some(path) = &self.pipeline {
            files.extend(self.rest.iter().map(PathBuf::from));
            if files.len() != steps.inputs.len() {
                let (path, names, given) = (path.display(), steps.inputs.join(", "), files.len());
                return Err(Error::parameter(format!(
                    "{path} takes the inputs ({names}), but is given {given}"
                )));
            }
        }
        let names = &steps.outputs;
        if names.len() > 1 && names.len() != self.outputs.len() {
            let (count, names) = (names.len(), names.join(", "));
            return Err(Error::parameter(format!(
                "there are {count} results ({names}); give one -o for each"
            )));
        }
        Ok(files)
    }

    /// The command that does the same.
    fn words(&self, options: &ReconOptions, globals: &Globals) -> Vec<OsString> {
        fn flagged(
            flag: &str,
            values: impl IntoIterator<Item = impl Into<OsString>>,
        ) -> impl Iterator<Item = OsString> {
            values
                .into_iter()
                .flat_map(move |value| [flag.into(), value.into()])
        }
        let mut words = vec!["clarmor".into(), "run".into(), self.input.clone().into()];
        words.extend(
            self.rest
                .iter()
                .cloned()
                .chain(flagged("-o", &self.outputs))
                .chain(flagged("--pipeline", &self.pipeline))
                .chain(flagged("--set", &self.set)),
        );
        words.extend(
            options
                .words()
                .into_iter()
                .chain(globals.device_words())
                .chain(flagged("--plugins", &globals.plugins))
                .chain(flagged("--report", &self.reports)),
        );
        words
    }
}
