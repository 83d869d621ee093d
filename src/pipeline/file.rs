//! Reading a pipeline file. `docs/reference/pipelines.md` gives the format.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Spanned, Value};

use super::{Link, Pipeline, Stage};
use crate::registry::Registry;
use crate::registry::document::{Document, as_text};
use crate::registry::suggest::{canonical, way_out};
use crate::{Error, ErrorKind, Result};

type Name = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(default)]
    inputs: Vec<Name>,
    #[serde(default)]
    outputs: Vec<Name>,
    #[serde(default)]
    parameters: BTreeMap<String, Value>,
    #[serde(rename = "step")]
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    name: Option<Name>,
    process: Name,
    #[serde(default)]
    inputs: Vec<Name>,
    #[serde(default)]
    outputs: Vec<Name>,
    #[serde(default)]
    parameters: BTreeMap<String, Spanned<Value>>,
    #[serde(default)]
    attach: BTreeMap<String, Name>,
}

/// A parameter of the whole file, which steps use as `"$name"`.
struct Variable {
    name: String,
    text: String,
    is_set: bool,
}

struct Reader<'a> {
    document: Document,
    registry: &'a Registry,
    variables: Vec<Variable>,
    pipeline: Pipeline,
    /// The result that a step with no `inputs` takes.
    latest: usize,
}

impl Pipeline {
    /// Reads a pipeline file, whose steps are processes of `registry`. `parameters` replace the values in its
    /// `[parameters]` table, and are written as on the command line.
    pub fn load<'a>(
        path: impl AsRef<Path>,
        registry: &Registry,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        Self::read(path.as_ref(), registry, parameters, &mut |_, settings| {
            Ok(settings)
        })
    }

    pub(super) fn read<'a>(
        path: &Path,
        registry: &Registry,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
        sift: super::Sift,
    ) -> Result<Self> {
        let document = Document::read(path)?;
        let file: File = document.parse()?;
        let name = path.file_name().unwrap_or_default().display().to_string();
        let variable = |(name, value)| Variable {
            name,
            text: as_text(&value),
            is_set: false,
        };
        let mut reader = Reader {
            document,
            registry,
            variables: file.parameters.into_iter().map(variable).collect(),
            pipeline: Self::new(name, vec![String::new(); file.inputs.len().max(1)]),
            latest: 0,
        };
        for (name, text) in parameters {
            let index = reader
                .variable(name)
                .map_err(|error| error.within(path.display()))?;
            reader.variables[index] = Variable {
                name: name.to_owned(),
                text: text.to_owned(),
                is_set: true,
            };
        }
        if file.inputs.is_empty() {
            reader.pipeline.results[0] = "input".to_owned();
        }
        file.inputs
            .iter()
            .enumerate()
            .try_for_each(|(index, name)| reader.christen(index, name))?;
        file.steps
            .iter()
            .try_for_each(|step| reader.step(step, sift))?;
        reader.finish(&file.outputs)
    }
}

