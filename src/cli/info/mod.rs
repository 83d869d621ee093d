//! `clarmor info`

mod array;
mod facts;
mod kspace;
mod raw;
mod study;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::console::print;
use super::failure::Outcome;
use super::globals::Globals;
use super::inputs::AnyInput;
use crate::io::{Contents, Expect, Listed, LoadOptions, Summary, Variable};
use crate::{Data, Error, ErrorKind, Result, journal};
use facts::{Facts, joined};

/// Shows what a file holds: axes, type and geometry, and of raw data the sampling, calibration and noise
#[derive(Args)]
pub(super) struct Info {
    /// The file or DICOM folder to describe
    file: PathBuf,
    /// Prints the facts as JSON
    #[arg(long)]
    json: bool,
    /// Also shows who was scanned, when and where
    #[arg(long)]
    patient: bool,
    #[command(flatten)]
    reading: AnyInput,
}

impl Info {
    pub(super) fn run(self, globals: &Globals) -> Outcome {
        Ok(print(self.text(globals)?)?)
    }

    pub(super) fn text(&self, globals: &Globals) -> Result<String> {
        let contents = Contents::of(&self.file)?;
        let mut facts = Facts::default();
        facts.text("file", self.file.display());
        facts.text("format", &contents.format);
        let has_choice = contents.variables.len() + contents.series.len() > 1;
        if has_choice {
            facts.list("arrays", contents.variables.iter().map(variable));
            facts.list("series_list", contents.series.iter().map(series));
        }
        let options = self.reading.options(globals)?;
        match options.load(&self.file) {
            Ok(data) => self.describe(data, &mut facts),
            // The list is the answer for a file in which no one array is meant.
            Err(error) if has_choice && error.kind() == ErrorKind::Parameter => {
                log::info!(
                    "pick one as {}:{}",
                    self.file.display(),
                    if contents.series.is_empty() {
                        "NAME"
                    } else {
                        "NUMBER"
                    }
                );
            }
            Err(error) => self.describe_readouts(error, options, &mut facts)?,
        }
        Ok(if self.json {
            facts.json()
        } else {
            facts.table()
        })
    }

    /// For a file that could not be loaded for the reason `problem`, which is the result unless it holds readouts.
    fn describe_readouts(
        &self,
        problem: Error,
        options: LoadOptions,
        facts: &mut Facts,
    ) -> Result<()> {
        // The first attempt has logged all that there is to say.
        let summary = match problem.kind() {
            ErrorKind::Data | ErrorKind::Unsupported => {
                journal::muted(|| Summary::of(&self.file)).ok().flatten()
            }
            _ => None,
        };
        let Some(summary) = summary else {
            return Err(problem);
        };
        let along_trajectory = || options.expect(Expect::NonCartesianKSpace).load(&self.file);
        if summary.is_noncartesian()
            && let Ok(data) = journal::muted(along_trajectory)
        {
            self.describe(data, facts);
            return Ok(());
        }
        raw::describe(&summary, facts);
        study::describe(&summary.study, self.patient, facts);
        facts.text("problem", problem);
        Ok(())
    }

    fn describe(&self, data: Data, facts: &mut Facts) {
        let is_kspace = self.reading.is_kspace(&data);
        facts.text("content", if is_kspace { "k-space" } else { "image" });
        array::describe(&data, facts);
        if let Some(study) = &data.meta().study {
            study::describe(study, self.patient, facts);
        }
        if is_kspace {
            kspace::describe(data, facts);
        }
    }
}

fn variable(
    Variable {
        name,
        sizes,
        element,
    }: &Variable,
) -> (String, serde_json::Value) {
    match element {
        Ok(element) => (
            format!("{name}: {element} ({})", joined(sizes, ", ")),
            json!({"name": name, "type": element.to_string(), "sizes": sizes}),
        ),
        Err(kind) => (
            format!("{name}: {kind}"),
            json!({"name": name, "unreadable": kind}),
        ),
    }
}

fn series(listed: &Listed) -> (String, serde_json::Value) {
    let Listed {
        label,
        description,
        images,
        form,
    } = listed;
    let size = form.map(|(_, size)| size);
    (
        listed.to_string(),
        json!({"name": label, "description": description, "images": images, "size": size}),
    )
}
