//! Counts and times, printed at exit under `HEDRA_STATS=1`. `each` adds a line for each run, and `kernels` one for each
//! kernel.

use crate::device::Launch;
use crate::host;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Count {
    Runs,
    Launches,
    BytesIn,
    BytesOut,
    Sectors,
    SectorBytesUsed,
    BankConflicts,
    /// What happens once in a process: starting the driver, and loading modules.
    StartTime,
    KernelTime,
    TransferTime,
    /// From the beginning of a run to its end.
    TotalTime,
}

const NAMES: [&str; 11] = [
    "runs",
    "launches",
    "bytes_in",
    "bytes_out",
    "sectors",
    "sector_bytes_used",
    "bank_conflicts",
    "start_ms",
    "kernel_ms",
    "transfer_ms",
    "total_ms",
];
/// The counts that only the simulator has.
const ACCESSES: std::ops::Range<usize> = Count::Sectors as usize..Count::StartTime as usize;
static TOTALS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; NAMES.len()];

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Nothing,
    Totals,
    EachRun,
    EachKernel,
}

/// A kernel's widest launch, and the sums of the counts over all its launches.
#[derive(Default)]
struct Launches {
    count: u64,
    most_blocks: u64,
    threads: u64,
    totals: Snapshot,
}

static KERNELS: Mutex<BTreeMap<String, Launches>> = Mutex::new(BTreeMap::new());

pub fn wanted() -> Wanted {
    static WANTED: OnceLock<Wanted> = OnceLock::new();
    extern "C" fn print_totals() {
        for (name, all) in KERNELS.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            let Launches { count, most_blocks, threads, totals } = all;
            let costs = totals.fields(ACCESSES.chain([Count::KernelTime as usize]));
            host::say(format_args!(
                "kernel {name} launches={count} most_blocks={most_blocks} threads={threads}{costs}"
            ));
        }
        Snapshot::default().print_growth("stats");
    }
    *WANTED.get_or_init(|| {
        let wanted = match std::env::var("HEDRA_STATS").as_deref() {
            Ok("1") => Wanted::Totals,
            Ok("each") => Wanted::EachRun,
            Ok("kernels") => Wanted::EachKernel,
            _ => return Wanted::Nothing,
        };
        // SAFETY: the handler only reads statics.
        unsafe { libc::atexit(print_totals) };
        wanted
    })
}

pub fn add(count: Count, amount: usize) {
    TOTALS[count as usize].fetch_add(amount as u64, Relaxed);
}

pub fn add_time(count: Count, since: Instant) {
    add(count, since.elapsed().as_nanos() as usize);
}

/// Times kernels, without the loading of those that are launched for the first time.
pub struct KernelClock(Instant, Snapshot);

impl KernelClock {
    pub fn start() -> Self {
        Self(Instant::now(), Snapshot::now())
    }

    pub fn stop(self) {
        let loading = self.1.growth().0[Count::StartTime as usize];
        add(Count::KernelTime, (self.0.elapsed().as_nanos() as usize).saturating_sub(loading as usize));
    }
}

pub fn timed<T>(count: Count, work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    add_time(count, start);
    result
}

/// Books a launch that began at `before`.
pub fn add_launch(launch: &Launch, before: &Snapshot) {
    add(Count::Launches, 1);
    if wanted() == Wanted::EachKernel {
        let mut kernels = KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
        let all = kernels.entry(launch.kernel.name().into()).or_default();
        let [blocks, threads] = [launch.grid, launch.block].map(|sizes| sizes.map(u64::from).iter().product());
        (all.count, all.most_blocks, all.threads) = (all.count + 1, all.most_blocks.max(blocks), threads);
        all.totals.0.iter_mut().zip(before.growth().0).for_each(|(total, growth)| *total += growth);
    }
}

#[derive(Default)]
pub struct Snapshot([u64; NAMES.len()]);

impl Snapshot {
    pub fn now() -> Self {
        Self(TOTALS.each_ref().map(|total| total.load(Relaxed)))
    }

    fn growth(&self) -> Self {
        let now = Self::now();
        Self(std::array::from_fn(|at| now.0[at] - self.0[at]))
    }

    /// Only the simulator sees each access, and its times say nothing of a GPU's.
    fn fields(&self, which: impl Iterator<Item = usize>) -> String {
        let simulated = host::choice() == host::Choice::Sim;
        let field = |at: usize| {
            let (name, value) = (NAMES[at], self.0[at]);
            match at >= ACCESSES.end {
                true => (!simulated).then(|| format!(" {name}={}.{:03}", value / 1_000_000, value / 1000 % 1000)),
                false => (simulated || at < ACCESSES.start).then(|| format!(" {name}={value}")),
            }
        };
        which.filter_map(field).collect()
    }

    pub fn print_growth(&self, label: &str) {
        host::say(format_args!("{label}{}", self.growth().fields(0..NAMES.len())));
    }
}
