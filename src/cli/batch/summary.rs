//! The outcome of each scan of a batch, as a table and as a file.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::line::Work;
use crate::batch::{Batch, Job, Shard};
use crate::cli::console::{print, table};
use crate::redact::Redactor;
use crate::{Access, Error, ErrorKind, Result, io};

const VERSION: u32 = 1;
const STEM: &str = "summary";

const DONE: &str = "done";
const SKIPPED: &str = "skipped";
const FAILED: &str = "failed";

#[derive(Serialize)]
struct Row {
    input: String,
    outcome: &'static str,
    outputs: Vec<String>,
    seconds: Option<f64>,
    warnings: Vec<String>,
    error: Option<String>,
    /// The version that made the outputs.
    clarmor: Option<String>,
    #[serde(skip)]
    is_misuse: bool,
}

/// Checks, before work starts, that the summary replaces no other file.
pub(super) fn check(folder: &Path, shard: Option<Shard>, force: bool) -> Result<()> {
    io::check_json(&path_of(folder, shard), "scans", force)
}

fn path_of(folder: &Path, shard: Option<Shard>) -> PathBuf {
    let suffix = shard.map_or(String::new(), |shard| {
        format!("-{shard}").replace('/', "-of-")
    });
    folder.join(format!("{STEM}{suffix}.json"))
}

/// The warnings in the summaries of earlier runs, by the name of each output. Version 0.1.0 kept them nowhere else.
fn earlier_warnings(folder: &Path) -> HashMap<PathBuf, Vec<String>> {
    #[derive(Deserialize)]
    struct Earlier {
        scans: Vec<Scan>,
    }
    #[derive(Deserialize)]
    struct Scan {
        outputs: Vec<PathBuf>,
        warnings: Vec<String>,
    }

    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let is_summary = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(STEM) && name.ends_with(".json")
    };
    let read = |path| serde_json::from_slice::<Earlier>(&fs::read(path).ok()?).ok();
    let mut warnings = HashMap::new();
    for scan in entries
        .filter(is_summary)
        .filter_map(read)
        .flat_map(|summary| summary.scans)
    {
        let names = scan.outputs.iter().filter_map(|output| output.file_name());
        warnings.extend(
            names
                .filter(|_| !scan.warnings.is_empty())
                .map(|name| (name.into(), scan.warnings.clone())),
        );
    }
    warnings
}

pub(super) struct Summary<'a> {
    batch: &'a Batch,
    folder: &'a Path,
    jobs: &'a [Job],
    /// One for each job.
    rows: Vec<Row>,
    pending: usize,
}

impl<'a> Summary<'a> {
    /// A job counts as skipped, with the warnings of the run that did it, until it is [added](Self::add).
    pub(super) fn new(batch: &'a Batch, folder: &'a Path, jobs: &'a [Job], pending: usize) -> Self {
        let earlier = std::cell::LazyCell::new(|| earlier_warnings(folder));
        let row = |job: &Job| {
            let (outputs, account) = (batch.outputs(job), batch.account(job));
            let summarised = || earlier.get(Path::new(outputs[0].file_name()?)).cloned();
            let warnings = account
                .as_ref()
                .and_then(|account| account.warnings.clone().or_else(summarised));
            Row {
                input: job.input().display().to_string(),
                outcome: SKIPPED,
                outputs: outputs
                    .iter()
                    .map(|path| path.display().to_string())
                    .collect(),
                seconds: None,
                warnings: warnings.unwrap_or_default(),
                error: None,
                clarmor: account.map(|account| account.clarmor),
                is_misuse: false,
            }
        };
        Self {
            batch,
            folder,
            jobs,
            rows: jobs.iter().map(row).collect(),
            pending,
        }
    }

    pub(super) fn add(&mut self, index: usize, work: Work<()>) {
        let place = format!(
            "[{}/{}]",
            self.count(DONE) + self.count(FAILED) + 1,
            self.pending
        );
        let (row, seconds) = (&mut self.rows[index], work.time.as_secs_f64());
        (row.seconds, row.warnings) = (Some(seconds), work.warnings);
        row.clarmor = work
            .result
            .is_ok()
            .then(|| env!("CARGO_PKG_VERSION").to_owned());
        match work.result {
            Ok(()) => {
                log::info!("{place} {} is done in {seconds:.2} s", row.input);
                row.outcome = DONE;
            }
            Err(error) => {
                log::error!("{place} {} failed: {error}", row.input);
                row.is_misuse = error.kind() == ErrorKind::Parameter;
                (row.outcome, row.outputs, row.error) =
                    (FAILED, Vec::new(), Some(error.to_string()));
            }
        }
    }

    /// Prints the table and writes the file. It is an error if any scan failed.
    pub(super) fn finish(self, shard: Option<Shard>) -> Result<()> {
        let [done, skipped, failed] = [DONE, SKIPPED, FAILED].map(|outcome| self.count(outcome));
        let rows = table("", self.rows.iter().map(Row::cells));
        print(format_args!(
            "{rows}{done} done, {skipped} skipped, {failed} failed"
        ))?;

        let path = path_of(self.folder, shard);
        let scans = self
            .rows
            .iter()
            .zip(self.jobs)
            .map(|(row, job)| row.redacted(&self.batch.redactor(job)));
        let summary = json!({
            "version": VERSION,
            "clarmor": env!("CARGO_PKG_VERSION"),
            "options": self.batch.words(),
            "steps": self.batch.step_words(),
            "shard": shard.map(|shard| shard.to_string()),
            "done": done,
            "skipped": skipped,
            "failed": failed,
            "scans": Vec::from_iter(scans),
        });
        let access = Access::from_iter(self.jobs.iter().map(|job| io::access_of(job.input())));
        io::write_whole(&path, format!("{summary:#}\n").as_bytes(), access)?;
        if failed == 0 {
            return Ok(());
        }
        // Options that suit no scan at all are wrong usage.
        let kind = if self.rows.iter().all(|row| row.is_misuse) {
            ErrorKind::Parameter
        } else {
            ErrorKind::Data
        };
        Err(Error::new(
            kind,
            format!(
                "{failed} of {} scans failed; {} lists them",
                self.rows.len(),
                path.display()
            ),
        ))
    }

    fn count(&self, outcome: &str) -> usize {
        self.rows
            .iter()
            .filter(|row| row.outcome == outcome)
            .count()
    }
}

impl Row {
    fn redacted(&self, redactor: &Redactor) -> Self {
        Self {
            input: redactor.text(&self.input),
            outputs: redactor.lines(&self.outputs),
            warnings: redactor.lines(&self.warnings),
            error: self.error.as_ref().map(|error| redactor.text(error)),
            clarmor: self.clarmor.clone(),
            ..*self
        }
    }

    fn cells(&self) -> [String; 4] {
        let time = self
            .seconds
            .map_or(String::new(), |seconds| format!("{seconds:.2} s"));
        let result = self.error.clone().unwrap_or_else(|| self.outputs.join(" "));
        let warnings = match self.warnings.len() {
            0 => String::new(),
            1 => " (1 warning)".to_owned(),
            count => format!(" ({count} warnings)"),
        };
        [
            self.outcome.to_owned(),
            time,
            self.input.clone(),
            result + &warnings,
        ]
    }
}
