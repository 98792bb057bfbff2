//! The `sim` device: runs kernels as host code, and refuses what a GPU would or what would be a race on one.
//!
//! Blocks run one after another; those of a resident kernel, from one grid barrier to the next. A block's threads take turns, each running until its next barrier.

mod memory;
mod race;
mod shuffle;
#[cfg(test)]
mod tests;
mod threads;
mod warp;

use crate::device::{Device, Failure, Launch, Result};
use crate::rows::Rows;
use crate::transfer::Chunk;
use memory::Memory;
use threads::{Machine, Stacks};

/// What memory holds before it is written: a NaN as either kind of float.
pub const POISON: u8 = 0xff;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: u32 = 1024;
/// The limit on statically declared shared memory.
const MAX_SHARED_BYTES: u64 = 48 << 10;

pub struct Sim {
    machine: Machine,
    stacks: Stacks,
}

fn violation<T>(what: String) -> Result<T> {
    Err(Failure::Violation(what))
}

impl Sim {
    /// `count` asks for sectors and bank conflicts, which take time to find.
    pub fn new(count: bool) -> Self {
        Self { machine: Machine::new(count), stacks: Stacks::new() }
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.machine.global
    }
}

fn check_limits(&Launch { kernel, grid, block, .. }: &Launch) -> Result {
    let within =
        |sizes: [u32; 3], limits: [u32; 3]| sizes.iter().zip(limits).all(|(size, max)| (1..=max).contains(size));
    if !within(grid, MAX_GRID) {
        violation(format!("a grid of {grid:?} blocks is beyond CUDA's limits"))
    } else if !within(block, MAX_BLOCK) || block.iter().product::<u32>() > MAX_THREADS {
        violation(format!("a block of {block:?} threads is beyond CUDA's limits"))
    } else if kernel.shared_bytes > MAX_SHARED_BYTES {
        violation(format!("{} bytes of shared memory are beyond CUDA's limit", kernel.shared_bytes))
    } else {
        Ok(())
    }
}

impl Device for Sim {
    fn alloc(&mut self, bytes: usize) -> Result<u64> {
        self.memory().alloc(bytes)
    }

    unsafe fn share(&mut self, start: *mut u8, bytes: usize) -> Result<u64> {
        Ok(self.memory().add(unsafe { memory::Buffer::over(start, bytes) }))
    }

    fn free(&mut self, address: u64) -> Result {
        self.memory().free(address)
    }

    fn memset(&mut self, address: u64, byte: u8, bytes: usize) -> Result {
        self.memory().bytes(address, bytes).map(|target| target.fill(byte))
    }

    unsafe fn upload(&mut self, chunks: &[Chunk]) -> Result {
        chunks.iter().try_for_each(|chunk| {
            let target = self.memory().bytes(chunk.device(), chunk.bytes())?;
            target.fill(POISON);
            unsafe { chunk.gather(target.as_mut_ptr()) };
            Ok(())
        })
    }

    unsafe fn download(&mut self, chunks: &[Chunk]) -> Result {
        chunks.iter().try_for_each(|chunk| {
            let source = self.memory().bytes(chunk.device(), chunk.bytes())?;
            unsafe { chunk.scatter(source.as_mut_ptr()) };
            Ok(())
        })
    }

    fn copy(&mut self, rows: &Rows) -> Result {
        (0..rows.count).map(|row| rows.starts_of(row)).try_for_each(|[from, to]| {
            let row = self.memory().bytes(from, rows.bytes)?.to_vec();
            self.memory().bytes(to, rows.bytes).map(|target| target.copy_from_slice(&row))
        })
    }

    unsafe fn launch(&mut self, launch: &Launch) -> Result {
        let Some(entry) = launch.kernel.simulated else {
            return violation("this program was not built with --hedra-gpu-arch=sim".into());
        };
        let run = |()| unsafe { threads::run(&mut self.machine, &mut self.stacks, launch, entry) };
        match check_limits(launch).and_then(run) {
            Err(Failure::Violation(what)) => violation(format!("kernel {}: {what}", launch.kernel.name())),
            outcome => outcome,
        }
    }

    fn synchronize(&mut self) -> Result {
        Ok(())
    }
}
