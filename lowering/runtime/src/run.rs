//! One run of a nest on a device: the choice of device, the sticky error, and everything to undo at the end.
//!
//! A run that keeps its results on the device pauses at its end instead, and the loop's next nest resumes it.

use crate::choice::{CostEstimate, TransferBudget};
use crate::cuda::{self, Cuda};
use crate::device::{Device, Failure, Launch, Result};
use crate::host::{self, Choice, SavedErrno};
use crate::kept::Kept;
use crate::mirror::{Mirror, copy_readable};
use crate::sim::{POISON, Sim};
use crate::stats::{self, Count, KernelClock, Snapshot, Wanted};
use crate::transfer::{Chunk, Piece, Queue, store_changes};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

/// The runs, of all threads, that keep bytes on the device. While there are none, generated code makes no calls
/// about the host's own accesses.
#[unsafe(export_name = "hedra_gpu_keepers")]
static KEEPERS: AtomicU32 = AtomicU32::new(0);

struct Allocation {
    bytes: usize,
    /// Whether it still holds nothing.
    blank: bool,
}

/// What lasts from a nest's beginning to its end.
struct Nest {
    estimate: CostEstimate,
    began: (Instant, Snapshot),
    _errno: SavedErrno,
}

impl Nest {
    fn now(estimate: CostEstimate) -> Self {
        Self { _errno: SavedErrno::now(), estimate, began: (Instant::now(), Snapshot::now()) }
    }

    fn report(&self) {
        stats::add_time(Count::TotalTime, self.began.0);
        if stats::wanted() == Wanted::EachRun {
            self.began.1.print_growth("run");
        }
    }
}

pub struct Run {
    device: Box<dyn Device>,
    choice: Choice,
    failed: bool,
    shares: bool,
    /// What may have changed the program's memory, so that the CPU cannot start again.
    committed: Option<&'static str>,
    allocations: BTreeMap<u64, Allocation>,
    /// Only the capacity is used. The element type gives the alignment.
    staging: Vec<Vec<u128>>,
    uploads: Queue,
    /// To staging buffers, and to the program's memory.
    downloads: [Queue; 2],
    /// Those that come back.
    mirrors: Vec<Mirror>,
    first_launch: Option<KernelClock>,
    kept: Option<Kept>,
    /// How much of its traffic is in the [`TransferBudget`].
    booked: i64,
    /// None during a pause. Last, so that it is dropped after all that may change errno.
    nest: Option<Nest>,
}

fn warn_of_fallback(reason: &str) {
    host::say(format_args!("warning: {reason}; this nest runs on the CPU"));
}

impl Run {
    pub fn begin(choice: Choice, estimate: CostEstimate, keeps: bool) -> Option<Self> {
        let (nest, count) = (Nest::now(estimate), stats::wanted() != Wanted::Nothing);
        let should_offload = if keeps { CostEstimate::should_offload_resident } else { CostEstimate::should_offload };
        let suits = choice != Choice::Cpu && host::default_float_mode() && should_offload(estimate);
        let device: Box<dyn Device> = match choice {
            Choice::Auto | Choice::Cuda if cuda::is_forked_child() => {
                if choice == Choice::Cuda && suits {
                    warn_of_fallback("CUDA cannot be used after fork");
                }
                return None;
            }
            Choice::Auto if suits => Box::new(Cuda::open().ok()?),
            Choice::Sim if suits => Box::new(Sim::new(count)),
            Choice::Cuda => match Cuda::open() {
                Ok(cuda) => Box::new(suits.then_some(cuda)?),
                Err(Failure::Unavailable(why) | Failure::Violation(why)) => {
                    host::fatal(format_args!("HEDRA_DEVICE=cuda, but no GPU can be used: {why}"))
                }
            },
            _ => return None,
        };
        stats::add(Count::Runs, 1);
        KEEPERS.fetch_add(keeps.into(), Relaxed);
        let (allocations, staging, uploads, downloads) = Default::default();
        Some(Self {
            device,
            choice,
            failed: false,
            shares: false,
            committed: None,
            allocations,
            staging,
            uploads,
            downloads,
            mirrors: Vec::new(),
            first_launch: None,
            kept: keeps.then(Kept::default),
            booked: 0,
            nest: Some(nest),
        })
    }

    pub fn is_paused(&self) -> bool {
        self.nest.is_none()
    }

    /// Returns whether the next nest is to run on the device.
    pub fn resume(&mut self, estimate: CostEstimate) -> bool {
        let suits = self.is_paused()
            && host::default_float_mode()
            && TransferBudget::with(|budget| budget.should_continue_residency(estimate));
        if suits {
            self.nest = Some(Nest::now(estimate));
            stats::add(Count::Runs, 1);
        }
        suits
    }

