//! A kernel with its arguments and range.

use std::collections::BTreeMap;
use std::fmt;

use super::arg::Kind;
use super::check::{Given, declaration, image_rank, misfit};
use super::range::{Grid, best_local_size};
use super::{Arg, Operand, Program, Range, number};
use crate::context::{Access, Region};
use crate::device::{NativeKernel, Signature};
use crate::{Context, DataHandle, Desc, ElementType, Error, ErrorKind, Result, opencl_error_name};

/// A kernel whose arguments and range are set and checked once, to be launched many times.
///
/// It holds handles, not buffers: each launch finds the data wherever it is by then.
pub struct BoundKernel {
    pub(super) program: Program,
    signature: Signature,
    pub(super) native: NativeKernel,
    pub(super) grid: Grid,
    pub(super) data: Vec<Bound>,
    /// The bytes of local memory that each parameter takes.
    local: Vec<usize>,
}

/// The data that one parameter holds, as far as a launch needs to know.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub(super) index: usize,
    pub(super) handle: DataHandle,
    pub(super) access: Access,
    /// `None` for a buffer.
    pub(super) image: Option<Region>,
    /// Whether the next parameter holds its layout.
    is_view: bool,
    element: ElementType,
    count: usize,
}

impl Bound {
    pub(super) fn fits(&self, desc: &Desc) -> bool {
        (desc.element(), desc.shape().count()) == (self.element, self.count)
    }

    /// An image and a buffer are separate memory, so writes to both cannot be merged; and OpenCL leaves it
    /// undefined to read an image that is being written.
    fn clashes_with(&self, other: &Self) -> bool {
        let is_hit = |written: Region| {
            other
                .image
                .map_or(other.access.writes(), |image| image.overlaps(&written))
        };
        self.index != other.index && self.access.writes() && self.image.is_some_and(is_hit)
    }
}

