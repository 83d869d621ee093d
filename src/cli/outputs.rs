//! Writing several results: all of them, or none.

use std::fs;
use std::path::{Path, PathBuf};

use crate::io::SaveOptions;
use crate::{Data, Error, Result};

/// The folder that holds `path`.
pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes each result to its paths. No path is touched until all have been written in full.
pub(super) fn save(results: &[(&Data, &[PathBuf], SaveOptions)]) -> Result<()> {
    if let [(data, paths, options)] = results {
        return options.save_all(data, paths);
    }
    // A format may write more files than the one named, so each output is staged in a folder of its own.
    let mut staged = Vec::new();
    let each =
        results.iter().flat_map(|(data, paths, options)| paths.iter().map(move |path| (data, path, options)));
    for (data, path, options) in each {
        let stage = tempfile::Builder::new().prefix(".clarmor-").tempdir_in(folder_of(path));
        let stage = stage.map_err(|cause| Error::io("write", path, cause.kind()))?;
        let draft = stage.path().join(path.file_name().unwrap_or_default());
        options.save(data, &draft).map_err(|error| {
            let message =
                error.to_string().replace(&draft.display().to_string(), &path.display().to_string());
            Error::new(error.kind(), message)
        })?;
        staged.push((stage, path));
    }
    staged.iter().try_for_each(|(stage, path)| {
        move_files(stage.path(), folder_of(path)).map_err(|cause| Error::io("write", path, cause))
    })
}

/// A target that is a link stays one, and one that exists keeps its permissions.
fn move_files(from: &Path, to: &Path) -> std::io::Result<()> {
    for file in fs::read_dir(from)? {
        let file = file?;
        let target = to.join(file.file_name());
        if let Ok(old) = fs::metadata(&target) {
            // Some file systems have no permissions to set.
            let _ = fs::set_permissions(file.path(), old.permissions());
        }
        fs::rename(file.path(), fs::canonicalize(&target).unwrap_or(target))?;
    }
    Ok(())
}
