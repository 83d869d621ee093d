//! The handle of an enqueued command.

use std::sync::Arc;
use std::time::Duration;

use opencl3::event::CL_COMPLETE;
use opencl3::types::cl_event;

use super::status::{While, failure};
use crate::{Error, ErrorKind, Result};

/// A command that was enqueued: a kernel launch or a copy.
#[derive(Clone, Debug)]
pub struct Event(Arc<Command>);

#[derive(Debug)]
struct Command {
    native: opencl3::event::Event,
    /// "kernel `scale`", for messages.
    label: Arc<str>,
    /// The identity of its device's context; events mean nothing in another.
    context: u64,
}

impl Event {
    pub(super) fn new(native: cl_event, label: Arc<str>, context: u64) -> Self {
        Self(Arc::new(Command { native: opencl3::event::Event::new(native), label, context }))
    }

    pub(super) fn native(&self) -> cl_event {
        self.0.native.get()
    }

    pub(super) fn context(&self) -> u64 {
        self.0.context
    }

    /// Waits until the command is done. An error if it failed.
    pub fn wait(&self) -> Result<()> {
        let waited = self.0.native.wait();
        self.is_done()?;
        waited.during(&self.0.label)
    }

    /// Whether the command is done. An error if it failed.
    pub fn is_done(&self) -> Result<bool> {
        match self.0.native.command_execution_status().during(&self.0.label)?.0 {
            code if code < 0 => Err(failure(&self.0.label, code)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    /// Waits for the command and returns how long it ran on the device.
    ///
    /// # Errors
    /// It was enqueued while [profiling](crate::Context::set_profiling) was off.
    pub fn duration(&self) -> Result<Duration> {
        self.wait()?;
        let native = &self.0.native;
        let (Ok(start), Ok(end)) = (native.profiling_command_start(), native.profiling_command_end()) else {
            let message = format!("{} was not timed; call `set_profiling(true)` before it", self.0.label);
            return Err(Error::new(ErrorKind::Launch, message));
        };
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }
}
