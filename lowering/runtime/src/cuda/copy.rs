//! Transfers chunks through pinned buffers, on several threads: one core's memcpy is slower than the bus.

use super::driver::{cuMemHostAlloc, read_output};
use super::{context::Context, lock};
use crate::device::Result;
use crate::stats::{self, Count};
use crate::transfer::{CHUNK_BYTES, Chunk};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MAX_THREAD_COUNT: usize = 8;
/// Spawning a thread takes a fraction of one chunk's time.
const MIN_BYTES_PER_THREAD: usize = 2 * CHUNK_BYTES;

/// The addresses of the pinned buffers that are not in use.
#[derive(Default)]
pub struct PinnedBuffers(Mutex<Vec<usize>>);

impl PinnedBuffers {
    /// Returns up to `count` buffers, and at least one.
    fn acquire(&self, count: usize) -> Result<Vec<usize>> {
        let mut idle = lock(&self.0);
        if idle.is_empty() {
            let buffer_count = crate::choice::get_cpu_thread_count().min(MAX_THREAD_COUNT);
            // SAFETY: the driver checks the size.
            let allocate = || read_output(|start| unsafe { cuMemHostAlloc(start, buffer_count * CHUNK_BYTES, 0) });
            let start = stats::timed(Count::StartTime, allocate)?;
            idle.extend((0..buffer_count).map(|index| start.expose_provenance() + index * CHUNK_BYTES));
        }
        let remaining_count = idle.len().saturating_sub(count.max(1));
        Ok(idle.split_off(remaining_count))
    }
}

/// Calls `copy` with each chunk and a pinned buffer, until one call fails.
pub fn transfer_chunks(context: &Context, chunks: &[Chunk], copy: impl Fn(&Chunk, *mut u8) -> Result + Sync) -> Result {
    let total_bytes: usize = chunks.iter().map(Chunk::bytes).sum();
    let buffers = context.pinned_buffers.acquire(total_bytes / MIN_BYTES_PER_THREAD)?;
    let next_index = AtomicUsize::new(0);
    let copy_remaining = |buffer: usize| {
        std::iter::from_fn(|| chunks.get(next_index.fetch_add(1, Relaxed)))
            .try_for_each(|chunk| copy(chunk, std::ptr::with_exposed_provenance_mut(buffer)))
            .inspect_err(|_| next_index.store(chunks.len(), Relaxed))
    };
    let result = stats::timed(Count::TransferTime, || {
        std::thread::scope(|scope| {
            // If a worker cannot start, the others copy its chunks.
            let spawn_worker = |&buffer: &usize| {
                let worker = move || context.make_current().map_or(Ok(()), |_guard| copy_remaining(buffer));
                std::thread::Builder::new().spawn_scoped(scope, worker).ok()
            };
            let workers: Vec<_> = buffers[1..].iter().filter_map(spawn_worker).collect();
            let result = copy_remaining(buffers[0]);
            workers.into_iter().fold(result, |result, worker| result.and(worker.join().unwrap_or(Ok(()))))
        })
    });
    lock(&context.pinned_buffers.0).extend(buffers);
    result
}
