//! Telling whether two paths name one scan.

use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::io;

/// A scan, however its path was written.
pub(super) struct Source {
    given: PathBuf,
    file: PathBuf,
    variable: Option<String>,
}

impl Source {
    pub(super) fn new(given: &Path) -> Self {
        let file = io::files_of(given)
            .into_iter()
            .next()
            .unwrap_or_else(|| given.to_owned());
        let variable = || {
            Some(
                given
                    .to_str()?
                    .strip_prefix(file.to_str()?)?
                    .strip_prefix(':')?
                    .to_owned(),
            )
        };
        Self {
            given: given.to_owned(),
            variable: variable(),
            file,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.given
    }

    /// The file that holds its values.
    pub(super) fn file(&self) -> &Path {
        &self.file
    }

    pub(super) fn variable(&self) -> Option<&str> {
        self.variable.as_deref()
    }

    /// The same text for every path to this scan.
    pub(super) fn identity(&self) -> String {
        self.text(&self.resolved())
    }

    pub(super) fn place(&self, folder: &Path) -> Place {
        let (file, folder) = (self.resolved(), resolved_folder(folder));
        let common = file
            .components()
            .zip(folder.components())
            .take_while(|(a, b)| a == b)
            .count();
        let up = folder
            .components()
            .skip(common)
            .map(|_| Component::ParentDir);
        let relative = PathBuf::from_iter(up.chain(file.components().skip(common)));
        Place {
            absolute: self.text(&file),
            relative: self.text(&relative),
        }
    }

    /// A link in the last place is not followed: in a DataLad dataset, its target changes with the content.
    fn resolved(&self) -> PathBuf {
        resolved_folder(io::folder_of(&self.file)).join(self.file.file_name().unwrap_or_default())
    }

    fn text(&self, file: &Path) -> String {
        let file = file
            .to_str()
            .map_or_else(|| format!("{file:?}"), str::to_owned);
        self.variable
            .iter()
            .fold(file, |file, variable| format!("{file}:{variable}"))
    }
}

pub(super) fn resolved_folder(folder: &Path) -> PathBuf {
    fs::canonicalize(folder)
        .or_else(|_| std::path::absolute(folder))
        .unwrap_or_else(|_| folder.to_owned())
}

/// Where a file lies. Places are equal if either path is, so the output folder can move alone or with the scans.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Place {
    pub(super) absolute: String,
    /// From the output folder.
    pub(super) relative: String,
}

impl Place {
    /// A place that stands for this one, and does not say where it is.
    pub(super) fn concealed(&self) -> Self {
        let [absolute, relative] =
            [&self.absolute, &self.relative].map(|path| format!("{:032x}", digest(path)));
        Self { absolute, relative }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.absolute == other.absolute || self.relative == other.relative
    }
}
