//! Decides whether a nest is profitable on a GPU, from the generated code's estimates. Times are in nanoseconds.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

// These costs are estimates for an H100, not measurements.
/// Initializing the driver, creating a context and loading one module.
const DRIVER_START_NS: i64 = 600_000_000;
/// The driver's compilation of PTX.
const MODULE_LOAD_NS_PER_BYTE: i64 = 2000;
/// The bandwidths between pageable memory and the device, and within the device.
const TRANSFER_BYTES_PER_NS: i64 = 15;
const DEVICE_COPY_BYTES_PER_NS: i64 = 500;
/// The fixed cost of a copy within the device.
const DEVICE_COPY_NS: i64 = 4000;
/// A one-time cost is paid once nests have missed savings of this many times that cost.
/// So a program that ends just then loses only a small fraction of its time.
const AMORTIZATION_FACTOR: i64 = 10;

pub fn estimate_module_load_ns(ptx_bytes: usize) -> i64 {
    ptx_bytes as i64 * MODULE_LOAD_NS_PER_BYTE
}

/// The savings that nests have missed while a one-time cost was not paid.
#[derive(Default)]
pub struct SetupCredit(AtomicI64);

impl SetupCredit {
    /// Returns true if `savings_ns` and 1/[`AMORTIZATION_FACTOR`] of the missed savings cover `cost_ns`.
    /// Adds `savings_ns` to the missed savings.
    pub fn try_amortize(&self, cost_ns: i64, savings_ns: i64) -> bool {
        let missed_ns = self.0.fetch_add(savings_ns.clamp(0, cost_ns), Relaxed);
        savings_ns >= cost_ns - missed_ns / AMORTIZATION_FACTOR
    }
}

/// The cost of one run of a nest.
#[derive(Clone, Copy)]
pub struct CostEstimate {
    pub on_one_core: i64,
    /// Includes launches, and excludes transfers.
    pub on_gpu: i64,
    /// The bytes to transfer in both directions.
    pub bytes: i64,
}

impl CostEstimate {
    fn compute_savings_ns(self) -> i64 {
        (self.on_one_core / get_cpu_thread_count() as i64).saturating_sub(self.on_gpu)
    }

    /// The savings if the arrays are already on the device.
    fn resident_savings_ns(self) -> i64 {
        self.compute_savings_ns().saturating_sub(self.bytes / DEVICE_COPY_BYTES_PER_NS)
    }

    fn transfer_ns(self) -> i64 {
        self.bytes / TRANSFER_BYTES_PER_NS
    }

    /// The savings of this run. If `is_resident`, its host loop is expected to continue for as long as it has run.
    pub fn expected_savings_ns(self, is_resident: bool) -> i64 {
        if !is_resident {
            return self.compute_savings_ns().saturating_sub(self.transfer_ns());
        }
        let credit_ns = TransferBudget::with(|budget| budget.credit_ns).max(0);
        self.resident_savings_ns().saturating_add(credit_ns.saturating_mul(AMORTIZATION_FACTOR))
    }

    pub fn should_offload(self) -> bool {
        try_amortize_driver_start(self.expected_savings_ns(false))
    }

    /// Returns true if the run is still profitable when it transfers `bytes`.
    pub fn is_profitable_with_transfer(self, bytes: usize) -> bool {
        self.compute_savings_ns() > (bytes / TRANSFER_BYTES_PER_NS as usize) as i64
    }

    /// As [`CostEstimate::should_offload`], for a nest whose arrays can stay on the device for the rest of a host loop.
    pub fn should_offload_resident(self) -> bool {
        try_amortize_driver_start(self.resident_savings_ns())
            && TransferBudget::with(|budget| budget.try_begin_residency(self))
    }
}

/// Returns true if `savings_ns` is positive, and the driver has started or its start is now amortized.
fn try_amortize_driver_start(savings_ns: i64) -> bool {
    static IS_STARTED: AtomicBool = AtomicBool::new(false);
    static CREDIT: SetupCredit = SetupCredit(AtomicI64::new(0));
    if savings_ns > 0 && !IS_STARTED.load(Relaxed) {
        IS_STARTED.fetch_or(CREDIT.try_amortize(DRIVER_START_NS, savings_ns), Relaxed);
    }
    savings_ns > 0 && IS_STARTED.load(Relaxed)
}

/// The time that a thread may spend on transfers for host loops of unknown trip count. It is credited with a fraction
/// of the savings that nests miss on the CPU and with all savings on the device, and debited with actual transfers.
#[derive(Clone, Copy, Default)]
pub struct TransferBudget {
    credit_ns: i64,
    /// The longest transfer time among the nests that asked to begin residency.
    max_transfer_ns: i64,
}

