//! The GPU runtime that is linked into users' programs. These functions are all that generated host code calls.
//!
//! One run of a nest goes: [`hedra_gpu_open`]; allocations, copies and launches, whose first failure sticks and
//! turns the rest into no-ops; [`hedra_gpu_healthy`], the commit point, before which none of the program's memory is
//! written; [`hedra_gpu_end`]. Uploads wait for the next launch, and downloads for the commit point.
//! A run belongs to the thread that began it. One that shares the program's memory with the device
//! ([`hedra_gpu_share`]) commits at its first launch instead.
//!
//! After [`hedra_gpu_open_keeping`], the program's memory may be out of date. Until [`hedra_gpu_settle`], the thread
//! must announce each access with a `hedra_gpu_before_` call, the release of memory as a write, and let no other
//! thread at it.
//!
//! Knows no loops and no arrays, only bytes and kernels.

mod choice;
mod cuda;
mod device;
mod directory;
mod host;
mod kept;
mod mirror;
mod rows;
mod run;
mod sim;
mod stats;
mod transfer;
mod verify;

use choice::CostEstimate;
use device::{Device, Kernel, Launch};
use host::SavedErrno;
use kept::Kept;
use run::Run;
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

thread_local! {
    /// A raw pointer needs no destructor, so a nest may still run while its thread or process exits.
    static RUN: Cell<*mut Run> = const { Cell::new(null_mut()) };
    /// Set while `RUN` is borrowed, when a signal handler must leave it alone.
    static BUSY: Cell<bool> = const { Cell::new(false) };
}

/// Returns `None` if this thread has no run, or was interrupted in it.
fn try_with_run<T>(work: impl FnOnce(&mut Run) -> T) -> Option<T> {
    if BUSY.replace(true) {
        return None;
    }
    compiler_fence(SeqCst);
    // SAFETY: the pointer is this thread's own box, and `BUSY` keeps out any other borrow.
    let result = unsafe { RUN.get().as_mut() }.map(work);
    compiler_fence(SeqCst);
    BUSY.set(false);
    result
}

fn with_run<T>(work: impl FnOnce(&mut Run) -> T) -> T {
    try_with_run(work).unwrap_or_else(|| host::fatal("GPU call outside a run"))
}

fn with_kept<T>(work: impl FnOnce(&mut Kept, &mut dyn Device) -> T) -> Option<T> {
    let _errno = SavedErrno::now();
    try_with_run(|run| run.with_kept(work))?
}

fn open(estimate: CostEstimate, keeps: bool) -> i32 {
    if RUN.get().is_null() {
        // Small nests come this way often. Only `cuda` looks for the device whatever the work is.
        if estimate.on_one_core <= estimate.on_gpu && host::choice() != host::Choice::Cuda {
            return 0;
        }
        let Some(run) = Run::begin(host::choice(), estimate, keeps) else { return 0 };
        RUN.set(Box::into_raw(Box::new(run)));
    } else if !keeps || try_with_run(|run| run.resume(estimate)) != Some(true) {
        // A signal handler can enter a nest in the middle of another.
        return 0;
    }
    if with_run(|run| run.is_simulated()) { 2 } else { 1 }
}

fn close() {
    // SAFETY: it came from `Box::into_raw`, and the only pointer to it is gone.
    drop(unsafe { Box::from_raw(RUN.replace(null_mut())) });
}

/// Starts a run. Returns 1 on CUDA, 2 on the simulator, and 0, with no run begun, if the CPU should do the work.
/// The arguments are those of [`CostEstimate`].
#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_open(on_one_core: i64, on_gpu: i64, bytes: i64) -> i32 {
    open(CostEstimate { on_one_core, on_gpu, bytes }, false)
}

/// The same, and the results may stay on the device until [`hedra_gpu_settle`].
#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_open_keeping(on_one_core: i64, on_gpu: i64, bytes: i64) -> i32 {
    open(CostEstimate { on_one_core, on_gpu, bytes }, true)
}

/// For objects from earlier releases, whose `on_gpu` includes the transfers.
#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_begin(on_one_core: i64, on_gpu: i64) -> i32 {
    hedra_gpu_open(on_one_core, on_gpu, 0)
}

/// Waits for the device, makes the downloads, and returns whether everything so far has succeeded.
#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_healthy() -> i32 {
    with_run(Run::healthy).into()
}

/// Gives the caller back its errno, and unless results are kept, frees what the run holds and restores the CUDA context.
#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_end() {
    if try_with_run(Run::pause) == Some(false) {
        close();
    }
}

/// Gives the program all that is kept, and its CUDA context.
#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_settle() {
    if try_with_run(|run| run.is_paused()) == Some(true) {
        let _errno = SavedErrno::now();
        close();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_gpu_before_read(start: *mut u8, bytes: usize) {
    with_kept(|kept, device| unsafe { kept.before_read(device, start, bytes) });
}

/// Also for memory that is released, which is null if it could not be had.
#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_before_write(start: *mut u8, bytes: usize) {
    with_kept(|kept, _| kept.before_write(start, if start.is_null() { 0 } else { bytes }));
}

/// Returns the bytes that are left for the caller's own `memmove`: all or none.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_gpu_before_copy(to: *mut u8, from: *mut u8, bytes: usize) -> usize {
    with_kept(|kept, device| unsafe { kept.copy(device, to, from, bytes) }).map_or(bytes, |()| 0)
}

/// Host memory that lives as long as the run; null after a failure.
#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_staging(bytes: usize) -> *mut u8 {
    with_run(|run| run.staging(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_alloc(bytes: usize) -> u64 {
    with_run(|run| run.alloc(bytes))
}

/// The address at which kernels reach some of the program's own memory. The run fails if they cannot.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_gpu_share(start: *mut u8, bytes: usize) -> u64 {
    with_run(|run| unsafe { run.share(start, bytes) })
}

/// The address of a copy on the device of whichever of those bytes can be read. If it `comes_back`, those that kernels
/// change are stored at the commit point.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_gpu_mirror(start: *mut u8, bytes: usize, comes_back: i64) -> u64 {
    with_run(|run| unsafe { run.mirror(start, bytes, comes_back != 0) })
}

#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_free(address: u64) {
    with_run(|run| run.free(address))
}

#[unsafe(no_mangle)]
extern "C" fn hedra_gpu_memset(address: u64, byte: i32, bytes: usize) {
    with_run(|run| run.memset(address, byte as u8, bytes))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_gpu_upload(to: u64, from: *const u8, bytes: usize) {
    with_run(|run| unsafe { run.upload(to, from, bytes) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_gpu_download(to: *mut u8, from: u64, bytes: usize) {
    with_run(|run| unsafe { run.download(to, from, bytes, false) })
}

/// The same, but only the bytes that change are stored to. All must be readable.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_gpu_download_changes(to: *mut u8, from: u64, bytes: usize) {
    with_run(|run| unsafe { run.download(to, from, bytes, true) })
}

/// `sizes` holds the grid's x, y and z, then the block's. `arguments` holds a pointer to each argument.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_gpu_launch(kernel: &'static Kernel, sizes: &[[i64; 3]; 2], arguments: *mut *mut c_void) {
    let [grid, block] = sizes.map(|sizes| sizes.map(|size| u32::try_from(size.max(0)).unwrap_or(u32::MAX)));
    with_run(|run| unsafe { run.launch(&Launch { kernel, grid, block, arguments }) })
}
