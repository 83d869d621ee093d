//! From a name and parameters to a process.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::provided::Provided;
use super::{Settings, Signature};
use crate::process::AnyProcess;
use crate::{Chain, Context, Desc, Outputs, Ports, Process, Result};

/// A process that can be made by name. The value given to [`Registry::with`](super::Registry::with)
/// is the pattern: it can supply the defaults.
///
/// ```
/// # use clarmor::prelude::*;
/// use clarmor::registry::{Kind, Registry, Settings, Signature};
///
/// struct Gamma {
///     exponent: f32,
/// }
/// # impl Process for Gamma {
/// #     type Plan = ();
/// #     fn describe(&self, _: &[Desc]) -> Result<Outputs> { Ok(Outputs::InPlace) }
/// #     fn init(&self, _: &mut Context, _: &Ports) -> Result<()> { Ok(()) }
/// #     fn launch(&self, _: &mut Context, _: &mut ()) -> Result<()> { Ok(()) }
/// # }
///
/// impl Kind for Gamma {
///     fn signature(&self) -> Signature {
///         Signature::new("gamma", "Raises to a power").parameter("exponent", self.exponent, "The power")
///     }
///
///     fn create(&self, settings: &Settings) -> Result<Self> {
///         Ok(Self { exponent: settings.get("exponent")? })
///     }
/// }
///
/// let registry = Registry::new().with(Gamma { exponent: 2.2 });
/// let process = registry.create("gamma", [("exponent", "0.5")])?;
/// # Ok::<(), Error>(())
/// ```
pub trait Kind: Process + Sync + Sized {
    /// Its name, inputs, outputs and parameters.
    fn signature(&self) -> Signature;

    /// A process with these settings.
    fn create(&self, settings: &Settings) -> Result<Self>;
}

type Create = dyn Fn(&Settings) -> Result<Named> + Send + Sync;

/// One kind of process in a [`Registry`](super::Registry).
#[derive(Clone)]
pub struct Entry {
    signature: Signature,
    create: Arc<Create>,
    pub(super) provided: Provided,
    pub(crate) code: Code,
}

/// Where a kind's code lies, by which a batch knows that it has changed.
#[derive(Clone)]
pub(crate) enum Code {
    /// In the running program, with which it may change.
    Program,
    /// In a library that keeps its results from one build to the next.
    Stable,
    /// In the manifest and the kernels of a plugin, which have this text.
    Plugin(Arc<str>),
}

impl Signature {
    /// A kind whose processes `create` makes. It suits a type that goes by several names, or a chain.
    pub fn creates<P: Process>(
        self,
        create: impl Fn(&Settings) -> Result<P> + Send + Sync + 'static,
    ) -> Entry {
        let name = self.name().to_owned();
        let erased = move |settings: &Settings| {
            let process = create(settings).map_err(|error| error.within(&name))?;
            Ok(Named {
                name: name.clone(),
                process: Box::new(process),
            })
        };
        Entry {
            signature: self,
            create: Arc::new(erased),
            provided: Provided::default(),
            code: Code::Program,
        }
    }
}

impl<K: Kind> From<K> for Entry {
    fn from(kind: K) -> Self {
        kind.signature()
            .creates(move |settings| kind.create(settings))
    }
}

impl Entry {
    /// Its name, inputs, outputs and parameters.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// A process of this kind, with parameters written as on the command line.
    pub fn create<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Chain> {
        Ok(Chain::new().then(self.named(parameters)?))
    }

    pub(crate) fn named<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Named> {
        let mut settings = Settings::new(&self.signature, parameters)?;
        settings.provided = self.provided.clone();
        (self.create)(&settings)
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("signature", &self.signature)
            .finish_non_exhaustive()
    }
}

/// A process of any type, which goes by its kind's name in messages and profiles.
pub(crate) struct Named {
    name: String,
    process: Box<dyn AnyProcess>,
}

impl Named {
    /// The process, if it is a `P`.
    pub(crate) fn downcast<P: Process>(&mut self) -> Option<&mut P> {
        (self.process.as_mut() as &mut dyn Any).downcast_mut()
    }

    /// Puts another process under the name.
    pub(crate) fn replace(&mut self, process: impl Process) {
        self.process = Box::new(process);
    }
}

impl Process for Named {
    type Plan = Box<dyn Any + Send>;

    fn name(&self) -> String {
        self.name.clone()
    }

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        self.process.describe_any(inputs)
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Self::Plan> {
        self.process.init_any(cx, ports)
    }

    fn launch(&self, cx: &mut Context, plan: &mut Self::Plan) -> Result<()> {
        self.process.launch_any(cx, plan)
    }
}
