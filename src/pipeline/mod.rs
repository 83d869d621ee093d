//! Processes in a graph: branches, and several inputs and outputs.

mod file;
mod opened;
mod run;
mod steps;
mod typed;

use std::fmt;

use crate::process::Memo;
use crate::registry::{Entry, Named, Signature};
use crate::{Error, Result};
pub(crate) use opened::OpenSteps;
pub use steps::Steps;
use typed::Setting;
pub(crate) use typed::settings;

/// Sees the kind and the parameters of each step as a pipeline is built, and gives the parameters that the step gets.
type Sift<'a> = &'a mut dyn FnMut(&Entry, Vec<Setting>) -> Result<Vec<Setting>>;

/// Named steps with branches, read from a TOML file (see `docs/reference/pipelines.md`). A pipeline is a process.
///
/// Intermediate results stay on the device, and their memory is reused after their last use.
/// A pipeline never changes its inputs, and keeps its plan between runs.
///
/// ```no_run
/// use clarmor::prelude::*;
/// use clarmor::{Pipeline, processes};
///
/// let mut sharpen = Pipeline::load("sharpen.toml", &processes::registry(), [("sigma", "2")])?;
/// let mut app = ClApp::new(PlatformTraits::any(), DeviceTraits::fastest())?;
/// let image = app.load("image.nii.gz")?;
/// let sharp = app.run(&mut sharpen, image)?;
/// app.save(sharp, "sharp.nii.gz")?;
/// # Ok::<(), Error>(())
/// ```
pub struct Pipeline {
    name: String,
    /// The names of the inputs, then of each node's outputs. A [`Link`] has an index into this.
    results: Vec<String>,
    input_count: usize,
    nodes: Vec<Node>,
    outputs: Vec<Link>,
    output_names: Vec<String>,
    memo: Memo,
}

/// A result, or a part of it, or a part of that.
#[derive(Clone)]
pub(crate) struct Link {
    result: usize,
    parts: Vec<String>,
}

struct Node {
    /// How errors name it.
    label: String,
    process: Named,
    inputs: Vec<Link>,
    /// Parts to give the first input.
    attachments: Vec<(String, Link)>,
    outputs: std::ops::Range<usize>,
}

/// A step to append to a pipeline.
pub(crate) struct Stage<'a> {
    pub name: Option<&'a str>,
    pub signature: &'a Signature,
    pub process: Named,
    pub inputs: Vec<Link>,
    pub attachments: Vec<(String, Link)>,
}

impl Link {
    pub(crate) fn to(result: usize) -> Self {
        Self {
            result,
            parts: Vec::new(),
        }
    }
}

impl Node {
    fn links(&self) -> impl Iterator<Item = &Link> {
        self.inputs
            .iter()
            .chain(self.attachments.iter().map(|(_, link)| link))
    }
}

impl Pipeline {
    /// A pipeline with no steps yet. Its inputs are results 0, 1 and so on.
    pub(crate) fn new(name: String, inputs: Vec<String>) -> Self {
        Self {
            name,
            input_count: inputs.len(),
            results: inputs,
            nodes: Vec::new(),
            outputs: Vec::new(),
            output_names: Vec::new(),
            memo: Memo::default(),
        }
    }

    /// Appends a step, and returns the indices of its results.
    pub(crate) fn push(&mut self, stage: Stage) -> Result<std::ops::Range<usize>> {
        let Stage {
            name,
            signature,
            process,
            inputs,
            attachments,
        } = stage;
        let (kind, ports) = (signature.name(), signature.inputs());
        if inputs.len() > ports.len() || ports[inputs.len()..].iter().any(|port| !port.is_optional)
        {
            let names = Vec::from_iter(ports.iter().map(|port| port.name.as_str())).join(", ");
            return Err(Error::parameter(format!(
                "`{kind}` takes the inputs ({names}), but is given {}",
                inputs.len()
            )));
        }
        let number = self.nodes.len() + 1;
        let label = name.map_or(format!("step {number} ({kind})"), |name| {
            format!("step `{name}` ({kind})")
        });
        let outputs = self.results.len()..self.results.len() + signature.outputs().len();
        self.results.resize(outputs.end, String::new());
        self.nodes.push(Node {
            label,
            process,
            inputs,
            attachments,
            outputs: outputs.clone(),
        });
        Ok(outputs)
    }

    /// Gives out one more result.
    pub(crate) fn give(&mut self, name: &str, link: Link) {
        self.output_names.push(name.to_owned());
        self.outputs.push(link);
    }

    /// The names of its inputs, in the order that it takes them.
    pub fn inputs(&self) -> &[String] {
        &self.results[..self.input_count]
    }

    /// The names of its outputs, in the order that it gives them.
    pub fn outputs(&self) -> &[String] {
        &self.output_names
    }

    /// Whether anything after the first `done` steps needs `result`.
    fn is_needed(&self, result: usize, done: usize) -> bool {
        self.nodes[done..]
            .iter()
            .flat_map(Node::links)
            .chain(&self.outputs)
            .any(|link| link.result == result)
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Pipeline({}: {:?} → {:?})",
            self.name,
            self.inputs(),
            self.outputs()
        )
    }
}
