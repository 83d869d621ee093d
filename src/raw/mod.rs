//! The escape hatch: the [`opencl3`] objects behind an app, to call another OpenCL library.
//!
//! Getting them is safe; what you enqueue with them is not, and clarmor does not see it. Prefer [`task`],
//! which keeps your commands in order with the app's. The `cl_mem` values stay the app's: do not release them.

#[cfg(unix)]
mod external;

#[cfg(unix)]
pub use external::ExternalMemory;
pub use opencl3;
use opencl3::command_queue::CommandQueue;
use opencl3::types::cl_mem;

use crate::context::Access;
use crate::device::{Command, WaitList, failure};
use crate::{Context, DataHandle, DeviceInfo, Error, Event, Operand, Program, Result};

/// The device behind its description.
pub fn device(info: &DeviceInfo) -> opencl3::device::Device {
    info.native
}

/// The context of the current device. Each device has its own.
pub fn context(cx: &Context) -> &opencl3::context::Context {
    &cx.devices[cx.current].context
}

/// The current queue, which runs in order. Turning [profiling](Context::set_profiling) on or off replaces it.
pub fn queue(cx: &Context) -> &CommandQueue {
    cx.devices[cx.current].queue()
}

/// The built program.
pub fn program(program: &Program) -> &opencl3::program::Program {
    program.binary().native()
}

/// The event of a command, to wait for it in your own.
pub fn event(event: &Event) -> &opencl3::event::Event {
    event.native()
}

/// The error "`what` failed with `CL_...`" for a code that a call of yours returned.
pub fn error(what: &str, code: i32) -> Error {
    failure(what, code)
}

/// The buffer of data's main array on the current device, for commands on the current [`queue`]. It may be
/// longer than the array; a [`View`](crate::View) gives the offset and strides of a frame or coil in it.
///
/// The app takes it that you change the content. Finish your commands before you next pass it this data.
pub fn buffer(cx: &mut Context, handle: DataHandle) -> Result<cl_mem> {
    let mut buffer = std::ptr::null_mut();
    task(cx, "raw access", &[], &[handle], |task| {
        buffer = task.outputs[0];
        Ok(())
    })?;
    Ok(buffer)
}

/// The [image](Context::upload_image) of data or of a view, on the same terms as a [`buffer`].
pub fn image(cx: &mut Context, data: impl Into<Operand>) -> Result<cl_mem> {
    let data = data.into();
    let (device, region) = (cx.current, cx.region(&data, None)?);
    cx.make_image(data.handle, device, region, Access::ReadWrite)?;
    let (storage, open, mut waits) = (
        cx.store.storage_mut(data.handle)?,
        &mut cx.devices[device],
        WaitList::default(),
    );
    let image = storage.image(device, region);
    image.before_use(open, true, &mut waits)?;
    let event = open.marker(&waits, Command::Bookkeeping)?;
    image.after_use(open, true, &event);
    let native = image.native();
    storage.image_written(device, region, &mut cx.devices);
    cx.devices[device].watch(&event, false).map(|()| native)
}

/// What a native [`task`] works with.
#[derive(Debug)]
#[non_exhaustive]
pub struct Task<'a> {
    /// The device's context.
    pub context: &'a opencl3::context::Context,
    /// The queue on which to enqueue.
    pub queue: &'a CommandQueue,
    /// The buffers to read.
    pub inputs: Vec<cl_mem>,
    /// The buffers to write, with what they held.
    pub outputs: Vec<cl_mem>,
}

/// Has `work` enqueue commands of its own on the buffers of `inputs` and `outputs`. They are ordered with the
/// app's work on that data, and timed as one command, whose event is returned. Nothing waits for them here.
///
/// ```
/// use clarmor::prelude::*;
/// use clarmor::raw::{self, opencl3};
///
/// let mut app = ClApp::builder().build()?;
/// let data = app.add(Data::from_array([Axis::X], &[1u8, 2, 3])?);
/// raw::task(&mut app, "fill", &[], &[data], |task| {
///     let (queue, buffer, pattern) = (task.queue.get(), task.outputs[0], [7u8]);
///     // SAFETY: the first two bytes lie within the buffer, and the driver copies the pattern.
///     let event = unsafe {
///         opencl3::command_queue::enqueue_fill_buffer(queue, buffer, pattern.as_ptr().cast(), 1, 0, 2, 0, std::ptr::null())
///     };
///     event.map(|event| drop(opencl3::event::Event::new(event))).map_err(|code| raw::error("filling", code))
/// })?;
/// assert_eq!(app.read::<u8>(data)?.as_slice(), Some(&[7, 7, 3][..]));
/// # Ok::<(), Error>(())
/// ```
pub fn task(
    cx: &mut Context,
    name: &str,
    inputs: &[DataHandle],
    outputs: &[DataHandle],
    work: impl FnOnce(&Task) -> Result<()>,
) -> Result<Event> {
    let (device, within) = (cx.current, |error: Error| {
        error.within(format_args!("task `{name}`"))
    });
    let data = || {
        let reads = inputs.iter().map(|&input| (input, Access::Read));
        reads.chain(outputs.iter().map(|&output| (output, Access::ReadWrite)))
    };
    data()
        .try_for_each(|(handle, access)| cx.make_resident(handle, device, access))
        .map_err(within)?;

    let (open, mut waits, mut buffers) = (&mut cx.devices[device], WaitList::default(), Vec::new());
    for (handle, access) in data() {
        let buffer = cx.store.storage_mut(handle)?.buffer(device);
        buffer.before_use(open, access.writes(), &mut waits)?;
        buffers.push(buffer.native());
    }
    let before = open.marker(&waits, Command::Bookkeeping)?;
    let written = buffers.split_off(inputs.len());
    let worked = work(&Task {
        context: &open.context,
        queue: open.queue(),
        inputs: buffers,
        outputs: written,
    });

    // Work that failed may have enqueued commands all the same.
    let event = open.marker(&WaitList::default(), Command::Task(name.to_owned(), before))?;
    for (handle, access) in data() {
        let storage = cx.store.storage_mut(handle)?;
        storage
            .buffer(device)
            .after_use(&cx.devices[device], access.writes(), &event);
        if access.writes() {
            storage.written_on(device, &mut cx.devices);
        }
    }
    cx.devices[device].watch(&event, false)?;
    worked.map(|()| event).map_err(within)
}
