//! One parallel region at a time: how workers join it, and how its tasks are distributed.
//!
//! Each thread owns a contiguous range of the tasks, so it accesses the same data in consecutive regions. It takes them
//! from the front, and then steals from the back of other ranges. A worker is therefore optional: the caller waits only
//! for those that have joined.

use crate::cpu::{FloatModes, read_ticks};
use crate::linux::{wait_on_futex, wake_futex, yield_cpu};
use core::cell::UnsafeCell;
use core::hint::spin_loop;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

pub const MAX_THREADS: usize = 512;
/// How long a thread spins before it sleeps: about 100 µs, a few times the latency of a wake.
const SPIN_TICKS: u64 = 300_000;
/// After this much of its spin a worker yields, in case it shares its CPU.
const YIELD_TICKS: u64 = 30_000;
/// Workers exit after this long without a region, so that they do not keep the process alive.
const IDLE_TIMEOUT_NS: u64 = 250_000_000;

/// The flags in `GATE`, above the number of workers that have joined.
const OPEN: u32 = 1 << 31;
const CALLER_SLEEPS: u32 = 1 << 30;
const ALL_BITS: u32 = u32::MAX;

/// The outlined body of a region, which takes two pointers to the thread's index and the captured values.
pub type Body = unsafe extern "C" fn(*const u32, *const u32, *mut u8);

#[derive(Clone, Copy)]
struct Job {
    body: Body,
    captures: *mut u8,
    modes: FloatModes,
}

#[repr(align(128))]
struct CacheAligned<T>(T);

struct Region {
    /// Written only while the gate is closed and empty, and read only by threads that have joined.
    job: UnsafeCell<Option<Job>>,
    thread_count: AtomicUsize,
    task_count: AtomicU64,
    /// The futex of the workers, which each region increments.
    epoch: AtomicU32,
    /// Has bit `log2(index)` set if a worker with such an index may be asleep.
    sleepers: AtomicU32,
}

unsafe impl Sync for Region {}

struct TaskRange {
    /// The tasks taken from the front in the low half, and from the back in the high half.
    taken: AtomicU64,
    /// How many ranges the owner has found exhausted, starting with its own.
    exhausted_count: AtomicUsize,
}

static REGION: CacheAligned<Region> = CacheAligned(Region {
    job: UnsafeCell::new(None),
    thread_count: AtomicUsize::new(0),
    task_count: AtomicU64::new(0),
    epoch: AtomicU32::new(0),
    sleepers: AtomicU32::new(0),
});
static GATE: CacheAligned<AtomicU32> = CacheAligned(AtomicU32::new(0));
static RANGES: [CacheAligned<TaskRange>; MAX_THREADS] =
    [const { CacheAligned(TaskRange { taken: AtomicU64::new(0), exhausted_count: AtomicUsize::new(0) }) }; MAX_THREADS];

fn get_sleeper_bit(thread_index: usize) -> u32 {
    1 << (thread_index | 1).ilog2()
}

pub fn set_thread_count(thread_count: usize) {
    REGION.0.thread_count.store(thread_count, Relaxed);
}

/// Every thread of a region passes the same `task_count`, which must be less than 2^31.
pub fn set_task_count(task_count: u64) {
    if REGION.0.task_count.load(Relaxed) != task_count {
        REGION.0.task_count.store(task_count, Relaxed);
    }
}

/// Returns the next task for `thread_index`, or `None` once all are taken.
pub fn take_task(thread_index: usize) -> Option<u64> {
    let (thread_count, task_count) = (REGION.0.thread_count.load(Relaxed), REGION.0.task_count.load(Relaxed));
    let exhausted_count = &RANGES.get(thread_index)?.0.exhausted_count;
    for distance in exhausted_count.load(Relaxed)..thread_count {
        let owner = (thread_index + distance).checked_rem(thread_count)?;
        let compute_start = |owner: usize| (task_count * owner as u64).checked_div(thread_count as u64);
        let (start, end, taken) = (compute_start(owner)?, compute_start(owner + 1)?, &RANGES.get(owner)?.0.taken);
        let select_task = |taken: u64| {
            let (front, back) = (start + (taken & u64::from(u32::MAX)), taken >> 32);
            (front + back < end).then(|| if distance == 0 { front } else { end - back - 1 })
        };
        let increment = if distance == 0 { 1 } else { 1 << 32 };
        if let Some(task) =
            select_task(taken.load(Relaxed)).and_then(|_| select_task(taken.fetch_add(increment, Relaxed)))
        {
            return Some(task);
        }
        exhausted_count.store(distance + 1, Relaxed);
    }
    None
}

