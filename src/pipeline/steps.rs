//! A user's steps from file to file, as `clarmor run` and `clarmor batch` take them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::typed::{self, Setting, borrowed};
use super::{Pipeline, Sift};
use crate::digest::{self, digest};
use crate::processes::mri::{Purpose, ReconOptions, Regulariser};
use crate::registry::{Code, Entry, Registry};
use crate::{Error, Result};

/// Steps in a row or a pipeline file, to be run on files.
///
/// Unlike a [`Pipeline`], they know of reading and writing: the step `recon` may have the flags of the command that concern
/// files, such as `seq`, `maps` and `save-maps`.
#[derive(Clone, Debug)]
pub struct Steps {
    form: Form,
    registry: Registry,
    /// The flags that concern files, each with its value.
    flags: Vec<Setting>,
    /// The further inputs that typed steps name.
    files: Vec<PathBuf>,
    digest: u128,
    /// Whether `recon` is among them.
    pub(crate) reconstructs: bool,
    /// The names of what they take and give.
    pub(crate) inputs: Vec<String>,
    pub(crate) outputs: Vec<String>,
}

#[derive(Clone, Debug)]
enum Form {
    Typed(Vec<String>),
    File(PathBuf, Vec<Setting>),
}

impl Steps {
    /// Steps as they are typed, such as `recon:reg=wavelet` and `gaussian:sigma=2`.
    pub fn typed(
        steps: impl IntoIterator<Item = impl Into<String>>,
        registry: &Registry,
    ) -> Result<Self> {
        Self::new(
            Form::Typed(steps.into_iter().map(Into::into).collect()),
            registry,
        )
    }

    /// A pipeline file, with new values for any of its `parameters`.
    pub fn of_file(
        path: impl Into<PathBuf>,
        parameters: Vec<(String, String)>,
        registry: &Registry,
    ) -> Result<Self> {
        Self::new(Form::File(path.into(), parameters), registry)
    }

    fn new(form: Form, registry: &Registry) -> Result<Self> {
        let mut flags = Vec::new();
        let mut reconstructs = false;
        // All that the result depends on, but for the files that are read as data.
        let mut recipe = match &form {
            Form::File(path, _) => std::fs::read(path).unwrap_or_default(),
            Form::Typed(_) => Vec::new(),
        };
        // A step can name the program's own regularisers.
        let mut runs_program = !registry.provided::<Regulariser>().is_empty();
        let (pipeline, files) = form.built(registry, &mut |entry, settings| {
            let left = sifted(entry, settings, &mut flags);
            let name = entry.signature().name();
            recipe.extend(format!("{name} {:?}", BTreeSet::from_iter(&left)).bytes());
            match &entry.code {
                Code::Program => runs_program = true,
                Code::Stable => {}
                Code::Plugin(code) => recipe.extend(code.bytes()),
            }
            reconstructs |= name == "recon";
            Ok(left)
        })?;
        if runs_program {
            recipe.extend(digest::of_program()?.to_be_bytes());
        }
        Ok(Self {
            inputs: pipeline.inputs().to_vec(),
            outputs: pipeline.outputs().to_vec(),
            reconstructs,
            form,
            registry: registry.clone(),
            flags,
            files,
            digest: digest(recipe),
        })
    }

    /// A new process that does them. It takes the scan and then the [further files](Self::files).
    pub(super) fn pipeline(&self) -> Result<Pipeline> {
        Ok(self
            .form
            .built(&self.registry, &mut |entry, settings| {
                Ok(sifted(entry, settings, &mut Vec::new()))
            })?
            .0)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    /// The value that the step `recon` gives a flag that concerns files.
    pub(crate) fn flag(&self, name: &str) -> Option<&str> {
        borrowed(&self.flags)
            .find(|&(given, _)| given == name)
            .map(|(_, value)| value)
    }

    /// The flags of a batch that name them.
    pub(crate) fn words(&self) -> Vec<String> {
        match &self.form {
            Form::Typed(steps) => steps
                .iter()
                .flat_map(|step| ["--step".to_owned(), step.clone()])
                .collect(),
            Form::File(path, parameters) => {
                let set = parameters
                    .iter()
                    .flat_map(|(name, value)| ["--set".to_owned(), format!("{name}={value}")]);
                ["--pipeline".to_owned(), path.display().to_string()]
                    .into_iter()
                    .chain(set)
                    .collect()
            }
        }
    }

    /// It changes with any step, parameter or plugin.
    pub(crate) fn digest(&self) -> u128 {
        self.digest
    }

    /// `options` with the flags of the step `recon` that concern files.
    pub(crate) fn added_to(&self, mut options: ReconOptions) -> Result<ReconOptions> {
        if let Some((option, _)) = options.given().find(|(option, _)| !option.concerns_files()) {
            let name = option.name();
            return Err(Error::parameter(format!(
                "with steps, --{name} belongs to the step `recon`; write `recon:{name}=VALUE`"
            )));
        }
        for (name, value) in &self.flags {
            options.set(name, value)?;
        }
        Ok(options)
    }
}

impl Form {
    fn built(&self, registry: &Registry, sift: Sift) -> Result<(Pipeline, Vec<PathBuf>)> {
        match self {
            Self::Typed(steps) => typed::pipeline(steps, registry, sift),
            Self::File(path, parameters) => Ok((
                Pipeline::read(path, registry, borrowed(parameters), sift)?,
                Vec::new(),
            )),
        }
    }
}

/// The `settings` that are left to a step once those that concern files have moved to `flags`.
fn sifted(entry: &Entry, settings: Vec<Setting>, flags: &mut Vec<Setting>) -> Vec<Setting> {
    let mut left = Vec::new();
    for (name, value) in settings {
        let Ok(option) = ReconOptions::find(&name) else {
            left.push((name, value));
            continue;
        };
        // The step converts a trajectory, but whoever reads its file must know that its unit has been stated.
        if option.name() == "traj-unit" {
            flags.push((option.name().to_owned(), value.clone()));
        }
        if entry.signature().name() != "recon" {
            left.push((name, value));
        } else if option.concerns_files() {
            // To be saved, a part must be made.
            if option.purpose() == Purpose::Output {
                left.push((option.parameter_name(), "true".to_owned()));
            }
            flags.push((option.name().to_owned(), value));
        } else {
            left.push((option.parameter_name(), value));
        }
    }
    left
}
