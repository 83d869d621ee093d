//! One kernel as a process.

use super::{Outputs, Ports, Process};
use crate::device::Space;
use crate::{Arg, Axis, BoundKernel, Context, Desc, Error, Number, Result, Source};

type Describe = Box<dyn Fn(&Desc) -> Result<Desc> + Send>;

/// A process that is one kernel, with a work item for each voxel of its output.
///
/// | Parameter of the kernel | Gets |
/// |---|---|
/// | Each `global const` pointer | The next input |
/// | The one other `global` pointer | The output, of which the kernel writes every element |
/// | An `Along` after a pointer | The way through that array [along the axis](Self::along) |
/// | A `Layout` after an input | The way to the element that each voxel meets by axis name |
/// | `count` | The number of voxels. There may be a few more work items. |
/// | Any other | The [value](Self::value) of its name |
///
/// An array with neither must have the shape of the voxels. The macros `T` and `OUT` are the
/// [types](Source::element) of the first input and of the output.
///
/// ```
/// use clarmor::prelude::*;
///
/// let text = r#"#include "clarmor.h"
/// kernel void count_above(global const T* in, Along echoes, global uchar* out, float level, ulong count) {
///     const size_t voxel = get_global_id(0);
///     if (voxel >= count) return;
///     out[voxel] = 0;
///     for (int n = 0; n < echoes.length; n++) out[voxel] += in[along_index(echoes, voxel, n)] > level;
/// }"#;
/// let mut task = KernelTask::new(Source::new("count.cl", text), "count_above")
///     .along(Axis::Echo)
///     .value("level", 1.5)
///     .output(|input| Ok(input.clone().with_shape(input.shape().without(Axis::Echo)).with_element(ElementType::U8)));
///
/// let mut app = ClApp::builder().build()?;
/// let input = app.add(Data::from_array([Axis::Echo, Axis::X], &clarmor::ndarray::array![[1f32, 2.0], [3.0, 4.0]])?);
/// let output = app.run(&mut task, input)?;
/// assert_eq!(app.read::<u8>(output)?.as_slice(), Some(&[1, 2][..]));
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct KernelTask {
    source: Source,
    kernel: String,
    axis: Option<Axis>,
    values: Vec<(String, Arg)>,
    describe: Describe,
}

impl KernelTask {
    /// The kernel called `kernel`, with an output like its first input.
    pub fn new(source: Source, kernel: impl Into<String>) -> Self {
        Self {
            source,
            kernel: kernel.into(),
            axis: None,
            values: Vec::new(),
            describe: Box::new(|input| Ok(input.clone())),
        }
    }

    /// Checks the first input, and makes the output's description from its own.
    pub fn output(self, describe: impl Fn(&Desc) -> Result<Desc> + Send + 'static) -> Self {
        Self {
            describe: Box::new(describe),
            ..self
        }
    }

    /// Makes each work item take all of `axis`, which the first input or the output must have.
    pub fn along(self, axis: Axis) -> Self {
        Self {
            axis: Some(axis),
            ..self
        }
    }

    /// Gives the parameter `name` a [number](Arg::number).
    pub fn value(mut self, name: &str, value: impl Number) -> Self {
        self.values.push((name.to_owned(), Arg::number(value)));
        self
    }
}

impl Process for KernelTask {
    type Plan = BoundKernel;

    fn name(&self) -> String {
        self.kernel.clone()
    }

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let input = inputs
            .first()
            .ok_or_else(|| Error::shape("expected an input, but got none"))?;
        let output = (self.describe)(input)?;
        let is_missing = |axis: &Axis| {
            [input, &output]
                .iter()
                .all(|array| array.shape().position(*axis).is_none())
        };
        match self.axis.filter(is_missing) {
            Some(axis) => Err(Error::shape(format!(
                "it works along the axis {axis}, which {input} lacks"
            ))),
            None => Ok(output.into()),
        }
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<BoundKernel> {
        let (first, output) = (cx.desc(ports.input(0))?, cx.desc(ports.output(0))?);
        let voxels = output.shape().filter(|axis| Some(axis) != self.axis);
        let source = self
            .source
            .clone()
            .element("T", first.element())
            .element("OUT", output.element());
        let program = cx.build(&source)?;
        let parameters = &program.signature(&self.kernel)?.parameters;
        let pointers = Vec::from_iter(
            parameters
                .iter()
                .enumerate()
                .filter(|(_, parameter)| parameter.space == Space::Global),
        );
        let (reads, given) = (
            pointers
                .iter()
                .filter(|(_, pointer)| pointer.is_const)
                .count(),
            ports.inputs().len(),
        );
        if (reads, pointers.len()) != (given, given + 1) {
            return Err(Error::shape(format!(
                "kernel `{}` must have a `global const` pointer for each of its {given} inputs and one other for its output, but has {reads} and {}",
                self.kernel,
                pointers.len() - reads
            )));
        }

        let mut call = program.call(&self.kernel).each(&voxels);
        let mut inputs = ports.inputs().iter().copied();
        for (index, pointer) in pointers {
            let input = if pointer.is_const {
                inputs.next()
            } else {
                None
            };
            let (name, data) = (&pointer.name, input.unwrap_or(ports.output(0)));
            let walk = parameters.get(index + 1).map_or("", |next| &next.type_name);
            call = match (walk, self.axis) {
                ("Along", Some(axis)) if pointer.is_const => call.reads_along(name, data, axis),
                ("Along", Some(axis)) => call.writes_along(name, data, axis),
                ("Layout", _) if pointer.is_const => call.reads_broadcast(name, data),
                _ if cx.shape(data)?.squeezed() != voxels.squeezed() => {
                    return Err(Error::shape(format!(
                        "`{name}` has the shape {}, but the kernel runs over {voxels}; let an `Along` or a `Layout` follow it",
                        cx.shape(data)?
                    )));
                }
                _ if pointer.is_const => call.reads(name, data),
                _ => call.writes(name, data),
            };
        }
        self.values
            .iter()
            .fold(call, |call, (name, value)| call.with(name, value.clone()))
            .bind(cx)
    }

    fn launch(&self, cx: &mut Context, kernel: &mut BoundKernel) -> Result<()> {
        cx.launch(kernel).map(drop)
    }
}
