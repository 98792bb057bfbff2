//! The thread's isl context, its errors and its budget.

use crate::ffi::Raw;
use std::cell::Cell;
use std::ffi::{c_int, c_ulong};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

unsafe extern "C" {
    fn isl_options_set_on_error(context: Raw, action: c_int) -> c_int;
    fn isl_options_set_schedule_max_coefficient(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_schedule_maximize_band_depth(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_schedule_whole_component(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_ast_build_atomic_upper_bound(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_ast_build_detect_min_max(context: Raw, value: c_int) -> c_int;
    fn isl_options_set_ast_build_exploit_nested_bounds(context: Raw, value: c_int) -> c_int;
    fn isl_val_zero(context: Raw) -> Raw;
    fn isl_val_free(value: Raw) -> Raw;
    fn isl_ctx_reset_error(context: Raw);
    fn isl_ctx_reset_operations(context: Raw);
    fn isl_ctx_set_max_operations(context: Raw, operations: c_ulong);
}

const ON_ERROR_CONTINUE: c_int = 1;

/// What an attempt with a budget may be charged, for arithmetic that isl does not count. Real nests take a seventh.
const MOST_CHARGES: u64 = 7_000_000;

thread_local! {
    // Never freed: objects may outlive any scope that could own it.
    static CONTEXT: Raw = unsafe {
        let context = std::mem::ManuallyDrop::new(isl_rs::Context::alloc()).ptr as Raw;
        isl_options_set_on_error(context, ON_ERROR_CONTINUE);
        isl_options_set_schedule_max_coefficient(context, 4);

        isl_options_set_schedule_maximize_band_depth(context, 1);
        isl_options_set_schedule_whole_component(context, 1);
        isl_options_set_ast_build_atomic_upper_bound(context, 1);
        isl_options_set_ast_build_detect_min_max(context, 1);
        isl_options_set_ast_build_exploit_nested_bounds(context, 1);
        context
    };
    static BUDGET: Cell<u64> = const { Cell::new(0) };
    /// All that was ever charged, and the sum at which the attempt under way ends.
    static CHARGED: Cell<u64> = const { Cell::new(0) };
    static DEADLINE: Cell<u64> = const { Cell::new(u64::MAX) };
}

pub(crate) fn context() -> Raw {
    CONTEXT.with(|context| *context)
}

/// Makes isl's next operation fail, if the attempt under way has a budget.
pub(crate) fn exhaust_budget() {
    unsafe { isl_ctx_set_max_operations(context(), BUDGET.get().min(1)) }
}

/// Counts work that isl's own count misses against all the attempts under way.
pub(crate) fn charge(operations: u64) {
    CHARGED.set(CHARGED.get() + operations);
    if CHARGED.get() > DEADLINE.get() {
        exhaust_budget();
    }
}

/// Why a computation was given up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    OverBudget,
    /// isl refused its input.
    Invalid,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::OverBudget => "the analysis ran over its budget",
            Self::Invalid => "isl refused a set or map",
        })
    }
}

impl std::error::Error for Failure {}

pub(crate) fn fail() -> ! {
    // Later errors can hide the one that reports a spent budget, but no allocation succeeds after it.
    let probe = unsafe { isl_val_zero(context()) };
    let failure = if probe.is_null() { Failure::OverBudget } else { Failure::Invalid };
    unsafe { isl_val_free(probe) };
    resume_unwind(Box::new(failure))
}

/// Runs `work` with a budget of isl operations, which is the same on every machine; 0 means no limit.
/// An enclosing attempt starts its count afresh afterwards, but loses up to half of its [`MOST_CHARGES`].
pub fn attempt<T>(budget: u64, work: impl FnOnce() -> T) -> Result<T, Failure> {
    let start = |budget| unsafe {
        isl_ctx_reset_error(context());
        isl_ctx_reset_operations(context());
        isl_ctx_set_max_operations(context(), budget);
        BUDGET.replace(budget)
    };
    let (enclosing, deadline) = (start(budget), DEADLINE.get());
    DEADLINE.set(if budget == 0 {
        deadline
    } else {
        CHARGED.get() + MOST_CHARGES.min(deadline.saturating_sub(CHARGED.get()) / 2)
    });
    let outcome = catch_unwind(AssertUnwindSafe(work));
    start(enclosing);
    DEADLINE.set(deadline);
    outcome.map_err(|payload| *payload.downcast::<Failure>().unwrap_or_else(|other| resume_unwind(other)))
}
