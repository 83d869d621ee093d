//! What shows, without reading them, that a scan's files or its outputs have changed.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::source::{Place, Source};
use crate::digest::digest;
use crate::{Error, Result, io};

/// All that an image depends on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Making {
    options: Vec<String>,
    inputs: Vec<Stamp>,
}

impl Making {
    pub(super) fn of(folder: &Path, options: &[OsString], inputs: &[&Path]) -> Result<Self> {
        Ok(Self {
            options: options
                .iter()
                .map(|word| word.display().to_string())
                .collect(),
            inputs: inputs
                .iter()
                .map(|path| Stamp::of_input(folder, path))
                .collect::<Result<_>>()?,
        })
    }

    /// The same with digests for the paths, and for the times, which are about those of the scans.
    pub(super) fn concealed(&self) -> Self {
        let conceal = |stamp: &Stamp| Stamp {
            file: stamp.file.concealed(),
            bytes: stamp.bytes,
            modified: stamp
                .modified
                .map(|at| Duration::from_nanos(digest(at.as_nanos().to_string()) as u64)),
        };
        Self {
            options: self.options.clone(),
            inputs: self.inputs.iter().map(conceal).collect(),
        }
    }
}

/// The place, size and time of a file. A pair or a folder counts as one file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub file: Place,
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
                let entries = fs::read_dir(&file)
                    .map_err(failed)?
                    .flatten()
                    .map(|entry| entry.path());
                files.extend(entries.filter(|entry| entry.is_file()));
            } else {
                bytes += found.len();
                modified = modified.max(
                    found
                        .modified()
                        .ok()
                        .and_then(|at| at.duration_since(UNIX_EPOCH).ok()),
                );
            }
        }
        Ok(Self {
            file: Source::new(path).place(folder),
            bytes,
            modified,
        })
    }

    pub(super) fn of_output(folder: &Path, path: &Path) -> Result<Self> {
        Ok(Self {
            modified: None,
            ..Self::of_input(folder, path)?
        })
    }
}