    /// Ends a nest. Returns false if the run must end with it.
    pub fn pause(&mut self) -> bool {
        let (Some(kept), Some(nest), false) = (&mut self.kept, &self.nest, self.failed) else { return false };
        let (traffic, copies) = (kept.traffic() as i64, std::mem::take(&mut kept.copies) as i64);
        TransferBudget::with(|budget| budget.record_run(nest.estimate, traffic - self.booked, copies));
        self.booked = traffic;
        let buffers = std::mem::take(&mut self.allocations).into_iter().map(|(address, own)| (address, own.bytes));
        if !kept.adopt(&mut *self.device, buffers.collect()) {
            return false;
        }
        self.staging.clear();
        nest.report();
        self.nest = None;
        true
    }

    pub fn with_kept<T>(&mut self, work: impl FnOnce(&mut Kept, &mut dyn Device) -> T) -> Option<T> {
        self.kept.as_mut().map(|kept| work(kept, &mut *self.device))
    }

    /// Gives the program all that was kept, and goes on as a run that keeps nothing.
    fn stop_keeping(&mut self) {
        let Some(mut kept) = self.kept.take() else { return };
        // SAFETY: the callers of `download` and `upload` promised it.
        unsafe { kept.settle(&mut *self.device) };
        kept.uploads.iter().for_each(|piece| unsafe { self.upload(piece.device, piece.host, piece.bytes) });
        kept.downloads
            .iter()
            .for_each(|piece| unsafe { self.download(piece.host, piece.device, piece.bytes, piece.changes_only) });
        TransferBudget::with(TransferBudget::end_residency);
        KEEPERS.fetch_sub(1, Relaxed);
    }

    pub fn is_simulated(&self) -> bool {
        self.choice == Choice::Sim
    }

    fn attempt<T>(&mut self, step: impl FnOnce(&mut dyn Device) -> Result<T>) -> Option<T> {
        if self.failed {
            return None;
        }
        match step(&mut *self.device) {
            Ok(value) => return Some(value),
            Err(Failure::Violation(what)) => host::fatal(format_args!("sim: {what}")),
            Err(Failure::Unavailable(why)) if let Some(what) = self.committed => {
                host::fatal(format_args!("{why}, after {what}"))
            }
            Err(Failure::Unavailable(_)) if self.choice == Choice::Auto => {}
            Err(Failure::Unavailable(why)) => warn_of_fallback(&why),
        }
        self.failed = true;
        None
    }

    pub fn healthy(&mut self) -> bool {
        // Mirrors are queued before the first check, and wait until a module is loaded.
        if self.first_launch.is_some() || self.kept.is_some() || !self.downloads.iter().all(Queue::is_empty) {
            self.send_uploads();
        }
        self.attempt(|device| device.synchronize());
        // Before the first launch, nothing has changed.
        let mirrors = if self.first_launch.is_some() { std::mem::take(&mut self.mirrors) } else { Vec::new() };
        // SAFETY: they are staging buffers of that size.
        mirrors.iter().for_each(|mirror| unsafe { self.download(mirror.after, mirror.device, mirror.bytes, false) });
        self.first_launch.take().into_iter().for_each(KernelClock::stop);
        for (queue, to_program) in std::mem::take(&mut self.downloads).iter().zip([false, true]) {
            if !self.failed && !queue.is_empty() {
                let chunks = queue.chunks(|_| true);
                // SAFETY: the caller of `download` promised it.
                let outcome = unsafe { self.device.download(&chunks) };
                if to_program && outcome.is_err() && chunks.iter().any(Chunk::is_delivered) {
                    self.committed = Some("some results had been copied back");
                }
                self.attempt(|_| outcome.map(|()| stats::add(Count::BytesOut, chunks.iter().map(Chunk::bytes).sum())));
            }
        }
        for mirror in mirrors.iter().filter(|_| !self.failed) {
            // SAFETY: both buffers are filled, and the caller of `mirror` promised the rest.
            unsafe { store_changes(mirror.program, mirror.before, mirror.after, mirror.bytes) };
        }
        if let Some(kept) = self.kept.as_mut().filter(|_| !self.failed) {
            kept.commit();
        }
        !self.failed
    }

