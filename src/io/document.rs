//! Files that hold no array: pages, reports and records.

use std::io::Write;
use std::path::Path;

use super::format::Format;
use super::save::{check_writable, same_file};
use super::{Staging, files_of};
use crate::{Error, Result};

/// Checks, before work starts, that `path` has one of `extensions`, can be written, and is none of `inputs`.
pub(crate) fn check_document(path: &Path, extensions: &[&str], inputs: &[impl AsRef<Path>]) -> Result<()> {
    let (name, own) = (path.display(), path.extension().unwrap_or_default());
    if !extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)) {
        let message =
            format!("{name} names no format to write here; end it in .{}", extensions.join(" or ."));
        return Err(Error::parameter(message));
    }
    if let Some(input) = inputs.iter().flat_map(files_of).find(|input| same_file(input, path)) {
        let message =
            format!("the output {name} would overwrite the input {}; choose another name", input.display());
        return Err(Error::parameter(message));
    }
    check_writable(path)
}

/// Checks that `path` names a format in which arrays are written.
pub(crate) fn check_format(path: &Path) -> Result<()> {
    Format::of_output(path).map(drop)
}

/// Writes a file. Failure leaves what was there before.
pub(crate) fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    staged(path, content)?.commit()
}

/// Writes a file unless there is one, and says whether it did. Of processes that try at once, one does.
pub(crate) fn write_new(path: &Path, content: &[u8]) -> Result<bool> {
    staged(path, content)?.commit_if_new()
}

fn staged(path: &Path, content: &[u8]) -> Result<Staging> {
    let mut staging = Staging::default();
    staging.write(path, |file| file.write_all(content)).map(|()| staging)
}