/// Runs `body` on the caller, which must hold the pool, and on the workers that join before the caller has finished.
pub unsafe fn run(body: Body, captures: *mut u8) {
    let (region, gate) = (&REGION.0, &GATE.0);
    let thread_count = region.thread_count.load(Relaxed);
    for range in RANGES.iter().take(thread_count) {
        range.0.taken.store(0, Relaxed);
        range.0.exhausted_count.store(0, Relaxed);
    }
    unsafe { *region.job.get() = Some(Job { body, captures, modes: FloatModes::read() }) };
    gate.store(OPEN, Release);
    notify_workers(thread_count);
    unsafe { body(&0, &0, captures) };

    gate.fetch_and(!OPEN, Relaxed);
    let start = read_ticks();
    while gate.load(Acquire) & !CALLER_SLEEPS != 0 {
        if read_ticks().wrapping_sub(start) < SPIN_TICKS {
            spin_loop();
        } else if let joined @ 1.. = gate.fetch_or(CALLER_SLEEPS, Relaxed) & !CALLER_SLEEPS {
            wait_on_futex(gate, joined | CALLER_SLEEPS, ALL_BITS, IDLE_TIMEOUT_NS);
        }
    }
}

/// Ends `wait_for_notification` in the workers whose index is less than `thread_count`.
pub fn notify_workers(thread_count: usize) {
    let region = &REGION.0;
    region.epoch.fetch_add(1, SeqCst);
    let bitset = region.sleepers.load(SeqCst) & (2 * get_sleeper_bit(thread_count - 1) - 1);
    if bitset != 0 {
        region.sleepers.fetch_and(!bitset, SeqCst);
        wake_futex(&region.epoch, bitset);
    }
}

pub fn get_epoch() -> u32 {
    REGION.0.epoch.load(SeqCst)
}

/// Waits until the epoch differs from `epoch`. Returns false if it is still the same after the idle timeout.
pub fn wait_for_notification(thread_index: usize, epoch: u32) -> bool {
    let (region, start) = (&REGION.0, read_ticks());
    let spin_ticks = if thread_index < region.thread_count.load(Relaxed) { SPIN_TICKS } else { 0 };
    while get_epoch() == epoch {
        match read_ticks().wrapping_sub(start) {
            elapsed if elapsed >= spin_ticks => {
                let bit = get_sleeper_bit(thread_index);
                region.sleepers.fetch_or(bit, SeqCst);
                if !wait_on_futex(&region.epoch, epoch, bit, IDLE_TIMEOUT_NS) {
                    return get_epoch() != epoch;
                }
            }
            YIELD_TICKS.. => yield_cpu(),
            _ => spin_loop(),
        }
    }
    true
}

/// Runs the current region's body on a worker, if the region is still open and includes `thread_index`.
pub fn join(thread_index: usize) {
    let (region, gate) = (&REGION.0, &GATE.0);
    if gate.try_update(Acquire, Relaxed, |state| (state & OPEN != 0).then_some(state + 1)).is_err() {
        return;
    }
    if let Some(job) = unsafe { *region.job.get() }
        && thread_index < region.thread_count.load(Relaxed)
    {
        let index = thread_index as u32;
        unsafe {
            job.modes.apply();
            (job.body)(&index, &index, job.captures);
        }
    }
    if gate.fetch_sub(1, Release) == CALLER_SLEEPS | 1 {
        wake_futex(gate, ALL_BITS);
    }
}

/// Discards a region that another thread of the parent process was running at `fork`.
pub fn reset_after_fork() {
    GATE.0.store(0, Relaxed);
}
