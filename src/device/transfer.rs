//! Copies to, from and within a device.

use opencl3::command_queue as cl;
use opencl3::types::{CL_BLOCKING, cl_event};

use super::buffer::WaitList;
use super::{Buffer, Command, OpenDevice};
use crate::Result;

/// What one copy moves: `count` rows of `bytes` each. Pairs are for the source, then the target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub(crate) bytes: usize,
    pub(crate) count: usize,
    pub(crate) offsets: [usize; 2],
    pub(crate) pitches: [usize; 2],
}

impl Rows {
    pub(crate) fn whole(bytes: usize) -> Self {
        Self { bytes, count: 1, offsets: [0; 2], pitches: [bytes; 2] }
    }

    /// The host's side of a transfer is a raw pointer, so soundness rests on this check.
    fn assert_within(&self, lengths: [usize; 2]) {
        for (side, length) in lengths.into_iter().enumerate() {
            let end = self.offsets[side] + (self.count - 1) * self.pitches[side] + self.bytes;
            assert!(end <= length, "a copy of {self:?} leaves its {length} bytes");
        }
    }

    fn origins(&self) -> [[usize; 3]; 2] {
        [0, 1]
            .map(|side| [self.offsets[side] % self.pitches[side], self.offsets[side] / self.pitches[side], 0])
    }

    fn region(&self) -> [usize; 3] {
        [self.bytes, self.count, 1]
    }
}

impl OpenDevice {
    pub(crate) fn upload(&mut self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<()> {
        rows.assert_within([from.len(), to.bytes]);
        let mut waits = WaitList::default();
        to.before_use(self, true, &mut waits)?;
        let (queue, count, events) = (self.queue().get(), waits.count(), waits.as_ptr());
        let ([source, target], region, [source_pitch, target_pitch]) =
            (rows.origins(), rows.region(), rows.pitches);
        // SAFETY: the rows lie within `from`, and the call blocks until the driver is done with it.
        #[rustfmt::skip]
        let call = unsafe {
            match rows.count {
                1 => cl::enqueue_write_buffer(queue, to.native(), CL_BLOCKING, rows.offsets[1], rows.bytes,
                    from[rows.offsets[0]..].as_ptr().cast(), count, events),
                _ => cl::enqueue_write_buffer_rect(queue, to.native(), CL_BLOCKING, target.as_ptr(), source.as_ptr(),
                    region.as_ptr(), target_pitch, 0, source_pitch, 0, from.as_ptr().cast(), count, events),
            }
        };
        // A blocking write may return once the driver has staged the data, so later work must still wait.
        let event = self.enqueued(call, Command::Upload(rows.bytes * rows.count))?;
        to.after_use(self, true, &event);
        self.watch(&event, false)
    }

    pub(crate) fn download(&mut self, from: &mut Buffer, to: &mut [u8], rows: Rows) -> Result<()> {
        rows.assert_within([from.bytes, to.len()]);
        let mut waits = WaitList::default();
        from.before_use(self, false, &mut waits)?;
        let (queue, count, events) = (self.queue().get(), waits.count(), waits.as_ptr());
        let ([source, target], region, [source_pitch, target_pitch]) =
            (rows.origins(), rows.region(), rows.pitches);
        // SAFETY: the rows lie within `to`, and the call blocks until they are written.
        #[rustfmt::skip]
        let call = unsafe {
            match rows.count {
                1 => cl::enqueue_read_buffer(queue, from.native(), CL_BLOCKING, rows.offsets[0], rows.bytes,
                    to[rows.offsets[1]..].as_mut_ptr().cast(), count, events),
                _ => cl::enqueue_read_buffer_rect(queue, from.native(), CL_BLOCKING, source.as_ptr(), target.as_ptr(),
                    region.as_ptr(), source_pitch, 0, target_pitch, 0, to.as_mut_ptr().cast(), count, events),
            }
        };
        let event = self.enqueued(call, Command::Download(rows.bytes * rows.count))?;
        self.watch(&event, false)?;
        self.wait(&event)
    }

    pub(crate) fn copy(&mut self, from: &mut Buffer, to: &mut Buffer, rows: Rows) -> Result<()> {
        rows.assert_within([from.bytes, to.bytes]);
        let mut waits = WaitList::default();
        from.before_use(self, false, &mut waits)?;
        to.before_use(self, true, &mut waits)?;
        let (queue, count, events) = (self.queue().get(), waits.count(), waits.as_ptr());
        let ([source, target], region, [source_pitch, target_pitch]) =
            (rows.origins(), rows.region(), rows.pitches);
        // SAFETY: the rows lie within two distinct live buffers, and both record the event below.
        #[rustfmt::skip]
        let call = unsafe {
            match rows.count {
                1 => cl::enqueue_copy_buffer(queue, from.native(), to.native(), rows.offsets[0], rows.offsets[1],
                    rows.bytes, count, events),
                _ => cl::enqueue_copy_buffer_rect(queue, from.native(), to.native(), source.as_ptr(), target.as_ptr(),
                    region.as_ptr(), source_pitch, 0, target_pitch, 0, count, events),
            }
        };
        let event = self.enqueued(call, Command::Copy(rows.bytes * rows.count))?;
        from.after_use(self, false, &event);
        to.after_use(self, true, &event);
        self.watch(&event, false)
    }
}
