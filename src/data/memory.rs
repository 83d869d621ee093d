//! Host memory that a CPU device can use in place.

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

use crate::{Bytes, Error, ErrorKind, Result};

/// OpenCL aligns buffers to its widest type, `long16`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(128))]
struct Block([u8; 128]);

/// From this size on, memory comes straight from the system, which zeroes it page by page on first use.
const MAPPED_FROM: usize = 256 << 10;

/// Zeroed bytes at an address that is aligned for any OpenCL type and never moves.
pub(crate) struct HostMemory {
    pages: Pages,
    len: usize,
}

enum Pages {
    Heap(Vec<Block>),
    Mapped(MmapMut),
}

impl HostMemory {
    pub(crate) fn zeroed(len: usize) -> Result<Self> {
        if len < MAPPED_FROM {
            let blocks = vec![Block([0; 128]); len.div_ceil(size_of::<Block>())];
            return Ok(Self { pages: Pages::Heap(blocks), len });
        }
        let map = MmapMut::map_anon(len).map_err(|cause| {
            let message = format!("the host cannot allocate {}: {cause}", Bytes(len as u64));
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        // Only a hint: huge pages spare most page faults, and the TLB misses of strided access.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self { pages: Pages::Mapped(map), len })
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut memory = Self::zeroed(bytes.len())?;
        memory.copy_from_slice(bytes);
        Ok(memory)
    }
}

impl Deref for HostMemory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.pages {
            Pages::Heap(blocks) => &bytemuck::cast_slice(blocks)[..self.len],
            Pages::Mapped(map) => map,
        }
    }
}

impl DerefMut for HostMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.pages {
            Pages::Heap(blocks) => &mut bytemuck::cast_slice_mut(blocks)[..self.len],
            Pages::Mapped(map) => map,
        }
    }
}
