//! What an output folder remembers: one file for each name, which is only ever replaced whole.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Job;
use super::source::{Place, Source};
use crate::{Error, Result, io};

const FOLDER: &str = ".clarmor-batch";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    /// The scan that the name belongs to.
    input: Place,
    state: State,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    /// The name is reserved, and nothing has been written under it.
    Claimed,
    /// The outputs may be old, new or both.
    Writing,
    Done {
        making: Making,
        outputs: Vec<Stamp>,
    },
}

/// All that an image depends on.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Making {
    options: Vec<String>,
    inputs: Vec<Stamp>,
}

impl Making {
    pub(super) fn of(folder: &Path, options: &[OsString], inputs: &[&Path]) -> Result<Self> {
        Ok(Self {
            options: options.iter().map(|word| word.display().to_string()).collect(),
            inputs: inputs.iter().map(|path| Stamp::of_input(folder, path)).collect::<Result<_>>()?,
        })
    }
}

/// What shows, without reading it, that a file has changed. A pair or a folder counts as one file.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    file: Place,
    bytes: u64,
    /// Since 1970. An output has none, so that a copy of the folder is as good.
    #[serde(skip_serializing_if = "Option::is_none")]
    modified: Option<Duration>,
}

impl Stamp {
    pub(super) fn of_input(folder: &Path, path: &Path) -> Result<Self> {
        let (mut bytes, mut modified, mut files) = (0, None, io::files_of(path));
        while let Some(file) = files.pop() {
            let failed = |cause| Error::io("read", &file, cause);
            let found = fs::metadata(&file).map_err(failed)?;
            if found.is_dir() {
                let entries = fs::read_dir(&file).map_err(failed)?.flatten().map(|entry| entry.path());
                files.extend(entries.filter(|entry| entry.is_file()));
            } else {
                bytes += found.len();
                modified =
                    modified.max(found.modified().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok()));
            }
        }
        Ok(Self { file: Source::new(path).place(folder), bytes, modified })
    }

    pub(super) fn of_output(folder: &Path, path: &Path) -> Result<Self> {
        Ok(Self { modified: None, ..Self::of_input(folder, path)? })
    }
}

/// The records of one output folder.
pub(super) struct Ledger {
    folder: PathBuf,
}

impl Ledger {
    pub(super) fn of(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    pub(super) fn create(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder.join(FOLDER))
            .map_err(|cause| Error::io("create the folder", folder, cause))?;
        Ok(Self::of(folder))
    }

    /// The files that the records list as written, if the folder has any records.
    pub(super) fn outputs(&self) -> HashSet<PathBuf> {
        let entries = fs::read_dir(self.folder.join(FOLDER)).into_iter().flatten().flatten();
        let records = entries.filter_map(|entry| self.read(entry.path().file_stem()?.to_str()?).ok()?);
        let outputs = records.flat_map(|record| match record.state {
            State::Done { outputs, .. } => outputs,
            _ => Vec::new(),
        });
        outputs.map(|stamp| self.folder.join(stamp.file.relative)).collect()
    }

    pub(super) fn belongs_to(&self, name: &str, source: &Source) -> Result<bool> {
        Ok(self.read(name)?.is_some_and(|record| record.input == source.place(&self.folder)))
    }

    /// Reserves a name, and says whether it is now this scan's. Of processes that try at once, one wins.
    pub(super) fn claim(&self, name: &str, source: &Source) -> Result<bool> {
        let (path, text) = (self.path(name), self.text(source, State::Claimed));
        if !io::write_new(&path, text.as_bytes())? && self.read(name)?.is_none() {
            io::write_whole(&path, text.as_bytes())?;
        }
        self.belongs_to(name, source)
    }

    /// Frees a name under which nothing has been written.
    pub(super) fn release(&self, job: &Job) {
        if self.state(job).is_ok_and(|state| state == Some(State::Claimed)) {
            // A name that stays reserved harms no one.
            let _ = fs::remove_file(self.path(&job.name));
        }
    }

    /// How far the job has come. An error if its name belongs to another scan.
    pub(super) fn state(&self, job: &Job) -> Result<Option<State>> {
        match self.read(&job.name)? {
            Some(record) if record.input != Source::new(&job.input).place(&self.folder) => {
                let (name, folder, owner) = (&job.name, self.folder.display(), record.input.absolute);
                Err(Error::data(format!(
                    "the name {name} in {folder} belongs to {owner}; start the batch again"
                )))
            }
            record => Ok(record.map(|record| record.state)),
        }
    }

    pub(super) fn set(&self, job: &Job, state: State) -> Result<()> {
        io::write_whole(&self.path(&job.name), self.text(&Source::new(&job.input), state).as_bytes())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(FOLDER).join(format!("{}.json", name.to_lowercase()))
    }

    fn text(&self, source: &Source, state: State) -> String {
        let record = Record { version: VERSION, input: source.place(&self.folder), state };
        format!("{:#}\n", serde_json::json!(record))
    }

    /// A damaged record, as a power cut may leave, counts as none.
    fn read(&self, name: &str) -> Result<Option<Record>> {
        let path = self.path(name);
        let record: serde_json::Value = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
            Err(cause) if cause.kind() == NotFound => return Ok(None),
            Err(cause) => return Err(Error::io("read", &path, cause)),
        };
        match record["version"].as_u64() {
            Some(version) if version > VERSION => Err(Error::unsupported(format!(
                "{} has version {version}, and this clarmor reads version {VERSION}; update it, or write to another folder",
                path.display()
            ))),
            _ => Ok(serde_json::from_value(record).ok()),
        }
    }
}