impl TransferBudget {
    /// Calls `update` with this thread's budget.
    pub fn with<T>(update: impl FnOnce(&mut Self) -> T) -> T {
        thread_local! {
            static BUDGET: Cell<TransferBudget> = const { Cell::new(TransferBudget { credit_ns: 0, max_transfer_ns: 0 }) };
        }
        let mut budget = BUDGET.get();
        let result = update(&mut budget);
        BUDGET.set(budget);
        result
    }

    /// Returns true if the savings in `estimate` exceed its transfer time, or if `credit_ns` covers twice
    /// `max_transfer_ns` (swapped buffers are both transferred). Otherwise credits a fraction of the savings.
    fn try_begin_residency(&mut self, estimate: CostEstimate) -> bool {
        self.max_transfer_ns = self.max_transfer_ns.max(estimate.transfer_ns());
        let is_profitable =
            estimate.resident_savings_ns() > estimate.transfer_ns() || self.credit_ns / 2 >= self.max_transfer_ns;
        if !is_profitable {
            self.credit_ns = self.credit_ns.saturating_add(estimate.resident_savings_ns() / AMORTIZATION_FACTOR);
        }
        is_profitable
    }

    /// Returns true if a nest should run where the resident arrays are. It may lose less than their transfer would.
    pub fn should_continue_residency(&self, estimate: CostEstimate) -> bool {
        let savings_ns = estimate.resident_savings_ns();
        (self.credit_ns >= 0 && savings_ns > -self.max_transfer_ns.max(estimate.transfer_ns()))
            || savings_ns > estimate.transfer_ns()
    }

    /// Records a run that transferred `bytes` and made `copy_count` copies within the device.
    pub fn record_run(&mut self, estimate: CostEstimate, bytes: i64, copy_count: i64) {
        let cost_ns = bytes / TRANSFER_BYTES_PER_NS + copy_count * DEVICE_COPY_NS;
        self.credit_ns = self.credit_ns.saturating_add(estimate.resident_savings_ns().saturating_sub(cost_ns));
    }

    /// Resets the budget when the arrays leave the device. A negative credit remains.
    pub fn end_residency(&mut self) {
        *self = Self { credit_ns: self.credit_ns.min(0), max_transfer_ns: 0 };
    }
}

/// Returns the number of threads that the CPU version would use.
pub fn get_cpu_thread_count() -> usize {
    static THREAD_COUNT: OnceLock<usize> = OnceLock::new();
    *THREAD_COUNT.get_or_init(|| {
        let available = std::thread::available_parallelism().map_or(1, usize::from);
        let requested =
            std::env::var("OMP_NUM_THREADS").ok().and_then(|list| list.split(',').next()?.trim().parse().ok());
        requested.unwrap_or(available).clamp(1, available)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Saves 1 ms, less the copies within the device, and takes 3 ms to transfer.
    fn estimate_sweep() -> CostEstimate {
        let on_one_core = 1_100_000 * get_cpu_thread_count() as i64;
        CostEstimate { on_one_core, on_gpu: 100_000, bytes: 3_000_000 * TRANSFER_BYTES_PER_NS }
    }

    /// Returns the iterations that run on the device, if each after the first there transfers `later_bytes`.
    fn find_offloaded_iterations(later_bytes: i64) -> Vec<usize> {
        let (mut budget, mut is_resident, sweep) = (TransferBudget::default(), false, estimate_sweep());
        let is_offloaded = |_: &usize| {
            let is_offloaded =
                if is_resident { budget.should_continue_residency(sweep) } else { budget.try_begin_residency(sweep) };
            match (is_offloaded, is_resident) {
                (true, _) => budget.record_run(sweep, if is_resident { later_bytes } else { sweep.bytes }, 3),
                (false, true) => budget.end_residency(),
                (false, false) => {}
            }
            is_resident = is_offloaded;
            is_offloaded
        };
        (0..1000).filter(is_offloaded).collect()
    }

    #[test]
    fn a_long_loop_amortizes_its_transfers() {
        assert!(!estimate_sweep().should_offload());
        assert_eq!(find_offloaded_iterations(8), (66..1000).collect::<Vec<_>>());
    }

    #[test]
    fn a_slow_nest_ends_residency() {
        let budget = TransferBudget { credit_ns: i64::MAX, max_transfer_ns: estimate_sweep().transfer_ns() };
        let continues = |on_gpu| budget.should_continue_residency(CostEstimate { on_one_core: 0, on_gpu, bytes: 8 });
        assert!(continues(100_000) && !continues(100_000_000));
    }

    #[test]
    fn a_loop_without_reuse_loses_at_most_a_tenth() {
        let lost_ms = find_offloaded_iterations(estimate_sweep().bytes).len() * 2;
        assert!((1..=110).contains(&lost_ms), "{lost_ms}");
    }
}
