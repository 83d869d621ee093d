//! A device in use: its context, its queues and the commands in flight.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::types::cl_event;

use super::pool::Pool;
use super::status::While;
use super::{DeviceInfo, DeviceType, Event, Limits, Schedule};
use crate::{Error, Result};

/// With this many commands in flight, finished ones are checked and forgotten.
const RETIRE_FROM: usize = 256;

/// A number that no other context or buffer of this process has had.
pub(super) fn new_identity() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Each device has a context of its own, so that devices of different vendors can share an app.
pub(crate) struct OpenDevice {
    pub(crate) info: &'static DeviceInfo,
    pub(crate) limits: Limits,
    pub(super) pool: Pool,
    /// A failed kernel shows only in its event, so each is kept until it has been seen to succeed.
    in_flight: VecDeque<Event>,
    /// All in order. Work on different queues is ordered by the events that buffers remember.
    pub(super) queues: Vec<Arc<CommandQueue>>,
    /// The queue that takes new commands.
    pub(super) current: usize,
    pub(super) context: Context,
    pub(super) identity: u64,
    profiling: bool,
    /// Wait after each command, so that a fault is blamed on the kernel that caused it.
    synchronous: bool,
}

impl OpenDevice {
    pub(crate) fn new(info: &'static DeviceInfo, limits: Limits, synchronous: bool) -> Result<Self> {
        let context = Context::from_device(&info.native).during(format_args!("opening {}", info.name))?;
        let mut device = Self {
            info,
            limits,
            pool: Pool::default(),
            in_flight: VecDeque::new(),
            queues: Vec::new(),
            current: 0,
            context,
            identity: new_identity(),
            profiling: false,
            synchronous,
        };
        device.add_queue()?;
        Ok(device)
    }

    /// Whether buffers are host memory. A CPU that stands in for a GPU copies as a GPU would.
    pub(crate) fn shares_host_memory(&self) -> bool {
        self.info.device_type == DeviceType::Cpu && self.limits.schedule == Schedule::Cpu
    }

    fn new_queue(&self) -> Result<Arc<CommandQueue>> {
        let properties = if self.profiling { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // The call that replaces this one needs OpenCL 2.0.
        #[allow(deprecated)]
        let queue = CommandQueue::create_default(&self.context, properties);
        Ok(Arc::new(queue.during(format_args!("creating a queue on {}", self.info.name))?))
    }

    pub(crate) fn add_queue(&mut self) -> Result<usize> {
        self.queues.push(self.new_queue()?);
        Ok(self.queues.len() - 1)
    }

    pub(crate) fn select_queue(&mut self, index: usize) -> Result<()> {
        if index >= self.queues.len() {
            let (name, count) = (&self.info.name, self.queues.len());
            return Err(Error::parameter(format!("there is no queue {index}: {name} has {count}")));
        }
        // Another queue may wait for this one's events, which only ever complete once they are flushed.
        self.flush()?;
        self.current = index;
        Ok(())
    }

    /// Returns the setting from before.
    pub(crate) fn set_profiling(&mut self, on: bool) -> Result<bool> {
        if on == self.profiling {
            return Ok(on);
        }
        self.finish()?;
        self.profiling = on;
        self.queues = self.queues.iter().map(|_| self.new_queue()).collect::<Result<_>>()?;
        Ok(!on)
    }

    pub(super) fn queue(&self) -> &Arc<CommandQueue> {
        &self.queues[self.current]
    }

    /// Takes ownership of the event of a command that was just enqueued.
    pub(super) fn enqueued(&mut self, native: cl_event, label: Arc<str>) -> Result<Event> {
        let event = Event::new(native, label, self.identity);
        if self.synchronous {
            event.wait()?;
        }
        self.in_flight.push_back(event.clone());
        if self.in_flight.len().is_multiple_of(RETIRE_FROM) {
            self.retire()?;
        }
        Ok(event)
    }

    /// Forgets the commands that are done, and reports the first that failed.
    pub(super) fn retire(&mut self) -> Result<()> {
        while let Some(event) = self.in_flight.front() {
            match event.is_done() {
                Ok(true) => drop(self.in_flight.pop_front()),
                Ok(false) => break,
                Err(error) => {
                    self.in_flight.clear();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.queue().flush().during("submitting work")
    }

    pub(crate) fn finish(&mut self) -> Result<()> {
        let finished = self.queues.iter().try_for_each(|queue| queue.finish());
        self.retire()?;
        finished.during(format_args!("work on {}", self.info.name))
    }
}
