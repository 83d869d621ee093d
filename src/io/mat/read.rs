//! Which array of a file is meant.

use std::path::Path;

use super::catalogue::{Catalogue, Entry};
use super::{opencliper, values};
use crate::io::bare::{BareArray, Listing};
use crate::io::evident::Evidence;
use crate::io::source::Source;
use crate::io::{Expect, LoadOptions};
use crate::{Axis, Data, Error, Result};

/// How many names a message lists.
const MOST_LISTED: usize = 12;

/// Reads the array called `name`, or else the one that is evidently meant.
pub(in crate::io) fn read(path: &Path, name: Option<&str>, options: &LoadOptions) -> Result<Data> {
    let source = Source::open(path)?;
    let catalogue = Catalogue::read(&source)?;
    let file = path.display();
    let entry = match name {
        Some(name) => catalogue.get(name).ok_or_else(|| {
            Error::parameter(format!("{file} has no array `{name}`; it holds {}", listed(&catalogue.entries)))
        })?,
        None => opencliper::array(&catalogue, &options.expect)
            .or_else(|| evident(&catalogue.entries, options))
            .ok_or_else(|| match listed(&catalogue.entries) {
                held if catalogue.entries.is_empty() => Error::format(path, format!("holds {held}")),
                held => Error::parameter(format!("{file} holds {held}; pick one as {file}:NAME")),
            })?,
    };
    if name.is_none() && catalogue.entries.len() > 1 {
        log::info!("{file}: reading {}", entry.describe());
    }
    if options.axes.is_none() && opencliper::describes(&catalogue, entry) {
        return opencliper::read(&catalogue, entry, options);
    }
    BareArray::new(values::read(&catalogue, entry)?, entry.sizes.clone(), Listing::Matlab)
        .into_data(path, options)
}

/// The only array, or the only one that suits the purpose.
fn evident<'a>(entries: &'a [Entry], options: &LoadOptions) -> Option<&'a Entry> {
    let only = |candidates: Vec<&'a Entry>| candidates.first().copied().filter(|_| candidates.len() == 1);
    let numeric = || entries.iter().filter(|entry| entry.element.is_ok());
    let reading = |entry: &Entry| {
        let evidence = Evidence {
            sizes: &entry.sizes,
            x_is_last: false,
            is_complex: entry.is_complex,
            own: None,
            given: options.axes.as_deref(),
        };
        evidence.read_as(&options.expect).ok()
    };
    // Beside its trajectory, k-space has one more axis: the coils.
    let most_axes = numeric().filter(|entry| entry.is_complex).map(Entry::long_axes).max();
    let suits = |entry: &&Entry| match options.expect {
        Expect::Image => entry.long_axes() >= 2,
        Expect::KSpace | Expect::NonCartesianKSpace => {
            entry.is_complex && Some(entry.long_axes()) == most_axes
        }
        Expect::CoilMaps(_) | Expect::Noise(_) => reading(entry).is_some(),
        Expect::Weights(_) => !entry.is_complex && entry.long_axes() > 0 && reading(entry).is_some(),
        Expect::Trajectory(_) => reading(entry)
            .is_some_and(|dims| dims.iter().any(|&(axis, _)| axis == Axis::Component) != entry.is_complex),
    };
    only(entries.iter().collect())
        .or_else(|| only(numeric().collect()))
        .or_else(|| only(numeric().filter(suits).collect()))
}

fn listed(entries: &[Entry]) -> String {
    let names = Vec::from_iter(entries.iter().take(MOST_LISTED).map(Entry::describe)).join(", ");
    match entries.len() {
        0 => "no arrays".into(),
        count if count > MOST_LISTED => format!("{names} and {} more", count - MOST_LISTED),
        _ => names,
    }
}
