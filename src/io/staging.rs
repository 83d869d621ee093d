//! Outputs are written beside their targets, and renamed into place once all of them are whole.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Finished files that wait for their names. Dropping it removes them.
#[derive(Default)]
pub(super) struct Staging {
    files: Vec<(NamedTempFile, PathBuf)>,
}

impl Staging {
    /// Stages what `fill` writes as the future content of `target`.
    pub(super) fn write(
        &mut self,
        target: &Path,
        fill: impl FnOnce(&mut BufWriter<&fs::File>) -> io::Result<()>,
    ) -> Result<()> {
        let mut writer = BufWriter::new(self.reserve(target)?.as_file());
        fill(&mut writer).and_then(|()| writer.flush()).map_err(|cause| Error::io("write", target, cause))
    }

    /// An empty file that will become `target`.
    pub(super) fn reserve(&mut self, target: &Path) -> Result<&NamedTempFile> {
        // An output that is a link stays one.
        let place = fs::canonicalize(target).unwrap_or_else(|_| target.to_owned());
        let file = create_beside(&place).map_err(|cause| Error::io("write", target, cause.kind()))?;
        Ok(&self.files.push_mut((file, place)).0)
    }

    pub(super) fn commit(self) -> Result<()> {
        self.files.into_iter().try_for_each(|(file, target)| {
            file.persist(&target).map(drop).map_err(|cause| Error::io("write", &target, cause.error))
        })
    }
}

/// The new file has the permissions of the one that it replaces, or else those of any new file.
fn create_beside(target: &Path) -> io::Result<NamedTempFile> {
    let file = tempfile::Builder::new()
        .prefix(".clarmor-")
        .suffix(".partial")
        .make_in(folder_of(target), |path| fs::File::create_new(path))?;
    if let Ok(old) = fs::metadata(target) {
        // Some file systems have no permissions to set.
        let _ = file.as_file().set_permissions(old.permissions());
    }
    Ok(file)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
