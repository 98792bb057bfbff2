//! A pool of device memory for later runs: `cuMemFree` synchronizes the device, and takes longer than a small kernel.

use super::driver::{cuMemAlloc_v2, cuMemFree_v2, read_output};
use super::lock;
use crate::device::Result;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// The excess is returned to the driver, for the program's own CUDA code and for other processes.
const MAX_IDLE_BYTES: usize = 2 << 30;

#[derive(Default)]
pub struct MemoryPool(Mutex<Blocks>);

#[derive(Default)]
struct Blocks {
    /// Sizes by address.
    in_use: BTreeMap<u64, usize>,
    idle: Vec<(u64, usize)>,
}

impl MemoryPool {
    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut blocks = lock(&self.0);
        let candidates =
            (0..blocks.idle.len()).filter(|&index| (bytes..=bytes.saturating_mul(2)).contains(&blocks.idle[index].1));
        let (address, size) = match candidates.min_by_key(|&index| blocks.idle[index].1) {
            Some(index) => blocks.idle.remove(index),
            None => {
                // SAFETY: the driver checks `bytes`.
                let allocate = || read_output(|address| unsafe { cuMemAlloc_v2(address, bytes) });
                (allocate().or_else(|failure| if blocks.trim(0)? { allocate() } else { Err(failure) })?, bytes)
            }
        };
        blocks.in_use.insert(address, size);
        Ok(address)
    }

    /// All work is on one stream, so pending accesses to the block precede those of its next user.
    pub fn release(&self, address: u64) -> Result {
        let mut blocks = lock(&self.0);
        let block = blocks.in_use.remove_entry(&address);
        blocks.idle.extend(block);
        blocks.trim(MAX_IDLE_BYTES).map(drop)
    }
}

impl Blocks {
    /// Frees the oldest idle blocks until at most `bytes` are left, and returns whether any was freed.
    fn trim(&mut self, bytes: usize) -> Result<bool> {
        let count = self.idle.len();
        while self.idle.iter().map(|&(_, size)| size).sum::<usize>() > bytes {
            let (address, _) = self.idle.remove(0);
            // SAFETY: the block came from `cuMemAlloc`, and is idle.
            unsafe { cuMemFree_v2(address) }?;
        }
        Ok(self.idle.len() < count)
    }
}
