//! Processes, and the ways to run and combine them.

mod binding;
mod chain;
mod chunked;
mod host_task;
mod kernel_task;
mod step;

pub(crate) use binding::{AnyProcess, Binding, Memo};
pub use chain::Chain;
pub use chunked::{Chunked, Recipe};
pub use host_task::HostTask;
pub use kernel_task::KernelTask;
pub use step::Step;

use crate::{Context, DataHandle, Desc, Error, Result};

/// A step of work on data. The value holds its parameters; what `init` makes of them is its `Plan`.
///
/// ```
/// use clarmor::prelude::*;
///
/// struct Halve;
///
/// impl Process for Halve {
///     type Plan = BoundKernel;
///
///     fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
///         let [input] = expect_inputs(inputs)?;
///         Ok(input.require::<f32>()?.clone().into())
///     }
///
///     fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
///         let text = "kernel void halve(global const float* in, global float* out, ulong count) {
///             if (get_global_id(0) < count) out[get_global_id(0)] = in[get_global_id(0)] / 2;
///         }";
///         let call = cx.build(&Source::new("halve.cl", text))?.call("halve").each(&cx.shape(ports.input(0))?);
///         call.reads("in", ports.input(0)).writes("out", ports.output(0)).bind(cx)
///     }
///
///     fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
///         cx.launch(kernel).map(drop)
///     }
/// }
///
/// let mut app = ClApp::new(PlatformTraits::any(), DeviceTraits::fastest())?;
/// let input = app.add(Data::from_array([Axis::X], &[4.0f32, 12.0])?);
/// let output = app.run(&mut Halve.then(Halve), input)?;
/// assert_eq!(app.read::<f32>(output)?.as_slice(), Some(&[1.0, 3.0][..]));
/// # Ok::<(), Error>(())
/// ```
pub trait Process: Send + 'static {
    /// What `init` hands to `launch`: bound kernels, scratch data, inner [`Step`]s.
    type Plan: Send + 'static;

    /// Checks the inputs and says what the outputs will be, with no device.
    ///
    /// A part that the first input and an output have alike is passed on, unless the process writes it.
    fn describe(&self, inputs: &[Desc]) -> Result<Outputs>;

    /// Builds kernels, allocates and binds, from descriptions alone: the inputs may not be written yet.
    /// Data made here lives as long as the plan.
    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Self::Plan>;

    /// Enqueues the work, and waits for the device only where it must read a result. It builds and allocates only what
    /// `init` could not: where the outputs depend on the data, or the data is [cut into chunks](Chunked).
    /// Data made here is deleted when it returns.
    fn launch(&self, cx: &mut Context, plan: &mut Self::Plan) -> Result<()>;

    /// Its name in messages and profiles: by default the type's.
    fn name(&self) -> String {
        let path = std::any::type_name::<Self>();
        path.split('<')
            .next()
            .and_then(|path| path.rsplit("::").next())
            .unwrap_or(path)
            .to_owned()
    }

    /// This process, then `next` on its outputs.
    fn then(self, next: impl Process) -> Chain
    where
        Self: Sized,
    {
        Chain::new().then(self).then(next)
    }

    /// Where [`Context::run`] keeps the plan from one run to the next.
    #[doc(hidden)]
    fn memo(&mut self) -> Option<&mut Memo> {
        None
    }
}

/// What [`Process::describe`] foresees. A [`Desc`] converts into one known output.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outputs {
    /// New data with these descriptions.
    Known(Vec<Desc>),
    /// The process changes its first input, which is also its output.
    InPlace,
    /// This many outputs, whose descriptions depend on the values. `launch` gives them out with
    /// [`Context::assign`], and whatever follows is initialised after that.
    DataDependent(usize),
}

impl From<Desc> for Outputs {
    fn from(desc: Desc) -> Self {
        Self::Known(vec![desc])
    }
}

/// The handles through which a plan reaches its inputs and outputs, whichever data it is run on.
#[derive(Clone, Debug)]
pub struct Ports {
    inputs: Vec<DataHandle>,
    outputs: Vec<DataHandle>,
}

impl Ports {
    /// Input number `index`.
    ///
    /// # Panics
    /// `describe` accepted fewer inputs.
    pub fn input(&self, index: usize) -> DataHandle {
        self.inputs[index]
    }

    /// Output number `index`.
    ///
    /// # Panics
    /// `describe` announced fewer outputs.
    pub fn output(&self, index: usize) -> DataHandle {
        self.outputs[index]
    }

    /// All inputs.
    pub fn inputs(&self) -> &[DataHandle] {
        &self.inputs
    }

    /// All outputs.
    pub fn outputs(&self) -> &[DataHandle] {
        &self.outputs
    }
}

/// The inputs as an array, or an error if there are more or fewer: `let [a, b] = expect_inputs(inputs)?`.
pub fn expect_inputs<const N: usize>(inputs: &[Desc]) -> Result<&[Desc; N]> {
    let plural = if N == 1 { "" } else { "s" };
    inputs.try_into().map_err(|_| {
        Error::shape(format!(
            "expected {N} input{plural}, but got {}",
            inputs.len()
        ))
    })
}

impl Context {
    /// Runs a process on one input and returns its one output, which is the caller's to delete.
    /// The work is enqueued; reading the output waits for it.
    ///
    /// A [`Chain`], a [`Step`] and a registered process keep their plan, and are initialised again only when
    /// descriptions change. A bare process has no place for one, and makes it anew from cached programs
    /// and pooled buffers.
    pub fn run(&mut self, process: &mut impl Process, input: DataHandle) -> Result<DataHandle> {
        let outputs = self.run_many(process, &[input])?;
        self.only_output(&outputs, || process.name())
    }

    pub(crate) fn only_output(
        &mut self,
        outputs: &[DataHandle],
        name: impl FnOnce() -> String,
    ) -> Result<DataHandle> {
        if let [output] = outputs {
            return Ok(*output);
        }
        outputs.iter().try_for_each(|&output| self.delete(output))?;
        Err(Error::shape(format!(
            "{} has {} outputs; use `run_many`",
            name(),
            outputs.len()
        )))
    }

    /// Like [`run`](Self::run), for any number of inputs and outputs.
    pub fn run_many(
        &mut self,
        process: &mut impl Process,
        inputs: &[DataHandle],
    ) -> Result<Vec<DataHandle>> {
        let mut memo = process.memo().map(std::mem::take).unwrap_or_default();
        let outputs = memo.run(self, process, inputs);
        if let Some(place) = process.memo() {
            *place = memo;
        }
        outputs
    }
}
