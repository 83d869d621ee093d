//! The scans in a list of files and folders.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Batch;
use super::ledger::Ledger;
use super::source::{Source, resolved_folder};
use crate::{Error, Result, Steps, io};

/// The files in a folder that can hold k-space, besides those of the raw formats.
const EXTENSIONS: [&str; 8] = [
    ".h5", ".hdf5", ".mrd", ".mrds", ".cfl", ".npy", ".npz", ".mat",
];

/// Each scan once, in the order given; those of a folder by name.
pub(super) fn sources(batch: &Batch, inputs: &[impl AsRef<Path>]) -> Result<Vec<Source>> {
    let companions = batch
        .options
        .given()
        .filter(|(option, _)| option.is_input());
    let companions = companions
        .map(|(_, path)| Path::new(path))
        .chain(batch.steps.iter().flat_map(Steps::files));
    let companions = Vec::from_iter(companions.map(|path| Source::new(path).identity()));
    let mut sources = Vec::new();
    for input in inputs.iter().map(AsRef::as_ref) {
        if !input.is_dir() || io::is_raw_scan(input) {
            sources.push(Source::new(input));
            continue;
        }
        if resolved_folder(input) == resolved_folder(&batch.folder) {
            return Err(Error::parameter(format!(
                "{} is both searched for scans and written to, so a rerun would take images for scans; \
                 write to a folder within it or beside it",
                input.display()
            )));
        }
        let mut files = Vec::new();
        search(
            input,
            &mut HashSet::from([resolved_folder(&batch.folder)]),
            &mut files,
        )?;
        if files.is_empty() {
            let known = [&EXTENSIONS[..], &io::raw_extensions()].concat();
            log::warn!(
                "{} holds no file that ends in {}",
                input.display(),
                known.join(", ")
            );
        }
        let found = files.iter().map(|file| Source::new(file));
        sources.extend(found.filter(|source| !companions.contains(&source.identity())));
    }
    let mut seen = HashSet::new();
    sources.retain(|source| seen.insert(source.identity()));
    if sources.is_empty() {
        return Err(Error::data(
            "there is no scan to reconstruct; name files, or folders that hold some",
        ));
    }
    Ok(sources)
}

/// Adds the scans below `folder` to `files`. Hidden entries are left out, as are the outputs of any batch.
fn search(folder: &Path, visited: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<()> {
    if !visited.insert(resolved_folder(folder)) {
        return Ok(());
    }
    let listing =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.map_err(|cause| Error::io("list", folder, cause))?;
    paths.retain(|path| {
        !path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort();
    let before = files.len();
    for path in paths {
        if io::is_raw_scan(&path) || !path.is_dir() && EXTENSIONS.contains(&io::extension_of(&path))
        {
            files.push(path);
        } else if path.is_dir()
            && let Err(error) = search(&path, visited, files)
        {
            log::warn!("{error}");
        }
    }
    let outputs = Ledger::of(folder).outputs();
    let found = files.split_off(before);
    files.extend(found.into_iter().filter(|file| !outputs.contains(file)));
    Ok(())
}