    fn send_uploads(&mut self) {
        if let Some(missing) = self.kept.as_ref().filter(|kept| !kept.uploads.is_empty()).map(Kept::missing_bytes) {
            let buffer = if missing > 0 { self.alloc_beside_kept(missing) } else { None };
            if let Some(mut kept) = self.kept.take() {
                kept.uploads.iter().for_each(|upload| self.fill(upload.allocation));
                // SAFETY: the caller of `upload` promised it.
                self.attempt(|device| unsafe { kept.send(device, buffer.unwrap_or(0)) });
                self.kept = Some(kept);
            }
        }
        let queue = std::mem::take(&mut self.uploads);
        if !queue.is_empty() {
            let chunks = queue.chunks(|allocation| self.allocations.get(&allocation).is_some_and(|own| own.blank));
            // SAFETY: the caller of `upload` promised it.
            if self.attempt(|device| unsafe { device.upload(&chunks) }).is_some() {
                stats::add(Count::BytesIn, chunks.iter().map(Chunk::bytes).sum());
            }
            self.allocations.values_mut().for_each(|own| own.blank = false);
        }
    }

    fn fill(&mut self, address: u64) {
        self.allocations.entry(address).and_modify(|own| own.blank = false);
    }

    fn is_staged(&self, host: *const u8) -> bool {
        self.staging.iter().any(|buffer| buffer.as_ptr().addr() == host.addr())
    }

    fn piece(&self, device: u64, host: *mut u8, bytes: usize) -> Piece {
        let allocation = self.allocations.range(..=device).next_back().map_or(0, |(&start, _)| start);
        Piece { device, host, bytes, allocation, changes_only: false }
    }

    pub fn staging(&mut self, bytes: usize) -> *mut u8 {
        let mut buffer = Vec::<u128>::new();
        let refused = |_| Failure::Unavailable(format!("no host memory for a buffer of {bytes} bytes"));
        if self.attempt(|_| buffer.try_reserve_exact(bytes.div_ceil(size_of::<u128>())).map_err(refused)).is_none() {
            return std::ptr::null_mut();
        }
        let start = buffer.as_mut_ptr().cast::<u8>();
        if self.is_simulated() {
            // SAFETY: the capacity was just reserved.
            unsafe { start.write_bytes(POISON, bytes) };
        }
        self.staging.push(buffer);
        start
    }

    pub fn alloc(&mut self, bytes: usize) -> u64 {
        // CUDA refuses an empty allocation.
        let bytes = bytes.max(1);
        let alone = |run: &mut Self| run.attempt(|device| device.alloc(bytes)).inspect(|&at| run.own(at, bytes));
        self.alloc_beside_kept(bytes).or_else(|| alone(self)).unwrap_or(0)
    }

    /// If there is no room, the run stops keeping.
    fn alloc_beside_kept(&mut self, bytes: usize) -> Option<u64> {
        let address = (self.kept.is_some() && !self.failed).then(|| self.device.alloc(bytes))?;
        address.inspect(|&address| self.own(address, bytes)).inspect_err(|_| self.stop_keeping()).ok()
    }

    fn own(&mut self, address: u64, bytes: usize) {
        self.allocations.insert(address, Allocation { bytes, blank: true });
    }

    pub unsafe fn share(&mut self, start: *mut u8, bytes: usize) -> u64 {
        self.shares = true;
        (bytes > 0).then(|| self.attempt(|device| unsafe { device.share(start, bytes) })).flatten().unwrap_or(0)
    }

    /// # Safety
    /// The bytes that kernels change must be writable, and the run must keep nothing.
    pub unsafe fn mirror(&mut self, program: *mut u8, bytes: usize, comes_back: bool) -> u64 {
        // A scan of indices may have found more bytes than the estimate knew of.
        self.failed |= self.nest.as_ref().is_some_and(|nest| !nest.estimate.is_profitable_with_transfer(bytes));
        let (device, before) = (self.alloc(bytes), self.staging(bytes));
        self.attempt(|_| unsafe { copy_readable(before, program, bytes) });
        unsafe { self.upload(device, before, bytes) };
        if comes_back {
            let after = self.staging(bytes);
            self.mirrors.push(Mirror { program, bytes, device, before, after });
        }
        device
    }

    pub fn free(&mut self, address: u64) {
        if !self.failed && self.kept.is_none() {
            self.allocations.remove(&address);
            // This comes after the commit point, so only a violation still matters.
            self.attempt(|device| match device.free(address) {
                Err(Failure::Unavailable(_)) => Ok(()),
                outcome => outcome,
            });
        }
    }

    pub fn memset(&mut self, address: u64, byte: u8, bytes: usize) {
        if bytes > 0 {
            self.fill(address);
            self.attempt(|device| device.memset(address, byte, bytes));
        }
    }

