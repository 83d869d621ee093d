//! The outcome of each scan of a batch, as a table and as a file.

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::line::Work;
use crate::batch::{Batch, Job, Shard};
use crate::cli::console::{print, table};
use crate::processes::mri::ReconOptions;
use crate::{Error, ErrorKind, Result, io};

const VERSION: u32 = 1;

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
    #[serde(skip)]
    is_misuse: bool,
}

pub(super) struct Summary {
    rows: Vec<Row>,
    pending: usize,
}

impl Summary {
    /// A job counts as skipped until it is [added](Self::add).
    pub(super) fn new(batch: &Batch, jobs: &[Job], pending: usize) -> Self {
        let row = |job: &Job| Row {
            input: job.input().display().to_string(),
            outcome: SKIPPED,
            outputs: batch.outputs(job).iter().map(|path| path.display().to_string()).collect(),
            seconds: None,
            warnings: Vec::new(),
            error: None,
            is_misuse: false,
        };
        Self { rows: jobs.iter().map(row).collect(), pending }
    }

    pub(super) fn add(&mut self, index: usize, work: Work<()>) {
        let place = format!("[{}/{}]", self.count(DONE) + self.count(FAILED) + 1, self.pending);
        let (row, seconds) = (&mut self.rows[index], work.time.as_secs_f64());
        (row.seconds, row.warnings) = (Some(seconds), work.warnings);
        match work.result {
            Ok(()) => {
                log::info!("{place} {} is done in {seconds:.2} s", row.input);
                row.outcome = DONE;
            }
            Err(error) => {
                log::error!("{place} {} failed: {error}", row.input);
                row.is_misuse = error.kind() == ErrorKind::Parameter;
                (row.outcome, row.outputs, row.error) = (FAILED, Vec::new(), Some(error.to_string()));
            }
        }
    }

    /// Prints the table and writes the file. It is an error if any scan failed.
    pub(super) fn finish(self, folder: &Path, shard: Option<Shard>, options: &ReconOptions) -> Result<()> {
        let [done, skipped, failed] = [DONE, SKIPPED, FAILED].map(|outcome| self.count(outcome));
        let rows = table("", self.rows.iter().map(Row::cells));
        print(format_args!("{rows}{done} done, {skipped} skipped, {failed} failed"))?;

        let shard = shard.map(|shard| shard.to_string());
        let suffix = shard.as_ref().map_or(String::new(), |shard| format!("-{}", shard.replace('/', "-of-")));
        let path = folder.join(format!("summary{suffix}.json"));
        let summary = json!({
            "version": VERSION,
            "clarmor": env!("CARGO_PKG_VERSION"),
            "options": Vec::from_iter(options.words().iter().map(|word| word.display().to_string())),
            "shard": shard,
            "done": done,
            "skipped": skipped,
            "failed": failed,
            "scans": self.rows,
        });
        io::write_whole(&path, format!("{summary:#}\n").as_bytes())?;
        if failed == 0 {
            return Ok(());
        }
        // Options that suit no scan at all are wrong usage.
        let kind =
            if self.rows.iter().all(|row| row.is_misuse) { ErrorKind::Parameter } else { ErrorKind::Data };
        Err(Error::new(
            kind,
            format!("{failed} of {} scans failed; {} lists them", self.rows.len(), path.display()),
        ))
    }

    fn count(&self, outcome: &str) -> usize {
        self.rows.iter().filter(|row| row.outcome == outcome).count()
    }
}

impl Row {
    fn cells(&self) -> [String; 4] {
        let time = self.seconds.map_or(String::new(), |seconds| format!("{seconds:.2} s"));
        let result = self.error.clone().unwrap_or_else(|| self.outputs.join(" "));
        let warnings = match self.warnings.len() {
            0 => String::new(),
            1 => " (1 warning)".to_owned(),
            count => format!(" ({count} warnings)"),
        };
        [self.outcome.to_owned(), time, self.input.clone(), result + &warnings]
    }
}
