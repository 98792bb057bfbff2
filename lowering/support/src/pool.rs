//! The worker threads of one executable or shared library. One nest at a time holds them, and any other runs serially.

use crate::cpu::{get_thread_pointer, read_ticks};
use crate::limits::Limits;
use crate::linux::{CpuMask, get_process_id};
use crate::region::{self, MAX_THREADS};
use crate::{openmp, thread};
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

/// Nests must have requested this much work for each thread that is created: about ten times what that costs.
const WORK_PER_SPAWN: u64 = 8_000_000;
/// The work of a nest in which data may skip most of the estimate. `UNKNOWN_WORK` in `hedra-openmp`.
const UNKNOWN_WORK: u64 = 0;
/// Unknown work pays for threads this long after its first request: about 8 ms, 20 times what the first thread costs.
const SPAWN_DELAY_TICKS: u64 = 24_000_000;
/// A flag in `LOCK`, above any process ID.
const HELD_BY_NEST: u32 = 1 << 31;

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> i32;
    fn __errno_location() -> *mut i32;
}

struct State {
    /// The process in which the workers exist.
    process_id: u32,
    worker_count: usize,
    has_exit_handler: bool,
    /// The affinity of all workers.
    mask: CpuMask,
}

struct LockedState(UnsafeCell<State>);

unsafe impl Sync for LockedState {}

static STATE: LockedState = LockedState(UnsafeCell::new(State {
    process_id: 0,
    worker_count: 0,
    has_exit_handler: false,
    mask: CpuMask::EMPTY,
}));
/// The ID of the process in which a thread holds `STATE`, or 0. A child of `fork` ignores its parent's lock.
static LOCK: AtomicU32 = AtomicU32::new(0);
/// The handle of the worker with thread index `i` is at `i - 1`.
static WORKERS: [AtomicUsize; MAX_THREADS - 1] = [const { AtomicUsize::new(0) }; _];
/// Set, under the lock, from when the workers are told to exit until all have been joined.
static IS_STOPPING: AtomicBool = AtomicBool::new(false);
static HAS_WORKERS: AtomicBool = AtomicBool::new(false);
/// The requested work that has not yet paid for a thread. A race only loses some of it.
static SPAWN_CREDIT: AtomicU64 = AtomicU64::new(0);
/// The tick count from which unknown work creates threads, or 0 before its first request.
static SPAWN_DEADLINE: AtomicU64 = AtomicU64::new(0);
/// Whether the nest that holds the pool creates its workers only at `SPAWN_DEADLINE`.
static IS_SPAWN_DEFERRED: AtomicBool = AtomicBool::new(false);
/// `Limits`, once they have been read.
static MAX_TEAM_SIZE: AtomicUsize = AtomicUsize::new(0);
static IS_SIZE_EXPLICIT: AtomicBool = AtomicBool::new(false);

/// `flags` is `HELD_BY_NEST` or 0.
fn try_lock(flags: u32) -> Option<&'static mut State> {
    let process_id = get_process_id();
    LOCK.try_update(Acquire, Relaxed, |holder| (holder & !HELD_BY_NEST != process_id).then_some(process_id | flags))
        .ok()?;
    let state = unsafe { &mut *STATE.0.get() };
    if state.process_id != process_id {
        (state.process_id, state.worker_count) = (process_id, 0);
        WORKERS.iter().for_each(|worker| worker.store(0, Relaxed));
        region::reset_after_fork();
    }
    Some(state)
}

fn unlock() {
    LOCK.store(0, Release);
}

fn get_limits() -> Limits {
    if let max_threads @ 1.. = MAX_TEAM_SIZE.load(Acquire) {
        return Limits { max_threads, is_explicit: IS_SIZE_EXPLICIT.load(Relaxed) };
    }
    let limits = Limits::read();
    IS_SIZE_EXPLICIT.store(limits.is_explicit, Relaxed);
    MAX_TEAM_SIZE.store(limits.max_threads, Release);
    limits
}

impl State {
    fn stop_workers(&mut self) {
        IS_STOPPING.store(true, SeqCst);
        HAS_WORKERS.store(false, Relaxed);
        region::notify_workers(MAX_THREADS);
    }

    /// Releases stopped workers, last first, for as long as `join` succeeds. Returns whether none is left.
    fn release_workers(&mut self, join: impl Fn(usize) -> bool) -> bool {
        for worker in WORKERS.iter().take(self.worker_count).rev() {
            if !join(worker.load(Relaxed)) {
                return false;
            }
            worker.store(0, Relaxed);
            self.worker_count -= 1;
        }
        IS_STOPPING.store(false, SeqCst);
        true
    }

