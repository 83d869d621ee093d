//! Which format a name stands for, and which files belong to it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Cfl,
    Npy,
}

const EXTENSIONS: &[(&str, Format)] = &[(".cfl", Format::Cfl), (".hdr", Format::Cfl), (".npy", Format::Npy)];

impl Format {
    fn of_extension(path: &Path) -> Option<Self> {
        EXTENSIONS.iter().find(|(extension, _)| has_extension(path, extension)).map(|&(_, format)| format)
    }

    pub(super) fn of_output(path: &Path) -> Result<Self> {
        Self::of_extension(path).ok_or_else(|| {
            Error::parameter(format!(
                "{} names no format to write; end it in {}",
                path.display(),
                extensions()
            ))
        })
    }

    /// Every file that `path` stands for.
    pub(super) fn files(self, path: &Path) -> Vec<PathBuf> {
        match self {
            Self::Cfl => vec![twin(path, "cfl"), twin(path, "hdr")],
            _ => vec![path.to_owned()],
        }
    }
}

/// A file to read.
pub(super) struct Input {
    pub path: PathBuf,
    pub format: Format,
}

impl Input {
    pub(super) fn find(name: &Path) -> Result<Self> {
        if let Some(format) = Format::of_extension(name) {
            return Ok(Self { path: name.to_owned(), format });
        }
        // BART's tools name a pair by its stem.
        let mut pair = ["cfl", "CFL", "hdr", "HDR"].into_iter().map(|end| name.with_added_extension(end));
        if let Some(path) = pair.find(|path| path.is_file()) {
            return Self::find(&path);
        }
        let found = fs::metadata(name).map_err(|cause| Error::io("read", name, cause))?;
        let kind = if found.is_dir() { "is a folder" } else { "has no known extension" };
        Err(Error::unsupported(format!("{} {kind}; clarmor reads {}", name.display(), extensions())))
    }
}

fn extensions() -> String {
    Vec::from_iter(EXTENSIONS.iter().map(|&(extension, _)| extension)).join(", ")
}

/// Whether the name ends in `extension`, in upper or lower case.
pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.as_os_str().as_encoded_bytes().to_ascii_lowercase().ends_with(extension.as_bytes())
}

/// The file of a pair that has `extension`: the one that exists, or else the one in the case of `path`.
pub(super) fn twin(path: &Path, extension: &str) -> PathBuf {
    let own = path.extension().unwrap_or_default();
    if own.eq_ignore_ascii_case(extension) {
        return path.to_owned();
    }
    let (lower, upper) = (path.with_extension(extension), path.with_extension(extension.to_uppercase()));
    let (same, other) = if own == own.to_ascii_uppercase() { (upper, lower) } else { (lower, upper) };
    if !same.exists() && other.exists() { other } else { same }
}
