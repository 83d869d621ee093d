//! Steps as they are typed: `NAME` or `NAME:key=value,key=value`.

use std::path::PathBuf;

use super::{Link, Sift, Stage};
use crate::registry::suggest::{canonical, closest, did_you_mean};
use crate::registry::{Entry, Registry};
use crate::{Axis, Error, Pipeline, Result};

/// A `key=value` of a step.
pub(crate) type Setting = (String, String);

struct Step<'a> {
    entry: &'a Entry,
    parameters: Vec<Setting>,
    /// Its inputs after the first.
    files: Vec<PathBuf>,
}

/// A piece with no `=` continues the value before it, so lists need no quotes: `axes=x,y,keep=true`.
pub(crate) fn settings(text: &str) -> Result<Vec<Setting>> {
    let mut settings: Vec<Setting> = Vec::new();
    for piece in text.split(',').filter(|piece| !piece.trim().is_empty()) {
        match (piece.split_once('='), settings.last_mut()) {
            (Some((key, value)), _) => settings.push((key.trim().to_owned(), value.to_owned())),
            (None, Some((_, value))) => *value = format!("{value},{piece}"),
            (None, None) => {
                return Err(Error::parameter(format!(
                    "`{piece}` is not of the form key=value"
                )));
            }
        }
    }
    Ok(settings)
}

pub(super) fn borrowed(settings: &[Setting]) -> impl Iterator<Item = (&str, &str)> {
    settings
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str()))
}

impl<'a> Step<'a> {
    fn parse(text: &str, registry: &'a Registry) -> Result<Self> {
        let (name, rest) = text.split_once(':').unwrap_or((text, ""));
        let entry = registry.get(name)?;
        let mut parameters = settings(rest).map_err(|error| error.within(name))?;
        // A value may be a list by axis, as in `select=slice=2,echo=0`.
        parameters.dedup_by(|(key, value), (_, before)| {
            let is_own = entry
                .signature()
                .parameters()
                .iter()
                .any(|known| canonical(&known.name) == canonical(key));
            let continues = before.contains('=') && !is_own && key.parse::<Axis>().is_ok();
            if continues {
                *before = format!("{before},{key}={value}");
            }
            continues
        });
        let mut files = Vec::new();
        for input in &entry.signature().inputs()[1..] {
            let key = &input.name;
            match parameters
                .iter()
                .position(|(given, _)| canonical(given) == canonical(key))
            {
                Some(index) => files.push(parameters.remove(index).1.into()),
                None if input.is_optional => break,
                None => {
                    return Err(Error::parameter(format!(
                        "`{name}` needs a file; write `{name}:{key}=FILE`"
                    )));
                }
            }
        }
        let known = entry.signature().parameters();
        for (key, _) in parameters
            .iter()
            .filter(|(key, _)| !known.iter().any(|it| canonical(&it.name) == canonical(key)))
        {
            let unused = entry.signature().inputs()[1 + files.len()..]
                .iter()
                .map(|input| input.name.as_str());
            if let Some(input) = closest(key, unused) {
                return Err(Error::parameter(format!(
                    "`{name}` has no parameter `{key}`; {}",
                    did_you_mean(input)
                )));
            }
        }
        Ok(Self {
            entry,
            parameters,
            files,
        })
    }
}

/// The steps in a row, each on the first output of the one before, and the files that the pipeline takes after its first.
pub(super) fn pipeline(
    steps: &[String],
    registry: &Registry,
    sift: Sift,
) -> Result<(Pipeline, Vec<PathBuf>)> {
    let steps = steps
        .iter()
        .map(|text| Step::parse(text, registry))
        .collect::<Result<Vec<_>>>()?;
    let files = Vec::from_iter(steps.iter().flat_map(|step| step.files.clone()));
    let further = steps
        .iter()
        .flat_map(|step| &step.entry.signature().inputs()[1..][..step.files.len()]);
    let roles = ["input".to_owned()]
        .into_iter()
        .chain(further.map(|port| port.name.clone()));
    let mut pipeline = Pipeline::new("run".to_owned(), roles.collect());
    let (mut latest, mut further) = (0..1, 1..);
    for step in &steps {
        let inputs = [latest.start]
            .into_iter()
            .chain(further.by_ref().take(step.files.len()));
        latest = pipeline.push(Stage {
            name: None,
            signature: step.entry.signature(),
            process: step
                .entry
                .named(borrowed(&sift(step.entry, step.parameters.clone())?))?,
            inputs: inputs.map(Link::to).collect(),
            attachments: Vec::new(),
        })?;
    }
    let ports = steps
        .last()
        .map_or(&[][..], |step| step.entry.signature().outputs());
    ports
        .iter()
        .zip(latest)
        .for_each(|(port, result)| pipeline.give(&port.name, Link::to(result)));
    Ok((pipeline, files))
}
