//! Writing files of any format.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::arrays::recast::Recast;
use super::file::staging::{Staging, folder_of};
use super::formats::input::files_of;
use super::formats::table::{Format, split_output};
use super::formats::{dicom, mrd};
use super::options::SaveOptions;
use super::replace::{self, Content};
use crate::{Access, Data, Error, Result, part};

/// Writes a file with the default [`SaveOptions`].
pub fn save(data: &Data, path: impl AsRef<Path>) -> Result<()> {
    SaveOptions::new().save(data, path)
}

impl SaveOptions {
    /// Like [`check_outputs`], and also checks what the outputs would replace, as far as that can be told with no data.
    pub fn check(&self, outputs: &[impl AsRef<Path>], inputs: &[impl AsRef<Path>]) -> Result<()> {
        check_outputs(outputs, inputs)?;
        let content = if self.images {
            Content::Images(usize::MAX)
        } else {
            Content::Unknown
        };
        outputs
            .iter()
            .try_for_each(|name| replace::check(name.as_ref(), content, self.force))
    }

    /// Writes `data` to `path`. Failure leaves what was there before.
    pub fn save(&self, data: &Data, path: impl AsRef<Path>) -> Result<()> {
        self.save_all(data, &[path])
    }

    /// Writes `data` to each of `paths`. None is touched until all have been written in full.
    pub fn save_all(&self, data: &Data, paths: &[impl AsRef<Path>]) -> Result<()> {
        let paths = Vec::from_iter(paths.iter().map(|path| path.as_ref().to_owned()));
        save_together(&[(data, &paths, self.clone())])
    }

    fn stage(&self, data: &Data, name: &Path, staging: &mut Staging) -> Result<()> {
        let format = Format::of_output(name)?;
        let (path, _) = split_output(name);
        if data
            .meta()
            .acquisition
            .as_ref()
            .is_some_and(|acquisition| acquisition.bands.is_some())
        {
            return Err(super::raw::unseparated());
        }
        // Zeros stand for a mask in any format.
        let parts = data
            .desc()
            .parts()
            .map(|(name, _)| name)
            .filter(|&name| name != part::MASK);
        let lost = Vec::from_iter(parts.filter(|part| !format.holds(name, part)));
        if !lost.is_empty() {
            log::info!(
                "{} will not hold the {}",
                path.display(),
                lost.join(" and the ")
            );
        }
        if format == Format::Mrd && !self.images && mrd::is_raw(data) {
            let data = Recast::anonymized(data, self.anonymize)?;
            return replace::stage_readouts(path, self.force, staging, |to| {
                mrd::write_raw(&data, path, to)
            });
        }
        replace::check(name, Content::Images(1), self.force)?;
        replace::check_array(name, data, self.images, self.force)?;
        format.write(data, name, self, staging)
    }
}

/// Writes each result to its paths. No path is touched until all have been written in full.
///
/// They count as made from one another, so each is as private as the most private.
pub fn save_together(results: &[(&Data, &[PathBuf], SaveOptions)]) -> Result<()> {
    let names = Vec::from_iter(results.iter().flat_map(|(_, paths, _)| paths.iter()));
    check_outputs(&names, &[] as &[&Path])?;
    let _turns = await_turns(&names);
    let access = Access::from_iter(results.iter().map(|(data, ..)| data.desc().access()));
    let mut staging = Staging::default();
    for (data, paths, options) in results {
        for name in *paths {
            // Each file of a pair is as private as the other was.
            let old_files = Format::of_output(name)?
                .files(name)
                .into_iter()
                .filter(|file| file.is_file());
            staging.set_access(Access::from_iter(old_files.map(Access::of)).narrowed(access));
            options.stage(data, name, &mut staging)?;
        }
    }
    staging.commit()
}

/// Locks the folder of each file that a variable is added to, or commands that run side by side would each drop the
/// other's. The file itself cannot hold the lock, since it is replaced. A file system with no locks goes without.
fn await_turns(names: &[&PathBuf]) -> Vec<fs::File> {
    let shared = names
        .iter()
        .map(|name| split_output(name))
        .filter(|(_, variable)| variable.is_some());
    // All take their locks in one order, so none waits for another that waits for it.
    let folders =
        BTreeSet::from_iter(shared.map(|(file, _)| folder_of(&resolved(file)).to_owned()));
    let opened = folders
        .into_iter()
        .filter_map(|folder| fs::File::open(folder).ok());
    opened.filter(|folder| folder.lock().is_ok()).collect()
}

/// Checks, before work starts, that each output names a format, can be written, and is neither one of `inputs` nor
/// another output. Links and the two files of a pair are seen through.
pub fn check_outputs(outputs: &[impl AsRef<Path>], inputs: &[impl AsRef<Path>]) -> Result<()> {
    let mut taken: Vec<(PathBuf, &str, &Path)> = Vec::new();
    for name in inputs.iter().map(AsRef::as_ref) {
        taken.extend(
            files_of(name)
                .iter()
                .map(|file| (resolved(file), "input", name)),
        );
    }
    for name in outputs.iter().map(AsRef::as_ref) {
        for file in Format::of_output(name)?.files(name) {
            let place = resolved(&file);
            if let Some((_, role, other)) =
                taken.iter().find(|(known, ..)| same_file(known, &place))
            {
                let (name, other) = (name.display(), other.display());
                let message = format!(
                    "the output {name} would overwrite the {role} {other}; choose another name"
                );
                return Err(Error::parameter(message));
            }
            if dicom::is_folder_name(name) {
                let inputs = taken.iter().filter(|(_, role, _)| *role == "input");
                dicom::check_folder(name, inputs.map(|(input, ..)| input.as_path()))?;
            } else {
                check_writable(&file)?;
            }
            taken.push((place, "output", name));
        }
        Format::of_output(name)?.check_name(name)?;
    }
    Ok(())
}

pub(super) fn check_writable(file: &Path) -> Result<()> {
    let folder = folder_of(file);
    if !folder.is_dir() {
        return Err(Error::io(
            "write",
            file,
            format!("there is no folder {}", folder.display()),
        ));
    }
    match fs::metadata(file) {
        Ok(old) if !old.is_file() => Err(Error::io("write", file, "it is not a regular file")),
        Ok(old) if old.permissions().readonly() => Err(Error::io("write", file, "it is read-only")),
        _ => Staging::default().reserve(file).map(drop),
    }
}

/// The absolute path with no links in it, also of a file that does not exist yet.
fn resolved(file: &Path) -> PathBuf {
    let in_folder = |_| {
        fs::canonicalize(folder_of(file)).map(|at| at.join(file.file_name().unwrap_or_default()))
    };
    fs::canonicalize(file)
        .or_else(in_folder)
        .unwrap_or_else(|_| file.to_owned())
}

pub(super) fn same_file(one: &Path, other: &Path) -> bool {
    #[cfg(unix)]
    if let (Ok(one), Ok(other)) = (fs::metadata(one), fs::metadata(other)) {
        use std::os::unix::fs::MetadataExt;
        return (one.dev(), one.ino()) == (other.dev(), other.ino());
    }
    one == other
}
