//! A name for each scan that no other scan has.

use std::collections::HashSet;
use std::path::Component;

use sha2::{Digest, Sha256};

use super::record::Ledger;
use super::source::Source;
use crate::{Error, Result};

/// File systems allow 255 bytes, and extensions need some.
const LONGEST: usize = 200;

/// The names that more than one of `sources` could take, in lower case, since some file systems ignore case.
pub(super) fn shared(sources: &[Source]) -> HashSet<String> {
    let mut seen = HashSet::new();
    let each =
        |source| HashSet::<String>::from_iter(candidates(source).iter().map(|name| name.to_lowercase()));
    sources.iter().flat_map(each).filter(|name| !seen.insert(name.clone())).collect()
}

/// The name that the scan has in the ledger, or else the first that is free and not `shared`.
pub(super) fn claim(ledger: &Ledger, source: &Source, shared: &HashSet<String>) -> Result<String> {
    let candidates = candidates(source);
    for name in &candidates {
        if ledger.belongs_to(name, source)? {
            return Ok(name.clone());
        }
    }
    for name in candidates.into_iter().filter(|name| !shared.contains(&name.to_lowercase())) {
        if ledger.claim(&name, source)? {
            return Ok(name);
        }
    }
    Err(Error::data(format!("every name for {} is taken; write to another folder", source.path().display())))
}

/// For `study/sub1/scan.h5`: `scan`, `sub1_scan`, `study_sub1_scan` and so on, then the same with `_h5`,
/// then `scan_` and a hash. Two files that differ only in extension share all of the first kind.
fn candidates(source: &Source) -> Vec<String> {
    let file = std::path::absolute(source.file()).unwrap_or_else(|_| source.file().to_owned());
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let variable = source.variable().map(|name| name.replace(|c: char| !c.is_alphanumeric(), "_"));
    let stem = variable.iter().fold(stem.into_owned(), |stem, variable| format!("{stem}_{variable}"));
    let folders = file.components().rev().skip(1).filter(|part| matches!(part, Component::Normal(_)));

    let mut names = vec![stem.clone()];
    for folder in folders {
        names.push(format!("{}_{}", folder.as_os_str().display(), names[names.len() - 1]));
    }
    let extension = file.extension().unwrap_or_default().display();
    names.extend(Vec::from_iter(names.iter().map(|name| format!("{name}_{extension}"))));
    names.retain(|name| !name.is_empty() && !name.starts_with('.') && name.len() <= LONGEST);

    let hash =
        String::from_iter(Sha256::digest(source.identity())[..6].iter().map(|byte| format!("{byte:02x}")));
    let stem = stem.trim_start_matches('.');
    names.push(format!("{}_{hash}", &stem[..stem.floor_char_boundary(LONGEST)]));
    names
}