    /// Gives the workers the caller's affinity, creates those that `SPAWN_CREDIT` pays for, and returns the team's size.
    fn prepare_team(&mut self, limits: Limits, may_oversubscribe: bool) -> usize {
        let mask = CpuMask::read(0);
        let cpu_count = if may_oversubscribe && limits.is_explicit { MAX_THREADS } else { mask.count_cpus() };
        let size = limits.max_threads.min(cpu_count);
        if size <= 1
            || (IS_STOPPING.load(Relaxed) && !self.release_workers(|worker| unsafe { thread::try_join(worker) }))
        {
            return 1;
        }
        if mask != self.mask {
            let workers = WORKERS.iter().take(self.worker_count);
            workers.for_each(|worker| unsafe { thread::set_affinity(worker.load(Relaxed), &mask) });
            self.mask = mask;
        }
        let mut credit = SPAWN_CREDIT.load(Relaxed);
        while self.worker_count + 1 < size && credit >= WORK_PER_SPAWN {
            credit = if self.spawn_worker().is_some() { credit - WORK_PER_SPAWN } else { 0 };
        }
        let is_complete = self.worker_count + 1 >= size;
        SPAWN_CREDIT.store(if is_complete { 0 } else { credit }, Relaxed);
        size.min(self.worker_count + 1)
    }

    fn spawn_worker(&mut self) -> Option<()> {
        // The handler also runs when the shared library that registered it is unloaded.
        self.has_exit_handler = self.has_exit_handler || unsafe { atexit(shut_down) } == 0;
        let worker = WORKERS.get(self.worker_count).filter(|_| self.has_exit_handler)?;
        worker.store(unsafe { thread::spawn(run_worker, self.worker_count + 1, &self.mask) }?, Relaxed);
        self.worker_count += 1;
        HAS_WORKERS.store(true, Relaxed);
        Some(())
    }
}

extern "C" fn run_worker(argument: *mut u8) -> *mut u8 {
    let thread_index = argument as usize;
    loop {
        let epoch = region::get_epoch();
        if IS_STOPPING.load(SeqCst) {
            return argument;
        }
        region::join(thread_index);
        if !region::wait_for_notification(thread_index, epoch)
            && let Some(state) = try_lock(0)
        {
            state.stop_workers();
            unlock();
        }
    }
}

extern "C" fn shut_down() {
    let state = loop {
        match try_lock(0) {
            Some(state) => break state,
            // The process exits while a nest runs, so no code is unmapped.
            None if LOCK.load(Relaxed) & HELD_BY_NEST != 0 => return,
            None => crate::linux::yield_cpu(),
        }
    };
    state.stop_workers();
    state.release_workers(|worker| {
        unsafe { thread::join(worker) };
        true
    });
    state.has_exit_handler = false;
    unlock();
}

fn has_spawn_deadline_passed() -> bool {
    if SPAWN_DEADLINE.load(Relaxed) == 0 {
        SPAWN_DEADLINE.store(read_ticks() + SPAWN_DELAY_TICKS, Relaxed);
    }
    read_ticks() >= SPAWN_DEADLINE.load(Relaxed)
}

/// Creates the workers of the running region if they were deferred and are now due. The caller must hold the pool.
pub unsafe fn spawn_deferred_workers() {
    if IS_SPAWN_DEFERRED.load(Relaxed) && has_spawn_deadline_passed() {
        IS_SPAWN_DEFERRED.store(false, Relaxed);
        SPAWN_CREDIT.store(u64::MAX, Relaxed);
        unsafe {
            let errno = *__errno_location();
            (*STATE.0.get()).prepare_team(get_limits(), false);
            *__errno_location() = errno;
        }
    }
}

/// Returns the size of a team for a nest of about `work` instructions. If that is more than 1, the caller holds the
/// pool and must call `hedra_release_team`. With `is_forced`, threads are created whatever the work, and
/// `OMP_NUM_THREADS` may exceed the CPUs. May change errno.
#[unsafe(no_mangle)]
extern "C" fn hedra_acquire_team(work: u64, is_forced: u32) -> u32 {
    if MAX_TEAM_SIZE.load(Relaxed) == 1 || openmp::is_in_foreign_region() {
        return 1;
    }
    let is_paid = is_forced != 0 || (work == UNKNOWN_WORK && has_spawn_deadline_passed());
    let credit = if is_paid { u64::MAX } else { SPAWN_CREDIT.load(Relaxed).saturating_add(work) };
    SPAWN_CREDIT.store(credit, Relaxed);
    let is_unpaid = credit < WORK_PER_SPAWN && !HAS_WORKERS.load(Relaxed);
    if is_unpaid && work != UNKNOWN_WORK {
        return 1;
    }
    let Some(state) = try_lock(HELD_BY_NEST) else { return 1 };
    IS_SPAWN_DEFERRED.store(is_unpaid, Relaxed);
    // Workers are optional, so a deferred team may be larger than the limits, which are slow to read.
    let size = match is_unpaid {
        true => CpuMask::read(0).count_cpus().clamp(1, MAX_THREADS),
        false => state.prepare_team(get_limits(), is_forced != 0),
    };
    if size == 1 {
        unlock();
    }
    size as u32
}

#[unsafe(no_mangle)]
extern "C" fn hedra_release_team(size: u32) {
    if size > 1 {
        unlock();
    }
}

/// Returns the calling thread's index in the team, which is 0 unless it is a worker. Thread-local storage would call
/// `malloc` in a shared library.
#[unsafe(no_mangle)]
pub extern "C" fn hedra_get_thread_index() -> u32 {
    let (thread, handles) = (get_thread_pointer(), WORKERS.iter().map(|worker| worker.load(Relaxed)));
    handles.take_while(|&handle| handle != 0).position(|handle| handle == thread).map_or(0, |index| index as u32 + 1)
}