impl BoundKernel {
    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.signature.name
    }

    /// Replaces the argument of the parameter called `name`. Nothing is rebuilt.
    pub fn set(&mut self, cx: &Context, name: &str, arg: Arg) -> Result<()> {
        let parameters = &self.signature.parameters;
        let Some(index) = parameters
            .iter()
            .position(|parameter| parameter.name == name)
        else {
            return Err(self.error(format_args!(
                "has no parameter `{name}`; it takes {}",
                self.declarations()
            )));
        };
        if index + width(&arg) > parameters.len() {
            return Err(self.error(format_args!(
                "has no `Layout` parameter after `{name}`, so it takes no view"
            )));
        }
        match arg.0 {
            // The layout of the view before it would not fit.
            Kind::Data(Operand { handle, view: None }, access)
                if self
                    .data
                    .iter()
                    .any(|data| data.index == index && data.is_view) =>
            {
                self.set_at(
                    cx,
                    index,
                    &Arg(Kind::Data((&cx.view(handle)?).into(), access)),
                )
            }
            _ => self.set_at(cx, index, &arg),
        }
    }

    /// Replaces the range.
    pub fn set_range(&mut self, cx: &Context, range: &Range) -> Result<()> {
        let limits = &cx.devices[self.program.device_in(cx)?].limits;
        self.grid = range
            .resolve(&self.native.limits, limits)
            .map_err(|problem| self.error(problem))?;
        Ok(())
    }

    fn set_at(&mut self, cx: &Context, index: usize, arg: &Arg) -> Result<()> {
        let device = &cx.devices[self.program.device_in(cx)?];
        match &arg.0 {
            Kind::Data(operand, access) => self.set_data(cx, index, operand, *access, false),
            Kind::Image(operand, access) => self.set_data(cx, index, operand, *access, true),
            Kind::Value(type_name, bytes) => {
                self.check(
                    index,
                    Given::Value {
                        type_name: type_name.as_deref(),
                        bytes: bytes.len(),
                    },
                )?;
                self.native
                    .set_value(index, bytes)
                    .map_err(|code| self.refused(index, bytes.len(), code))
            }
            Kind::Number(lanes) => {
                let bytes = number::cast(lanes, &self.signature.parameters[index].type_name)
                    .map_err(|got| self.unexpected(index, got))?;
                self.set_at(cx, index, &Arg::bytes(&bytes))
            }
            Kind::Sampler(sampler) => {
                self.check(index, Given::Sampler)?;
                self.native
                    .set_sampler(device, index, *sampler)
                    .map_err(|error| error.within(self.argument(index)))
            }
            Kind::Local(element, count) => {
                self.check(index, Given::Local(*element))?;
                let bytes = count.saturating_mul(element.bytes());
                let others = self.local.iter().sum::<usize>() - self.local[index];
                self.check_local_memory(cx, bytes.saturating_add(others))?;
                self.native
                    .set_local(index, bytes)
                    .map_err(|code| self.refused(index, bytes, code))?;
                self.local[index] = bytes;
                Ok(())
            }
        }
    }

    fn set_data(
        &mut self,
        cx: &Context,
        index: usize,
        operand: &Operand,
        access: Access,
        is_image: bool,
    ) -> Result<()> {
        let within = |error: Error| error.within(self.argument(index));
        let (handle, desc) = (operand.handle, cx.desc(operand.handle).map_err(within)?);
        let (element, count, writes) = (desc.element(), desc.shape().count(), access.writes());
        self.check(
            index,
            if is_image {
                Given::Image { writes }
            } else {
                Given::Buffer { element, writes }
            },
        )?;
        let rank = image_rank(&self.signature.parameters[index]);
        let image = is_image
            .then(|| cx.region(operand, rank))
            .transpose()
            .map_err(within)?;
        let view = operand.view.as_ref().filter(|_| !is_image);
        if let Some(view) = view {
            let layout = view
                .check(desc)
                .and_then(|()| view.layout())
                .map_err(within)?;
            self.set_at(cx, index + 1, &Arg::layout(layout))?;
        }
        self.data.retain(|data| data.index != index);
        self.data.push(Bound {
            index,
            handle,
            access,
            image,
            is_view: view.is_some(),
            element,
            count,
        });
        Ok(())
    }

    fn check(&self, index: usize, given: Given) -> Result<()> {
        misfit(&self.signature.parameters[index], given)
            .map_or(Ok(()), |got| Err(self.unexpected(index, got)))
    }

    fn check_local_memory(&self, cx: &Context, given: usize) -> Result<()> {
        let needed = given.saturating_add(self.native.limits.local_memory);
        let allowed = cx.devices[self.program.device_in(cx)?].limits.local_memory;
        if needed > allowed {
            return Err(self.error(format_args!(
                "needs {needed} bytes of local memory, but the device has {allowed}"
            )));
        }
        Ok(())
    }

    /// Handles may have been deleted, or given other data, since they were bound.
    pub(super) fn check_data(&self, cx: &Context) -> Result<()> {
        for data @ &Bound {
            index,
            handle,
            element,
            count,
            ..
        } in &self.data
        {
            let desc = cx
                .desc(handle)
                .map_err(|error| error.within(self.argument(index)))?;
            if !data.fits(desc) {
                return Err(self.unexpected(
                    index,
                    format!("{desc} in place of the {count} {element} that were bound"),
                ));
            }
            let clash = self
                .data
                .iter()
                .find(|other| data.clashes_with(other) && cx.store.same(handle, other.handle));
            if let Some(other) = clash {
                let [written, other] =
                    [index, other.index].map(|index| &self.signature.parameters[index].name);
                return Err(self.error(format_args!(
                    "writes the image `{written}` and has the same data as `{other}`; give one of them a duplicate"
                )));
            }
        }
        Ok(())
    }

    fn error(&self, problem: impl fmt::Display) -> Error {
        Error::new(
            ErrorKind::Launch,
            format!("kernel `{}` {problem}", self.name()),
        )
    }

    fn unexpected(&self, index: usize, got: String) -> Error {
        let expected = declaration(&self.signature.parameters[index]);
        self.error(format_args!(
            "expects `{expected}` as argument {index}, but got {got}"
        ))
    }

    fn refused(&self, index: usize, bytes: usize, code: i32) -> Error {
        self.unexpected(
            index,
            format!(
                "{bytes} bytes, which the driver refuses with {}",
                opencl_error_name(code)
            ),
        )
    }

    pub(super) fn argument(&self, index: usize) -> String {
        format!(
            "argument `{}` of kernel `{}`",
            self.signature.parameters[index].name,
            self.name()
        )
    }

    fn declarations(&self) -> String {
        format!(
            "({})",
            self.signature
                .parameters
                .iter()
                .map(declaration)
                .collect::<Vec<_>>()
                .join(", ")
        )
    }
}

