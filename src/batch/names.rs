//! A name for each scan that no other scan has.

use std::collections::{HashMap, HashSet};
use std::path::Component;

use super::ledger::Ledger;
use super::source::Source;
use crate::digest::digest;
use crate::{Error, Result};

/// File systems allow 255 bytes, and extensions need some.
const LONGEST: usize = 200;
/// How the names start that say nothing of their scans.
const NUMBERED: &str = "scan-";

/// The names that more than one of `sources` could take, in lower case, since some file systems ignore case.
pub(super) fn shared(sources: &[Source]) -> HashSet<String> {
    let mut seen = HashSet::new();
    let each = |source| {
        HashSet::<String>::from_iter(candidates(source).iter().map(|name| name.to_lowercase()))
    };
    sources
        .iter()
        .flat_map(each)
        .filter(|name| !seen.insert(name.clone()))
        .collect()
}

/// The name that the scan has in the ledger, or else the first that is free and not `shared`.
pub(super) fn claim(ledger: &Ledger, source: &Source, shared: &HashSet<String>) -> Result<String> {
    let candidates = candidates(source);
    for name in &candidates {
        if ledger.belongs_to(name, source)? {
            return Ok(name.clone());
        }
    }
    for name in candidates
        .into_iter()
        .filter(|name| !shared.contains(&name.to_lowercase()))
    {
        if ledger.claim(&name, source)? {
            return Ok(name);
        }
    }
    Err(Error::data(format!(
        "every name for {} is taken; write to another folder",
        source.path().display()
    )))
}

/// For `study/sub1/scan.h5`: `scan`, `sub1_scan`, `study_sub1_scan` and so on, then the same with `_h5`,
/// then `scan_` and a hash. Two files that differ only in extension share all of the first kind.
fn candidates(source: &Source) -> Vec<String> {
    let file = std::path::absolute(source.file()).unwrap_or_else(|_| source.file().to_owned());
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let variable = source
        .variable()
        .map(|name| name.replace(|c: char| !c.is_alphanumeric(), "_"));
    let stem = variable.iter().fold(stem.into_owned(), |stem, variable| {
        format!("{stem}_{variable}")
    });
    let folders = file
        .components()
        .rev()
        .skip(1)
        .filter(|part| matches!(part, Component::Normal(_)));

    let mut names = vec![stem.clone()];
    for folder in folders {
        names.push(format!(
            "{}_{}",
            folder.as_os_str().display(),
            names[names.len() - 1]
        ));
    }
    let extension = file.extension().unwrap_or_default().display();
    names.extend(Vec::from_iter(
        names.iter().map(|name| format!("{name}_{extension}")),
    ));
    names.retain(|name| !name.is_empty() && !name.starts_with('.') && name.len() <= LONGEST);

    let hash = format!("{:032x}", digest(source.identity()));
    let stem = stem.trim_start_matches('.');
    names.push(format!(
        "{}_{hash:.12}",
        &stem[..stem.floor_char_boundary(LONGEST)]
    ));
    names
}

/// Gives names such as `scan-0001`.
pub(super) struct Numbers<'a> {
    ledger: &'a Ledger,
    /// The names that were given before, by each path of their scan's place.
    given: HashMap<String, String>,
    /// The last number that was tried beyond those of the list.
    last: usize,
}

impl<'a> Numbers<'a> {
    /// For a list of `count` scans.
    pub(super) fn new(ledger: &'a Ledger, count: usize) -> Self {
        let mut given = HashMap::new();
        for (name, record) in ledger.records() {
            if name
                .strip_prefix(NUMBERED)
                .is_some_and(|number| number.parse::<usize>().is_ok())
            {
                given.extend([
                    (record.input.absolute, name.clone()),
                    (record.input.relative, name),
                ]);
            }
        }
        Self {
            ledger,
            given,
            last: count,
        }
    }

    /// The name that the scan has, or else that of its place in the list, or else the first free one beyond the list.
    pub(super) fn claim(&mut self, source: &Source, index: usize) -> Result<String> {
        let place = self.ledger.place(source);
        let mut paths = [place.concealed(), place]
            .into_iter()
            .flat_map(|place| [place.absolute, place.relative]);
        if let Some(name) = paths.find_map(|path| self.given.get(&path)) {
            return Ok(name.clone());
        }
        let mut number = index + 1;
        loop {
            let name = format!("{NUMBERED}{number:04}");
            if self.ledger.claim(&name, source)? {
                return Ok(name);
            }
            self.last += 1;
            number = self.last;
        }
    }
}
