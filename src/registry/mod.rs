//! Processes by name, with typed and documented parameters.
//!
//! A [`Registry`] is a value. Whatever it holds is a step of `clarmor run` and of a pipeline file.
//!
//! ```
//! use clarmor::prelude::*;
//! use clarmor::registry::{Registry, Signature};
//!
//! let nothing = Signature::new("nothing", "Passes its input on")
//!     .parameter("times", 1usize, "How often")
//!     .creates(|settings| {
//!         let times: usize = settings.get("times")?;
//!         Ok((0..times).fold(Chain::new(), |chain, _| chain.then(Chain::new())))
//!     });
//! let registry = Registry::new().with(nothing);
//! let process = registry.create("nothing", [("times", "3")])?;
//!
//! let error = registry.create("nothing", [("tims", "3")]).err().unwrap();
//! assert_eq!(error.to_string(), "`nothing` has no parameter `tims`; did you mean `times`?");
//! # Ok::<(), Error>(())
//! ```

pub(crate) mod document;
mod kind;
mod plugin;
mod provided;
mod settings;
mod signature;
pub(crate) mod suggest;
mod value;

use std::any::Any;
use std::collections::BTreeMap;

pub(crate) use kind::{Code, Named};
pub use kind::{Entry, Kind};
pub use settings::Settings;
pub use signature::{Parameter, Port, Signature};
pub use value::ParameterValue;

use provided::Provided;

use crate::{Chain, Error, Result};

/// Kinds of process by name. [`processes::registry`](crate::processes::registry) has the built-in ones.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    entries: BTreeMap<String, Entry>,
    provided: Provided,
}

impl Registry {
    /// A registry with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same with one more kind: a [`Kind`], or what [`Signature::creates`] returns.
    /// It takes the place of any other of its name.
    #[must_use]
    pub fn with(mut self, kind: impl Into<Entry>) -> Self {
        let mut entry = kind.into();
        entry.provided = self.provided.clone();
        self.entries
            .insert(suggest::canonical(entry.signature().name()), entry);
        self
    }

    /// The same with one more value that parameters and options can name, such as a
    /// [`Regulariser`](crate::processes::mri::Regulariser) for `--reg`. A kind finds it in its [`Settings`].
    #[must_use]
    pub fn providing(mut self, value: impl Any + Send + Sync) -> Self {
        self.provided.push(value);
        for entry in self.entries.values_mut() {
            entry.provided = self.provided.clone();
        }
        self
    }

    /// Declares that the kinds so far keep their results when the program is built again, as the built-in ones do.
    /// For any other kind in Rust, a [batch](crate::batch) does its scans again once the program has changed.
    #[must_use]
    pub fn stable(mut self) -> Self {
        for entry in self.entries.values_mut() {
            if matches!(entry.code, Code::Program) {
                entry.code = Code::Stable;
            }
        }
        self
    }

    /// The values of type `T` that it [provides](Self::providing).
    pub fn provided<T: Any + Clone>(&self) -> Vec<T> {
        self.provided.all()
    }

    /// All kinds, sorted by name.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.entries.values()
    }

    /// The kind called `name`. Case does not matter, and `_` stands for `-`.
    pub fn get(&self, name: &str) -> Result<&Entry> {
        self.entries.get(&suggest::canonical(name)).ok_or_else(|| {
            let names = self.entries().map(|entry| entry.signature().name());
            let way_out = suggest::closest(name, names).map_or(
                "`clarmor processes` lists them".to_owned(),
                suggest::did_you_mean,
            );
            let has_plugins = self
                .entries()
                .any(|entry| matches!(entry.code, Code::Plugin(_)));
            let reminder = if has_plugins {
                ""
            } else {
                " (a plugin needs `--plugins FOLDER`)"
            };
            Error::parameter(format!("there is no process `{name}`{reminder}; {way_out}"))
        })
    }

    /// A process of the kind called `name`, with parameters written as on the command line.
    pub fn create<'a>(
        &self,
        name: &str,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Chain> {
        self.get(name)?.create(parameters)
    }
}