/// The number of parameters that an argument fills.
fn width(arg: &Arg) -> usize {
    1 + usize::from(matches!(&arg.0, Kind::Data(operand, _) if operand.view.is_some()))
}

impl fmt::Debug for BoundKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BoundKernel({}{})", self.name(), self.declarations())
    }
}

impl Context {
    /// Binds the kernel called `kernel` to a range and to arguments, which are checked against its signature.
    /// The data gets its device memory now, so that a launch need not allocate.
    pub fn bind(
        &mut self,
        program: &Program,
        kernel: &str,
        range: Range,
        args: impl IntoIterator<Item = Arg>,
    ) -> Result<BoundKernel> {
        let (device, signature) = (program.device_in(self)?, program.signature(kernel)?.clone());
        let native = program.binary().kernel(&self.devices[device], &signature)?;
        let (grid, local) = (
            Grid {
                rank: 1,
                sizes: [[0; 3]; 3],
            },
            vec![0; signature.parameters.len()],
        );
        let mut bound = BoundKernel {
            program: program.clone(),
            signature,
            native,
            grid,
            data: Vec::new(),
            local,
        };
        bound.check_local_memory(self, 0)?;
        bound.set_range(self, &range)?;

        let args: Vec<Arg> = args.into_iter().collect();
        let (given, expected) = (
            args.iter().map(width).sum::<usize>(),
            bound.signature.parameters.len(),
        );
        if given != expected {
            return Err(bound.error(format_args!(
                "takes {expected} arguments, {}, but got {given}",
                bound.declarations()
            )));
        }
        args.iter().try_fold(0, |index, arg| {
            bound.set_at(self, index, arg).map(|()| index + width(arg))
        })?;
        bound.check_data(self)?;
        for data in &bound.data {
            let within = |error: Error| error.within(bound.argument(data.index));
            self.anticipate(data.handle, device, data.access)
                .map_err(within)?;
            if let Some(region) = data.image {
                self.store
                    .storage_mut(data.handle)?
                    .reserve_image(device, region, &mut self.devices)
                    .map_err(within)?;
            }
        }
        Ok(bound)
    }

    /// Like [`bind`](Self::bind), with each argument under the name of its parameter, in any order.
    pub fn bind_named<'a>(
        &mut self,
        program: &Program,
        kernel: &str,
        range: Range,
        args: impl IntoIterator<Item = (&'a str, Arg)>,
    ) -> Result<BoundKernel> {
        let parameters = &program.signature(kernel)?.parameters;
        let refuse =
            |problem: String| Error::new(ErrorKind::Launch, format!("kernel `{kernel}` {problem}"));
        let mut placed = BTreeMap::new();
        for (name, arg) in args {
            let Some(index) = parameters
                .iter()
                .position(|parameter| parameter.name == name)
            else {
                let names =
                    Vec::from_iter(parameters.iter().map(|parameter| parameter.name.as_str()));
                return Err(refuse(format!(
                    "has no parameter `{name}`; it takes {}",
                    names.join(", ")
                )));
            };
            if placed.insert(index, arg).is_some() {
                return Err(refuse(format!("is given `{name}` twice")));
            }
        }
        let mut next = 0;
        while let Some(parameter) = parameters.get(next) {
            let missing = || refuse(format!("is given no `{}`", parameter.name));
            next += width(placed.get(&next).ok_or_else(missing)?);
        }
        self.bind(program, kernel, range, placed.into_values())
    }

    /// The work-group size that a [padded](Range::padded) range of `global` items would get for this kernel.
    pub fn best_local_size(
        &self,
        program: &Program,
        kernel: &str,
        global: &[usize],
    ) -> Result<Vec<usize>> {
        let device = &self.devices[program.device_in(self)?];
        let limits = program
            .binary()
            .kernel(device, program.signature(kernel)?)?
            .limits;
        let best = limits
            .required
            .unwrap_or_else(|| best_local_size(global, &limits, &device.limits));
        Ok(best.into_iter().take(global.len()).collect())
    }
}
