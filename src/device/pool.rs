//! Buffers are kept for reuse, and their bytes counted here: drivers admit to a failed allocation only later.

use super::{Buffer, OpenDevice};
use crate::data::HostMemory;
use crate::{Bytes, Error, ErrorKind, Result};

/// Idle buffers are dropped once they and those in use exceed twice the peak by this much.
const SLACK: u64 = 64 << 20;

/// The bytes of one device's buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// Held by data now.
    pub in_use: u64,
    /// Idle in the pool.
    pub idle: u64,
    /// The most that was in use at once.
    pub peak: u64,
}

#[derive(Default)]
pub(super) struct Pool {
    /// Oldest first.
    idle: Vec<Buffer>,
    memory: MemoryUse,
    allocations: u64,
}

impl OpenDevice {
    pub(crate) fn memory_use(&self) -> MemoryUse {
        self.pool.memory
    }

    /// How many buffers the driver was asked for.
    pub(crate) fn allocations(&self) -> u64 {
        self.pool.allocations
    }

    /// A buffer of at least `bytes`, with any content.
    pub(crate) fn acquire(&mut self, bytes: usize) -> Result<Buffer> {
        let fitting =
            self.pool.idle.iter().rposition(|idle| (bytes..=bytes + bytes / 8).contains(&idle.bytes));
        let Some(position) = fitting else {
            self.make_room(bytes)?;
            let backing = self.shares_host_memory().then(|| HostMemory::zeroed(bytes)).transpose()?;
            return self.create(bytes, backing);
        };
        let buffer = self.pool.idle.remove(position);
        self.pool.memory.idle -= buffer.bytes as u64;
        Ok(self.count_in(buffer))
    }

    /// Makes the host's memory a buffer with no copy, or leaves it where it is and fails.
    pub(crate) fn adopt(&mut self, host: &mut Option<HostMemory>, bytes: usize) -> Result<Buffer> {
        self.make_room(bytes)?;
        self.create(bytes, host.take())
    }

    pub(crate) fn release(&mut self, buffer: Buffer) {
        self.pool.memory.in_use -= buffer.bytes as u64;
        self.pool.memory.idle += buffer.bytes as u64;
        self.pool.idle.push(buffer);
    }

    /// Drops idle buffers, oldest first, until at most `bytes` of them are left.
    pub(crate) fn trim(&mut self, bytes: u64) {
        while self.pool.memory.idle > bytes {
            self.pool.memory.idle -= self.pool.idle.remove(0).bytes as u64;
        }
    }

    fn make_room(&mut self, bytes: usize) -> Result<()> {
        let (needed, MemoryUse { in_use, peak, .. }) = (bytes as u64, self.pool.memory);
        let (free, largest) = (self.limits.memory.saturating_sub(in_use), self.limits.largest_buffer);
        if needed > free.min(largest) {
            let offer = match needed > free {
                true => format!("has {} free", Bytes(free)),
                false => format!("allows {} in one buffer", Bytes(largest)),
            };
            let message = format!("an array needs {}, but {} {offer}", Bytes(needed), self.info.name);
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        let after = in_use + needed;
        self.trim((2 * peak.max(after) + SLACK).min(self.limits.memory) - after);
        Ok(())
    }

    fn create(&mut self, bytes: usize, backing: Option<HostMemory>) -> Result<Buffer> {
        let buffer = Buffer::new(self, bytes, backing)?;
        self.pool.allocations += 1;
        Ok(self.count_in(buffer))
    }

    fn count_in(&mut self, buffer: Buffer) -> Buffer {
        let memory = &mut self.pool.memory;
        memory.in_use += buffer.bytes as u64;
        memory.peak = memory.peak.max(memory.in_use);
        buffer
    }
}
