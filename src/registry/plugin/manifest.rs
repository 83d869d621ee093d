//! A plugin's manifest, as it is written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::formula::{Condition, Formula};
use crate::{ElementType, Error};

pub(super) type Name = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    pub name: Name,
    pub summary: String,
    pub source: Spanned<PathBuf>,
    #[serde(rename = "input")]
    pub inputs: Vec<Input>,
    #[serde(rename = "output")]
    pub outputs: Vec<Array>,
    #[serde(default)]
    pub scratch: Vec<Array>,
    #[serde(default, rename = "parameter")]
    pub parameters: Vec<Parameter>,
    #[serde(default)]
    pub constants: BTreeMap<Name, Spanned<Formula>>,
    #[serde(default, rename = "assert")]
    pub assertions: Vec<Assertion>,
    #[serde(rename = "kernel")]
    pub kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    pub name: Name,
    #[serde(default)]
    pub help: String,
    /// The element types that it may have; with none listed, any.
    #[serde(default)]
    pub types: Vec<Accepted>,
    #[serde(default)]
    pub shape: Fit,
    /// The axes, or parameters that name one, along which it must have more than one element.
    #[serde(default)]
    pub axes: Vec<Name>,
}

/// What must hold of the inputs and the parameters.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Assertion {
    pub that: Spanned<Condition>,
    /// What a user is told if it does not.
    pub message: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Accepted(pub ElementType);

impl TryFrom<String> for Accepted {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse().map(Self)
    }
}

/// How an input's shape must relate to the first input's.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Fit {
    #[default]
    Same,
    Broadcast,
    Any,
}

/// An output or a scratch array.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Array {
    pub name: Name,
    #[serde(default)]
    pub help: String,
    /// The array whose shape, type and metadata it starts from: by default the first input.
    pub like: Option<Name>,
    #[serde(rename = "type")]
    pub element: Option<Element>,
    /// Axes, or parameters that name one.
    #[serde(default)]
    pub without: Vec<Name>,
    #[serde(default)]
    pub sizes: BTreeMap<Name, Spanned<Formula>>,
}

/// An array's element type: a fixed one, or that of its pattern made real or complex.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Element {
    Real,
    Complex,
    Fixed(ElementType),
}

impl TryFrom<String> for Element {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.as_str() {
            "real" => Ok(Self::Real),
            "complex" => Ok(Self::Complex),
            _ => text
                .parse()
                .map(Self::Fixed)
                .map_err(|error| format!("{error}, real, complex")),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Parameter {
    pub name: Name,
    #[serde(default)]
    pub help: String,
    #[serde(rename = "type")]
    pub kind: Type,
    pub default: Option<Spanned<toml::Value>>,
    #[serde(default)]
    pub choices: Vec<Name>,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

/// There is no type for free text, so nothing that a user types can reach the compiler.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Type {
    Number,
    Integer,
    Bool,
    Complex,
    Choice,
    Axis,
    #[serde(rename = "number list")]
    NumberList,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Kernel {
    pub name: String,
    /// By default, one item for each element of the first output.
    pub range: Option<Vec<Spanned<Formula>>>,
    pub local: Option<Vec<Spanned<Formula>>>,
    #[serde(default)]
    pub padded: bool,
    /// For those of its parameters that are not named after an array or a parameter of the plugin.
    #[serde(default)]
    pub arguments: BTreeMap<String, Spanned<Formula>>,
}

/// A name from a manifest as part of a macro's.
pub(super) fn macro_name(name: &str) -> String {
    name.to_uppercase().replace('-', "_")
}
