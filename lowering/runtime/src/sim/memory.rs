//! Device memory at addresses that no host pointer has, and that fault if the host uses them.

use super::race::{Access, Clock, Shadow};
use super::{POISON, violation};
use crate::device::{Failure, Result};

/// An address is this tag, then an allocation's number, then an offset. Numbers are not used twice.
const TAG: u64 = 0xde << 56;
const OFFSET_BITS: u32 = 36;
const CAPACITY: usize = 4 << 30;

/// One allocation, or a block's shared memory.
#[derive(Default)]
pub struct Buffer {
    contents: Vec<u8>,
    /// The program's memory that stands in for `contents`. Not all of it need exist.
    shared: Option<*mut [u8]>,
    shadow: Shadow,
}

impl Buffer {
    pub fn poisoned(bytes: usize) -> Result<Self> {
        let mut contents = Vec::new();
        contents.try_reserve_exact(bytes).map_err(|_| out_of_memory(bytes))?;
        contents.resize(bytes, POISON);
        Ok(Self { contents, ..Self::default() })
    }

    /// # Safety
    /// Whatever is accessed of those bytes must be valid.
    pub unsafe fn over(start: *mut u8, bytes: usize) -> Self {
        Self { shared: Some(std::ptr::slice_from_raw_parts_mut(start, bytes)), ..Self::default() }
    }

    fn all(&mut self) -> *mut [u8] {
        self.shared.unwrap_or(self.contents.as_mut_slice())
    }

    fn bytes(&mut self, offset: usize, size: usize) -> Result<*mut u8> {
        let all = self.all();
        if offset.saturating_add(size) > all.len() {
            return violation(format!("{size} bytes at offset {offset} are outside a buffer of {}", all.len()));
        }
        Ok(all.cast::<u8>().wrapping_add(offset))
    }

    /// Checks a thread's access, and returns where its bytes really are.
    pub fn access(&mut self, offset: usize, size: usize, access: Access, clock: &Clock) -> Result<*mut u8> {
        let (start, length) = (self.bytes(offset, size)?, self.all().len());
        if !offset.is_multiple_of(size) {
            return violation(format!("{size} bytes at offset {offset} are misaligned"));
        }
        self.shadow.record(offset..offset + size, length, access, clock)?;
        Ok(start)
    }
}

fn out_of_memory(bytes: usize) -> Failure {
    Failure::Unavailable(format!("the simulator has no room for {bytes} bytes"))
}

#[derive(Default)]
pub struct Memory {
    buffers: Vec<Option<Buffer>>,
    used: usize,
}

impl Memory {
    pub fn alloc(&mut self, bytes: usize) -> Result<u64> {
        if bytes > CAPACITY - self.used {
            return Err(out_of_memory(bytes));
        }
        Ok(self.add(Buffer::poisoned(bytes)?))
    }

    pub fn add(&mut self, buffer: Buffer) -> u64 {
        self.used += buffer.contents.len();
        self.buffers.push(Some(buffer));
        TAG + ((self.buffers.len() as u64 - 1) << OFFSET_BITS)
    }

    fn number(address: u64) -> usize {
        (address.wrapping_sub(TAG) >> OFFSET_BITS) as usize
    }

    /// The live allocation that `address` points into, and the offset in it.
    pub fn find(&mut self, address: u64) -> Result<(&mut Buffer, usize)> {
        match self.buffers.get_mut(Self::number(address)) {
            Some(Some(buffer)) => Ok((buffer, (address % (1 << OFFSET_BITS)) as usize)),
            Some(None) => violation(format!("{address:#x} is in freed memory")),
            None => violation(format!("{address:#x} is not in device memory")),
        }
    }

    pub fn free(&mut self, address: u64) -> Result {
        if self.find(address)?.1 != 0 {
            return violation(format!("{address:#x} is freed, but is not the start of an allocation"));
        }
        self.used -= self.buffers[Self::number(address)].take().map_or(0, |buffer| buffer.contents.len());
        Ok(())
    }

    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let (buffer, offset) = self.find(address)?;
        // SAFETY: they lie in a buffer, which is borrowed for as long.
        buffer.bytes(offset, size).map(|start| unsafe { std::slice::from_raw_parts_mut(start, size) })
    }
}