    /// # Safety
    /// The bytes must stay readable, and the same, until the next launch.
    pub unsafe fn upload(&mut self, to: u64, from: *const u8, bytes: usize) {
        let (piece, is_staged) = (self.piece(to, from.cast_mut(), bytes), self.is_staged(from));
        if let Some(kept) = self.kept.as_mut().filter(|_| !is_staged) {
            return kept.uploads.push(piece);
        }
        let queued = self.uploads.push(piece);
        self.attempt(|_| queued);
    }

    /// # Safety
    /// The bytes must stay writable until the commit point, or while the run keeps them.
    pub unsafe fn download(&mut self, to: *mut u8, from: u64, bytes: usize, changes_only: bool) {
        let (piece, is_staged) = (Piece { changes_only, ..self.piece(from, to, bytes) }, self.is_staged(to));
        if let Some(kept) = self.kept.as_mut().filter(|_| !is_staged) {
            return kept.downloads.push(piece);
        }
        let queued = self.downloads[usize::from(!is_staged)].push(piece);
        self.attempt(|_| queued);
    }

    /// Precedes the uploads, which are wasted if the kernel's module is not loaded.
    fn load_kernel(&mut self, launch: &Launch) {
        let savings_ns = self.nest.as_ref().map_or(0, |nest| nest.estimate.expected_savings_ns(self.kept.is_some()));
        self.failed |= self.attempt(|device| device.load_if_profitable(launch, savings_ns)) == Some(false);
    }

    /// An empty grid is no work, where CUDA would call it an error.
    pub unsafe fn launch(&mut self, launch: &Launch) {
        if launch.grid.contains(&0) {
            return;
        }
        if self.first_launch.is_none() {
            self.load_kernel(launch);
        }
        self.send_uploads();
        if self.first_launch.is_none() {
            self.allocations.values_mut().for_each(|own| own.blank = false);
            self.first_launch = Some(KernelClock::start());
        }
        let before = Snapshot::now();
        if self.attempt(|device| unsafe { device.launch(launch) }).is_some() {
            self.committed = self.shares.then_some("a kernel had started on managed memory");
            if stats::wanted() == Wanted::EachKernel {
                self.attempt(|device| device.synchronize());
                self.first_launch.replace(KernelClock::start()).into_iter().for_each(KernelClock::stop);
            }
            stats::add_launch(launch, &before);
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop_keeping();
        for &address in self.allocations.keys() {
            // The run's outcome is settled, so there is nothing to do about an error.
            let _ = self.device.free(address);
        }
        self.nest.iter().for_each(Nest::report);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAYS: CostEstimate = CostEstimate { on_one_core: i64::MAX, on_gpu: 0, bytes: 0 };

    #[test]
    fn the_first_failure_sticks_and_nothing_is_copied_back() {
        let mut run = Run::begin(Choice::Sim, PAYS, false).unwrap();
        let address = run.alloc(4);
        run.memset(address, 7, 4);
        assert!(run.healthy());
        assert_eq!(run.alloc(usize::MAX), 0);
        let mut result = [1u8; 4];
        unsafe { run.download(result.as_mut_ptr(), address, 4, false) };
        assert_eq!((run.healthy(), result, run.alloc(4)), (false, [1; 4], 0));
        assert!(run.staging(4).is_null());
    }

    #[test]
    fn a_staging_buffer_that_cannot_be_had_fails_the_run() {
        let mut run = Run::begin(Choice::Sim, PAYS, false).unwrap();
        assert!(run.staging(i64::MAX as usize).is_null() && !run.healthy());
    }

    #[test]
    fn errno_is_restored() {
        let errno = unsafe { libc::__errno_location() };
        unsafe { *errno = libc::ERANGE };
        let run = Run::begin(Choice::Sim, PAYS, false);
        unsafe { *errno = libc::ENOENT };
        drop(run);
        // Looking for a driver opens files.
        drop(Run::begin(Choice::Auto, PAYS, false));
        assert_eq!(unsafe { *errno }, libc::ERANGE);
    }

    #[test]
    fn work_that_does_not_pay_stays_on_the_cpu() {
        assert!(
            Run::begin(Choice::Sim, CostEstimate { on_gpu: i64::MAX, ..PAYS }, false).is_none()
                && Run::begin(Choice::Cpu, PAYS, false).is_none()
        );
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn a_changed_float_mode_selects_the_cpu() {
        let set = |mxcsr: u32| unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &mxcsr) };
        for (what, bits) in [("rounding down", 0x2000), ("flush to zero", 0x8000), ("denormals are zero", 0x40)] {
            set(0x1f80 | bits);
            let began = Run::begin(Choice::Sim, PAYS, false).is_some();
            set(0x1f80);
            assert!(!began, "{what}");
        }
    }
}
