//! `clarmor batch`

mod line;
mod summary;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;

use super::failure::Outcome;
use super::flags::{Flags, Reconstruction};
use super::globals::Globals;
use crate::batch::{self, Shard};
use crate::registry::Registry;
use crate::{Error, Result, Steps};
use summary::Summary;

const FORCE_HELP: &str = "Reconstructs also what is done, and replaces files that this batch did not write or that have been changed";

/// Reconstructs many scans into a folder, and skips those that are done
#[derive(Args)]
#[command(mut_arg("force", |flag| flag.help(FORCE_HELP)))]
pub(super) struct Batch {
    /// Raw files, or folders to search for them
    #[arg(value_name = "IN", required_unless_present = "list")]
    inputs: Vec<PathBuf>,
    /// The folder for the images; it is made if need be
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// A text file that names more inputs, one a line; - is the standard input
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// What to write for each scan, such as nii.gz,png or dicom
    #[arg(
        long = "format",
        value_delimiter = ',',
        default_value = "nii.gz",
        value_name = "EXTENSIONS"
    )]
    formats: Vec<String>,
    /// Takes every N-th scan from the I-th on, as one task of an array job; I counts from 0 or from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Calls the outputs scan-0001 and so on, instead of naming them after their scans' files
    #[arg(long)]
    number: bool,
    /// A step for each scan's k-space in place of the reconstruction, as for `run`; repeatable, as in --step recon --step edges
    #[arg(long = "step", value_name = "STEP", conflicts_with = "pipeline")]
    steps: Vec<String>,
    /// A file that names those steps
    #[arg(long, value_name = "FILE.toml")]
    pipeline: Option<PathBuf>,
    /// Replaces one of the pipeline's parameters; repeatable
    #[arg(long, requires = "pipeline", value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    flags: Flags<Reconstruction>,
}

impl Batch {
    pub(super) fn run(mut self, globals: &Globals, registry: &Registry) -> Outcome {
        self.inputs
            .extend(self.list.as_deref().map_or(Ok(Vec::new()), listed)?);
        let options = globals.recon_options(&self.flags, registry)?;
        let batch = batch::Batch::new(&self.output, options)
            .formats(&self.formats)
            .numbered(self.number)
            .shard(self.shard.unwrap_or_default());
        let plugins = || globals.registry(registry.clone());
        let batch = match &self.pipeline {
            Some(path) => batch.steps(super::run::steps_of_file(path, &self.set, &plugins()?)?)?,
            None if self.steps.is_empty() => batch,
            None => batch.steps(Steps::typed(&self.steps, &plugins()?)?)?,
        };
        summary::check(&self.output, self.shard, batch.is_forced())?;
        let jobs = batch.jobs(&self.inputs)?;
        let pending = Vec::from_iter(
            batch
                .pending(&jobs)
                .into_iter()
                .map(|index| (index, &jobs[index])),
        );
        log::info!("{} of {} scans are to do", pending.len(), jobs.len());

        let mut summary = Summary::new(&batch, &self.output, &jobs, pending.len());
        if !pending.is_empty() {
            globals.with_app(|app| {
                line::run(&batch, &pending, globals, app, |index, result| {
                    summary.add(index, result)
                });
                Ok(())
            })?;
        }
        Ok(summary.finish(self.shard)?)
    }
}

/// The lines of a file, but for empty ones and those that start with `#`.
fn listed(list: &Path) -> Result<Vec<PathBuf>> {
    let mut bytes = Vec::new();
    match list.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => fs::File::open(list).and_then(|mut file| file.read_to_end(&mut bytes)),
    }
    .map_err(|cause| Error::io("read", list, cause))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Error::format(list, "is not UTF-8 text; save it as that"));
    }
    let lines = text.split(['\n', '\r']).map(str::trim);
    Ok(lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(PathBuf::from)
        .collect())
}
