//! Kernels written as the nvvm lowering would write them, right and wrong.

use super::race::Access::{self, Atomic, Read, Write};
use super::threads::hedra_sim_shuffle;
use super::threads::{hedra_sim_barrier as barrier, hedra_sim_global, hedra_sim_register, hedra_sim_shared};
use super::warp::{Cost, Site, Warp};
use super::*;
use crate::device::Kernel;
use std::ffi::c_void;

const CELLS: usize = 8;

/// A thread's view of a buffer of [`CELLS`] words, and of as many in shared memory.
#[derive(Clone, Copy)]
struct Thread {
    buffer: u64,
    id: u64,
    block: u64,
}

impl Thread {
    fn global(self, index: u64, access: Access) -> &'static mut u32 {
        unsafe { &mut *hedra_sim_global(self.buffer + 4 * index, 4, access, 0).cast() }
    }

    fn shared(self, index: u64, access: Access) -> &'static mut u32 {
        unsafe { &mut *hedra_sim_shared(4 * index, 4, access, 1).cast() }
    }
}

unsafe extern "C" fn entry(arguments: *mut *mut c_void) {
    let (buffer, body) = unsafe { *arguments.cast::<(u64, fn(Thread))>() };
    body(Thread { buffer, id: hedra_sim_register(0).into(), block: hedra_sim_register(6).into() });
}

fn kernel(barriers: u64) -> Kernel {
    Kernel {
        name: c"test".as_ptr(),
        ptx: c"".as_ptr(),
        simulated: Some(entry),
        shared_bytes: 4 * CELLS as u64,
        barriers,
        resident: 0,
    }
}

/// Launches each body in turn, and returns the buffer.
fn launch(kernel: &Kernel, grid: [u32; 3], block: [u32; 3], bodies: &[fn(Thread)]) -> Result<[u32; CELLS]> {
    let (mut sim, mut cells) = (Sim::new(false), [0; CELLS]);
    let buffer = sim.alloc(4 * CELLS)?;
    for &body in bodies {
        let mut arguments = (buffer, body);
        unsafe { sim.launch(&Launch { kernel, grid, block, arguments: (&raw mut arguments).cast() }) }?;
    }
    let bytes = sim.memory().bytes(buffer, 4 * CELLS)?;
    cells.iter_mut().zip(bytes.as_chunks().0).for_each(|(cell, &bytes)| *cell = u32::from_ne_bytes(bytes));
    Ok(cells)
}

/// Two blocks of four threads.
fn run(barriers: u64, body: fn(Thread)) -> Result<[u32; CELLS]> {
    launch(&kernel(barriers), [2, 1, 1], [4, 1, 1], &[body])
}

#[track_caller]
fn refused<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    assert!(matches!(&outcome, Err(Failure::Violation(what)) if what.contains(words)), "{outcome:?}");
}

#[test]
fn threads_exchange_values_across_a_barrier() {
    let reverse = |t: Thread| {
        *t.shared(t.id, Write) = (10 * t.block + t.id) as u32;
        barrier(0);
        *t.global(4 * t.block + t.id, Write) = *t.shared(3 - t.id, Read);
    };
    assert_eq!(run(1, reverse), Ok([3, 2, 1, 0, 13, 12, 11, 10]));
}

#[test]
fn a_missing_barrier_is_a_race_in_either_direction() {
    refused(run(0, |t| *t.shared(t.id, Write) = *t.shared(t.id + 1, Read)), "read by another thread");
    refused(run(0, |t| *t.shared(t.id + 1, Write) = *t.shared(t.id, Read)), "written by another thread");
}

#[test]
fn a_barrier_does_not_order_blocks_but_a_launch_does() {
    let write: fn(Thread) = |t| *t.global(4 * t.block + t.id, Write) = t.block as u32;
    let read_other_block: fn(Thread) = |t| assert_eq!(*t.global(4 - 4 * t.block, Read), 1 - t.block as u32);
    assert!(launch(&kernel(0), [2, 1, 1], [4, 1, 1], &[write, read_other_block]).is_ok());
    let last_reader_writes = |t: Thread| {
        t.global(0, Read);
        barrier(0);
        if (t.block, t.id) == (1, 3) {
            t.global(0, Write);
        }
    };
    refused(
        run(1, last_reader_writes),
        "block [1, 0, 0], thread [3, 0, 0]: race at offset 0, which was read by another block",
    );
}

#[test]
fn a_narrow_access_races_with_a_wide_one() {
    let overlap = |t: Thread| match t.id {
        0 => _ = t.global(t.block, Write),
        _ => _ = hedra_sim_global(t.buffer + 3, 1, Read, 0),
    };
    refused(run(0, overlap), "race at offset 3");
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    assert_eq!(run(0, |t| *t.global(0, Atomic) = 1).map(|cells| cells[0]), Ok(1));
    refused(run(0, |t| _ = t.global(0, if t.id == 3 { Read } else { Atomic })), "updated by another thread");
}

#[test]
fn all_threads_must_reach_the_same_barrier() {
    refused(run(2, |t| barrier(t.id as u32 % 2)), "same barrier");
    refused(run(1, |t| (0..t.id).for_each(|_| barrier(0))), "same barrier");
}

