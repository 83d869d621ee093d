//! A kernel's arguments, given by the names of its parameters.

use super::{Arg, BoundKernel, Number, Operand, Program, Range};
use crate::{Axis, Context, DataHandle, Error, ErrorKind, Layout, Result, Shape};

/// A kernel with the arguments that it has been given so far, in any order. [`Program::call`] starts one.
///
/// ```
/// use clarmor::prelude::*;
///
/// let text = r#"#include "clarmor.h"
/// kernel void last(global const float* in, Along echoes, global float* out, float gain, ulong count) {
///     const size_t voxel = get_global_id(0);
///     if (voxel < count) out[voxel] = gain * in[along_index(echoes, voxel, echoes.length - 1)];
/// }"#;
/// let mut app = ClApp::builder().build()?;
/// let input = app.add(Data::from_array([Axis::Echo, Axis::X], &clarmor::ndarray::array![[1f32, 2.0], [3.0, 4.0]])?);
/// let voxels = app.shape(input)?.without(Axis::Echo);
/// let output = app.alloc(&Desc::new(voxels.clone(), ElementType::F32))?;
///
/// let call = app.build(&Source::new("last.cl", text))?.call("last").each(&voxels);
/// let mut kernel = call.reads_along("in", input, Axis::Echo).writes("out", output).value("gain", 10).bind(&mut app)?;
/// app.launch(&mut kernel)?;
/// assert_eq!(app.read::<f32>(output)?.as_slice(), Some(&[30.0, 40.0][..]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Call {
    program: Program,
    kernel: String,
    range: Range,
    voxels: Option<Shape>,
    args: Vec<(String, Arg, Option<Walk>)>,
}

/// What the parameter after a pointer says about the way through its array.
#[derive(Clone)]
enum Walk {
    Given(Layout),
    Broadcast(Operand),
    Along(DataHandle, Axis),
}

impl Program {
    /// Starts to give the kernel called `kernel` its arguments. Until it is given a range, it has one work item.
    pub fn call(&self, kernel: &str) -> Call {
        Call {
            program: self.clone(),
            kernel: kernel.to_owned(),
            range: Range::task(),
            voxels: None,
            args: Vec::new(),
        }
    }
}

impl Call {
    /// Sets the work items.
    pub fn over(self, range: Range) -> Self {
        Self { range, ..self }
    }

    /// Gives each element of `voxels` a work item. There may be a few more, so a parameter `count` gets their number.
    pub fn each(self, voxels: &Shape) -> Self {
        Self {
            range: Range::new([voxels.count()]).padded(),
            voxels: Some(voxels.clone()),
            ..self
        }
    }

    /// See [`Arg::read`].
    pub fn reads(self, name: &str, data: impl Into<Operand>) -> Self {
        self.with(name, Arg::read(data))
    }

    /// See [`Arg::write`].
    pub fn writes(self, name: &str, data: impl Into<Operand>) -> Self {
        self.with(name, Arg::write(data))
    }

    /// See [`Arg::read_write`].
    pub fn updates(self, name: &str, data: impl Into<Operand>) -> Self {
        self.with(name, Arg::read_write(data))
    }

    /// See [`Arg::number`].
    pub fn value(self, name: &str, value: impl Number) -> Self {
        self.with(name, Arg::number(value))
    }

    /// Any other argument.
    pub fn with(mut self, name: &str, arg: Arg) -> Self {
        self.args.push((name.to_owned(), arg, None));
        self
    }

    /// Data that [each](Self::each) voxel reads along `axis`. The next parameter is its `Along`.
    ///
    /// Its other axes are matched with those of the voxels by name, so their order is free, and it may lack some.
    pub fn reads_along(self, name: &str, data: DataHandle, axis: Axis) -> Self {
        self.walking(name, Arg::read(data), Walk::Along(data, axis))
    }

    /// The same for data of which the kernel writes every element.
    pub fn writes_along(self, name: &str, data: DataHandle, axis: Axis) -> Self {
        self.walking(name, Arg::write(data), Walk::Along(data, axis))
    }

    /// Data or a view of which [each](Self::each) voxel reads the element that it meets by axis name. The next parameter is
    /// its `Layout`.
    pub fn reads_broadcast(self, name: &str, data: impl Into<Operand>) -> Self {
        let operand = data.into();
        self.walking(name, Arg::read(operand.handle), Walk::Broadcast(operand))
    }

    /// Data that is read through a `Layout` of any strides, which is the next parameter.
    pub fn reads_through(self, name: &str, data: DataHandle, layout: Layout) -> Self {
        self.walking(name, Arg::read(data), Walk::Given(layout))
    }

    fn walking(mut self, name: &str, arg: Arg, walk: Walk) -> Self {
        self.args.push((name.to_owned(), arg, Some(walk)));
        self
    }

    /// Checks the arguments against the kernel's signature, as [`Context::bind`] does.
    pub fn bind(self, cx: &mut Context) -> Result<BoundKernel> {
        let parameters = &self.program.signature(&self.kernel)?.parameters;
        let mut args = Vec::new();
        for (name, arg, walk) in &self.args {
            args.push((name.as_str(), arg.clone()));
            let next = parameters
                .iter()
                .skip_while(|parameter| parameter.name != *name)
                .nth(1);
            match (walk, next) {
                (Some(walk), Some(next)) => args.push((&next.name, self.walk(cx, name, walk)?)),
                (Some(_), None) => {
                    return Err(self.error(name, "a `Layout` or an `Along` after it"));
                }
                (None, _) => {}
            }
        }
        let awaits_count = parameters.iter().any(|parameter| parameter.name == "count")
            && args.iter().all(|(name, _)| *name != "count");
        if let Some(voxels) = self.voxels.as_ref().filter(|_| awaits_count) {
            args.push(("count", Arg::number(voxels.count())));
        }
        cx.bind_named(&self.program, &self.kernel, self.range.clone(), args)
    }

    fn walk(&self, cx: &Context, name: &str, walk: &Walk) -> Result<Arg> {
        let voxels = || {
            self.voxels
                .as_ref()
                .ok_or_else(|| self.error(name, "voxels to walk it by; give them with `each`"))
        };
        match walk {
            Walk::Given(layout) => Ok(Arg::layout(layout.clone())),
            Walk::Broadcast(Operand { handle, view }) => {
                let view = view.clone().map_or_else(|| cx.view(*handle), Ok)?;
                view.layout_over(voxels()?).map(Arg::layout)
            }
            &Walk::Along(data, axis) => {
                let view = cx.view(data)?;
                Ok(Arg::along(
                    view.at(axis, 0)?.layout_over(voxels()?)?,
                    view.shape().size(axis),
                    view.stride(axis),
                ))
            }
        }
    }

    fn error(&self, name: &str, lacking: &str) -> Error {
        Error::new(
            ErrorKind::Launch,
            format!(
                "kernel `{}` needs a parameter `{name}` with {lacking}",
                self.kernel
            ),
        )
    }
}
