//! Processes by name.

use std::path::PathBuf;

use clarmor::Pipeline;
use clarmor::registry::{Entry, Port};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::call::OrRaise;
use crate::process::{Process, Settings, borrowed};

#[pyclass(frozen, module = "clarmor._native")]
pub struct Registry(pub clarmor::registry::Registry);

#[pymethods]
impl Registry {
    /// The built-in processes, and the plugins in `folders`.
    #[new]
    fn new(folders: Vec<PathBuf>) -> PyResult<Self> {
        let built_in = clarmor::processes::registry();
        folders
            .iter()
            .try_fold(built_in, |so_far, folder| so_far.with_plugins(folder))
            .map(Self)
            .or_raise()
    }

    fn names(&self) -> Vec<String> {
        self.0
            .entries()
            .map(|entry| entry.signature().name().to_owned())
            .collect()
    }

    /// The signature of a kind, as JSON.
    fn describe(&self, name: &str) -> PyResult<String> {
        self.0
            .get(name)
            .map(|entry| describe(entry).to_string())
            .or_raise()
    }

    fn create(&self, name: &str, settings: Settings) -> PyResult<Process> {
        Process::of_entry(self.0.get(name).or_raise()?.clone(), settings)
    }

    fn pipeline(&self, path: PathBuf, settings: Settings) -> PyResult<Process> {
        let registry = self.0.clone();
        Process::new(move || Pipeline::load(&path, &registry, borrowed(&settings)))
    }
}

fn describe(entry: &Entry) -> Value {
    let signature = entry.signature();
    let names = |ports: &[Port]| Vec::from_iter(ports.iter().map(|port| port.name.clone()));
    let parameters = signature.parameters().iter().map(|parameter| {
        json!({
            "name": parameter.name,
            "type": parameter.type_name,
            "default": parameter.default,
            "required": parameter.is_required,
            "help": parameter.help,
        })
    });
    json!({
        "name": signature.name(),
        "summary": signature.summary(),
        "inputs": names(signature.inputs()),
        "outputs": names(signature.outputs()),
        "parameters": Vec::from_iter(parameters),
    })
}