/// Exchanges with the next or the previous of four lanes.
fn swap(site: u32, value: u32) -> u32 {
    hedra_sim_shuffle(site, 0b1111, value, 1, 31)
}

#[test]
fn lanes_exchange_values_in_a_shuffle() {
    let twice = |t: Thread| {
        let cell = 4 * t.block + t.id;
        *t.global(cell, Write) = swap(0, cell as u32);
        let far = hedra_sim_shuffle(1, 0b1111, *t.global(cell, Read), 2, 31);
        *t.global(cell, Write) += 10 * far;
    };
    assert_eq!(run(2, twice), Ok([31, 20, 13, 2, 75, 64, 57, 46]));
}

#[test]
fn all_named_lanes_must_reach_the_same_shuffle() {
    refused(run(1, |t| _ = (t.id != 2).then(|| swap(0, 0))), "lane 2 does not reach a shuffle");
    refused(run(2, |t| _ = swap(t.id as u32 % 2, 0)), "lane 1 does not reach a shuffle");
    refused(run(1, |_| _ = hedra_sim_shuffle(0, !0, 0, 1, 31)), "lane 4 does not reach a shuffle");
    refused(run(1, |_| _ = hedra_sim_shuffle(0, 0b1111, 0, 4, 31)), "a lane that it does not name");
}

#[test]
fn a_shuffle_orders_no_access() {
    let first_reader_writes = |t: Thread| {
        swap(0, *t.shared(0, Read));
        if t.id == 0 {
            t.shared(0, Write);
        }
    };
    refused(run(1, first_reader_writes), "read by another thread");
}

#[test]
fn memory_starts_poisoned_and_shared_memory_does_for_each_block() {
    let leak = |t: Thread| *t.global(4 * t.block + t.id, Write) = std::mem::take(t.shared(t.id, Write));
    assert_eq!(run(0, leak), Ok([u32::MAX; CELLS]));
    assert_eq!(run(0, |_| {}), Ok([u32::MAX; CELLS]));
}

#[test]
fn bad_addresses_are_refused() {
    refused(run(0, |t| _ = t.global(8, Read)), "outside a buffer of 32");
    refused(run(0, |t| _ = t.shared(8, Read)), "outside a buffer of 32");
    refused(run(0, |t| _ = hedra_sim_global(t.buffer - 4, 4, Read, 0)), "not in device memory");
    refused(run(0, |t| _ = hedra_sim_global(t.buffer + 4, 8, Read, 0)), "misaligned");
    refused(run(0, |t| _ = hedra_sim_global(&raw const t.id as u64, 8, Read, 0)), "not in device memory");
    let mut sim = Sim::new(false);
    let buffer = sim.alloc(4).unwrap();
    refused(sim.memset(buffer, 0, 5), "outside");
    refused(sim.free(buffer + 1), "not the start");
    refused(sim.free(buffer).and_then(|()| sim.free(buffer)), "freed memory");
}

#[test]
fn launch_limits_are_those_of_cuda() {
    let try_sizes = |kernel, grid, block| launch(&kernel, grid, block, &[|_| {}]);
    assert!(try_sizes(kernel(1), [1; 3], [32, 32, 1]).is_ok());
    refused(try_sizes(kernel(0), [1; 3], [32, 32, 2]), "a block of");
    refused(try_sizes(kernel(0), [1; 3], [1, 1, 65]), "a block of");
    refused(try_sizes(kernel(0), [1, 65536, 1], [1; 3]), "a grid of");
    refused(try_sizes(Kernel { shared_bytes: 49 << 10, ..kernel(0) }, [1; 3], [1; 3]), "shared memory");
    refused(try_sizes(Kernel { simulated: None, ..kernel(0) }, [1; 3], [1; 3]), "--hedra-gpu-arch=sim");
}

#[test]
fn strides_cost_sectors_and_bank_conflicts() {
    let cost = |shared, size, stride: u64| {
        let mut warp = Warp::default();
        for lane in 0..32 {
            warp.record(Site { number: 0, shared, size }, lane * stride);
            warp.next_thread();
        }
        warp.take_cost()
    };
    assert_eq!(cost(false, 8, 8), Cost { sectors: 8, bytes_used: 256, bank_conflicts: 0 });
    assert_eq!(cost(false, 8, 800), Cost { sectors: 32, bytes_used: 256, bank_conflicts: 0 });
    let conflicts =
        [(4, 0), (4, 4), (8, 8), (4, 128), (4, 132)].map(|(size, step)| cost(true, size, step).bank_conflicts);
    assert_eq!(conflicts, [0, 0, 0, 31, 0]);
}

#[test]
fn neighbouring_accesses_count_as_one_where_all_are_aligned() {
    let sectors = |first: u64| {
        let mut warp = Warp::default();
        for thread in 0..32 {
            (0..2).for_each(|at| {
                warp.record(Site { number: at, shared: false, size: 8 }, first + 16 * thread + 8 * u64::from(at))
            });
            warp.next_thread();
        }
        warp.take_cost().sectors
    };
    assert_eq!([sectors(0), sectors(8)], [16, 33]);
}
