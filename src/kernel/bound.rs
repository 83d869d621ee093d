//! A kernel with its arguments and range.

use std::fmt;
use std::time::Duration;

use super::arg::Kind;
use super::check::{Given, declaration, misfit};
use super::range::{Grid, best_local_size};
use super::{Arg, Program, Range};
use crate::context::Access;
use crate::device::{NativeKernel, Signature};
use crate::{Context, DataHandle, ElementType, Error, ErrorKind, Event, Result, opencl_error_name};

/// A kernel whose arguments and range are set and checked once, to be launched many times.
///
/// It holds handles, not buffers: each launch finds the data wherever it is by then.
pub struct BoundKernel {
    program: Program,
    signature: Signature,
    native: NativeKernel,
    grid: Grid,
    slots: Vec<Slot>,
}

/// What one parameter holds, as far as a launch needs to know.
#[derive(Clone, Copy)]
enum Slot {
    Value,
    Local { bytes: usize },
    Data { handle: DataHandle, access: Access, element: ElementType, count: usize },
}

impl BoundKernel {
    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.signature.name
    }

    /// Replaces the argument of the parameter called `name`. Nothing is rebuilt.
    pub fn set(&mut self, cx: &Context, name: &str, arg: Arg) -> Result<()> {
        let parameters = &self.signature.parameters;
        let Some(index) = parameters.iter().position(|parameter| parameter.name == name) else {
            return Err(
                self.error(format_args!("has no parameter `{name}`; it takes {}", self.declarations()))
            );
        };
        if index + width(&arg) > parameters.len() {
            return Err(
                self.error(format_args!("has no `Layout` parameter after `{name}`, so it takes no view"))
            );
        }
        self.set_at(cx, index, &arg)?;
        self.check_local_memory(cx)
    }

    /// Replaces the range.
    pub fn set_range(&mut self, cx: &Context, range: &Range) -> Result<()> {
        let limits = &cx.devices[self.program.device_in(cx)?].limits;
        self.grid = range.resolve(&self.native.limits, limits).map_err(|problem| self.error(problem))?;
        Ok(())
    }

    fn set_at(&mut self, cx: &Context, index: usize, arg: &Arg) -> Result<()> {
        self.slots[index] = match &arg.0 {
            Kind::Data(operand, access) => {
                let desc = cx.desc(operand.handle).map_err(|error| error.within(self.argument(index)))?;
                let (element, count) = (desc.element(), desc.shape().count());
                self.check(index, Given::Buffer { element, writes: access.writes() })?;
                if let Some(view) = &operand.view {
                    view.check(desc)?;
                    self.set_at(cx, index + 1, &Arg::layout(view.layout()?))?;
                }
                Slot::Data { handle: operand.handle, access: *access, element, count }
            }
            Kind::Value(type_name, bytes) => {
                self.check(index, Given::Value { type_name: type_name.as_deref(), bytes: bytes.len() })?;
                self.native.set_value(index, bytes).map_err(|code| self.refused(index, bytes.len(), code))?;
                Slot::Value
            }
            Kind::Local(element, count) => {
                self.check(index, Given::Local(*element))?;
                let bytes = count.saturating_mul(element.bytes());
                self.native.set_local(index, bytes).map_err(|code| self.refused(index, bytes, code))?;
                Slot::Local { bytes }
            }
        };
        Ok(())
    }

    fn check(&self, index: usize, given: Given) -> Result<()> {
        misfit(&self.signature.parameters[index], given)
            .map_or(Ok(()), |got| Err(self.unexpected(index, got)))
    }

    fn check_local_memory(&self, cx: &Context) -> Result<()> {
        let given = self.slots.iter().map(|slot| if let Slot::Local { bytes } = slot { *bytes } else { 0 });
        let needed = given.fold(self.native.limits.local_memory, usize::saturating_add);
        let allowed = cx.devices[self.program.device_in(cx)?].info.local_memory;
        if needed > allowed {
            return Err(self
                .error(format_args!("needs {needed} bytes of local memory, but the device has {allowed}")));
        }
        Ok(())
    }

    fn data(&self) -> impl Iterator<Item = (usize, DataHandle, Access)> + '_ {
        self.slots.iter().enumerate().filter_map(|(index, slot)| match *slot {
            Slot::Data { handle, access, .. } => Some((index, handle, access)),
            _ => None,
        })
    }

    /// Handles may have been deleted, or given other data, since they were bound.
    fn check_data(&self, cx: &Context) -> Result<()> {
        for (index, slot) in self.slots.iter().enumerate() {
            let Slot::Data { handle, element, count, .. } = *slot else { continue };
            let desc = cx.desc(handle).map_err(|error| error.within(self.argument(index)))?;
            if (desc.element(), desc.shape().count()) != (element, count) {
                return Err(self
                    .unexpected(index, format!("{desc} in place of the {count} {element} that were bound")));
            }
        }
        Ok(())
    }

    fn error(&self, problem: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Launch, format!("kernel `{}` {problem}", self.name()))
    }

    fn unexpected(&self, index: usize, got: String) -> Error {
        let expected = declaration(&self.signature.parameters[index]);
        self.error(format_args!("expects `{expected}` as argument {index}, but got {got}"))
    }

    fn refused(&self, index: usize, bytes: usize, code: i32) -> Error {
        self.unexpected(
            index,
            format!("{bytes} bytes, which the driver refuses with {}", opencl_error_name(code)),
        )
    }

    fn argument(&self, index: usize) -> String {
        format!("argument `{}` of kernel `{}`", self.signature.parameters[index].name, self.name())
    }

    fn declarations(&self) -> String {
        format!("({})", self.signature.parameters.iter().map(declaration).collect::<Vec<_>>().join(", "))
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
        let (grid, slots) =
            (Grid { rank: 1, sizes: [[0; 3]; 3] }, vec![Slot::Value; signature.parameters.len()]);
        let mut bound = BoundKernel { program: program.clone(), signature, native, grid, slots };
        bound.set_range(self, &range)?;

        let args: Vec<Arg> = args.into_iter().collect();
        let (given, expected) = (args.iter().map(width).sum::<usize>(), bound.slots.len());
        if given != expected {
            return Err(bound.error(format_args!(
                "takes {expected} arguments, {}, but got {given}",
                bound.declarations()
            )));
        }
        args.iter().try_fold(0, |index, arg| bound.set_at(self, index, arg).map(|()| index + width(arg)))?;
        bound.check_local_memory(self)?;
        bound.data().try_for_each(|(_, handle, access)| self.anticipate(handle, device, access))?;
        Ok(bound)
    }

    /// Enqueues a kernel on the current queue of its device, after all earlier work on its data.
    pub fn launch(&mut self, kernel: &mut BoundKernel) -> Result<Event> {
        self.launch_after(kernel, &[])
    }

    /// Like [`launch`](Self::launch), but the kernel also waits for `events`.
    pub fn launch_after(&mut self, kernel: &mut BoundKernel, events: &[Event]) -> Result<Event> {
        let device = kernel.program.device_in(self)?;
        kernel.check_data(self)?;
        // Data that is passed twice, to be read and to be overwritten, must keep its content.
        let reads = kernel.data().filter(|(_, _, access)| *access != Access::Write);
        for (index, handle, access) in
            reads.chain(kernel.data().filter(|(_, _, access)| *access == Access::Write))
        {
            let is_read = || {
                kernel
                    .data()
                    .any(|(_, other, access)| access != Access::Write && self.store.same(handle, other))
            };
            let access = if access == Access::Write && is_read() { Access::ReadWrite } else { access };
            self.make_resident(handle, device, access)
                .map_err(|error| error.within(kernel.argument(index)))?;
        }

        let open = &mut self.devices[device];
        let mut launch = kernel.native.begin(open, events)?;
        for (index, slot) in kernel.slots.iter().enumerate() {
            if let Slot::Data { handle, access, .. } = *slot {
                launch.buffer(
                    open,
                    index,
                    self.store.storage_mut(handle)?.buffer(device),
                    access.writes(),
                )?;
            }
        }
        let event = launch.enqueue(open, kernel.grid.rank, &kernel.grid.sizes)?;
        for (_, handle, access) in kernel.data() {
            let storage = self.store.storage_mut(handle)?;
            storage.buffer(device).launched(&self.devices[device], access.writes(), &event);
            if access.writes() {
                storage.written_on(device, &mut self.devices);
            }
        }
        self.counts.launches += 1;
        self.devices[device].watch(&event, false)?;
        Ok(event)
    }

    /// Launches a kernel, waits for it, and returns how long it ran on the device.
    pub fn launch_timed(&mut self, kernel: &mut BoundKernel) -> Result<Duration> {
        let device = kernel.program.device_in(self)?;
        let was_profiling = self.devices[device].set_profiling(true)?;
        let duration = self.launch(kernel).and_then(|event| event.duration());
        self.devices[device].set_profiling(was_profiling)?;
        duration
    }

    /// The work-group size that a [padded](Range::padded) range of `global` items would get for this kernel.
    pub fn best_local_size(&self, program: &Program, kernel: &str, global: &[usize]) -> Result<Vec<usize>> {
        let device = &self.devices[program.device_in(self)?];
        let limits = program.binary().kernel(device, program.signature(kernel)?)?.limits;
        let best = limits.required.unwrap_or_else(|| best_local_size(global, &limits, &device.limits));
        Ok(best.into_iter().take(global.len()).collect())
    }
}