impl Reader<'_> {
    fn variable(&self, name: &str) -> Result<usize> {
        let names = || self.variables.iter().map(|variable| variable.name.as_str());
        names()
            .position(|known| canonical(known) == canonical(name))
            .ok_or_else(|| {
                Error::parameter(format!(
                    "[parameters] has no `{name}`; {}",
                    way_out(name, names())
                ))
            })
    }

    fn christen(&mut self, result: usize, name: &Name) -> Result<()> {
        let text = name.as_ref();
        if text.is_empty() || text.contains('.') {
            return Err(self.document.error(
                name,
                format_args!("`{text}` is no name; a dot picks a part"),
            ));
        }
        if self.pipeline.results.contains(text) {
            return Err(self
                .document
                .error(name, format_args!("the name `{text}` is used twice")));
        }
        self.pipeline.results[result] = text.clone();
        Ok(())
    }

    /// `RESULT` or `RESULT.PART`.
    fn link(&self, reference: &Name) -> Result<Link> {
        let mut pieces = reference.as_ref().split('.');
        let (name, results) = (pieces.next().unwrap_or_default(), &self.pipeline.results);
        let result = results
            .iter()
            .position(|known| !known.is_empty() && known == name)
            .ok_or_else(|| {
                let way_out = way_out(
                    name,
                    results
                        .iter()
                        .map(String::as_str)
                        .filter(|known| !known.is_empty()),
                );
                self.document.error(
                    reference,
                    format_args!("no input or earlier step is called `{name}`; {way_out}"),
                )
            })?;
        Ok(Link {
            result,
            parts: pieces.map(str::to_owned).collect(),
        })
    }

    /// A parameter's text, and whether the caller rather than the file gave any of it.
    fn text(&self, value: &Value) -> Result<(String, bool)> {
        if let Value::Array(items) = value {
            let items = items
                .iter()
                .map(|item| self.text(item))
                .collect::<Result<Vec<_>>>()?;
            let (texts, are_set): (Vec<_>, Vec<_>) = items.into_iter().unzip();
            return Ok((texts.join(","), are_set.contains(&true)));
        }
        let Some(name) = value.as_str().and_then(|text| text.strip_prefix('$')) else {
            return Ok((as_text(value), false));
        };
        let variable = &self.variables[self.variable(name)?];
        Ok((variable.text.clone(), variable.is_set))
    }

    fn step(&mut self, step: &Step, sift: super::Sift) -> Result<()> {
        let at_step = |error: Error| self.document.error(&step.process, error);
        let entry = self.registry.get(step.process.as_ref()).map_err(at_step)?;
        let (mut settings, mut is_callers) = (Vec::new(), false);
        for (key, value) in &step.parameters {
            let (text, is_set) = self
                .text(value.as_ref())
                .map_err(|error| self.document.error(value, error))?;
            settings.push((key.to_string(), text));
            is_callers |= is_set;
        }
        let process = sift(entry, settings)
            .and_then(|settings| entry.named(super::typed::borrowed(&settings)))
            .map_err(|error| {
                Error::new(
                    if is_callers {
                        error.kind()
                    } else {
                        ErrorKind::Format
                    },
                    at_step(error).to_string(),
                )
            })?;

        let mut inputs = step
            .inputs
            .iter()
            .map(|input| self.link(input))
            .collect::<Result<Vec<_>>>()?;
        if inputs.is_empty() {
            inputs.push(Link::to(self.latest));
        }
        let attachments = step
            .attach
            .iter()
            .map(|(part, source)| Ok((part.clone(), self.link(source)?)));
        let stage = Stage {
            name: step.name.as_ref().map(|name| name.as_ref().as_str()),
            signature: entry.signature(),
            process,
            inputs,
            attachments: attachments.collect::<Result<_>>()?,
        };
        let results = self.pipeline.push(stage).map_err(at_step)?;
        if let Some(extra) = step.outputs.get(results.len()) {
            let problem = format!(
                "`{}` has no output number {}",
                step.process,
                results.len() + 1
            );
            return Err(self.document.error(extra, problem));
        }
        self.latest = results.start;
        let names = if step.outputs.is_empty() {
            step.name.as_slice()
        } else {
            &step.outputs
        };
        results
            .zip(names)
            .try_for_each(|(result, name)| self.christen(result, name))
    }

    fn finish(mut self, outputs: &[Name]) -> Result<Pipeline> {
        for name in outputs {
            let link = self.link(name)?;
            self.pipeline.give(name.as_ref(), link);
        }
        let mut pipeline = self.pipeline;
        if outputs.is_empty() {
            pipeline.give("output", Link::to(self.latest));
        }
        for node in &pipeline.nodes {
            if !node
                .outputs
                .clone()
                .any(|result| pipeline.is_needed(result, 0))
            {
                log::warn!(
                    "{}: nothing uses the result of {}",
                    pipeline.name,
                    node.label
                );
            }
        }
        Ok(pipeline)
    }
}
