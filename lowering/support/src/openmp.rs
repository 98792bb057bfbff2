//! The entry points of libomp that MLIR emits for `omp.parallel` around one dynamic `omp.wsloop` with `nowait`, each
//! with the prefix `hedra`. Also detects the regions of the program's own OpenMP runtime.

use crate::region::{self, Body};
use core::ptr::null;

/// A source location, which is unused.
type Ident = *const u8;

// Linking makes these references weak.
unsafe extern "C" {
    fn __kmpc_global_num_threads(ident: Ident) -> i32;
    fn __kmpc_in_parallel(ident: Ident) -> i32;
    fn omp_in_parallel() -> i32;
    fn omp_get_team_size_8_(level: &i64) -> i32;
}

/// Returns the address of a weak function, which the compiler would otherwise assume not to be null.
macro_rules! resolve_weak {
    ($function:ident: $signature:ty) => {
        (&raw const *&($function as $signature)).cast::<Option<$signature>>().read_volatile()
    };
}

/// Returns whether the caller is in an active parallel region of libomp or libgomp.
///
/// libomp's `omp_in_parallel` initialises that library, so it is asked only once it has threads. If both are loaded,
/// that name may bind to either, so libgomp is asked through a Fortran entry point that libomp lacks.
pub fn is_in_foreign_region() -> bool {
    unsafe {
        let count_threads = resolve_weak!(__kmpc_global_num_threads: unsafe extern "C" fn(Ident) -> i32);
        let Some(count_threads) = count_threads else {
            return resolve_weak!(omp_in_parallel: unsafe extern "C" fn() -> i32).is_some_and(|query| query() != 0);
        };
        let in_libomp = resolve_weak!(__kmpc_in_parallel: unsafe extern "C" fn(Ident) -> i32);
        let get_libgomp_size = resolve_weak!(omp_get_team_size_8_: unsafe extern "C" fn(&i64) -> i32);
        (count_threads(null()) > 1 && in_libomp.is_some_and(|query| query(null()) != 0))
            // The size is -1 beyond the innermost level.
            || get_libgomp_size.is_some_and(|get| (1..).map(|level| get(&level)).find(|&size| size != 1) > Some(1))
    }
}

#[unsafe(no_mangle)]
extern "C" fn hedra__kmpc_global_thread_num(_: Ident) -> u32 {
    crate::pool::hedra_get_thread_index()
}

#[unsafe(no_mangle)]
extern "C" fn hedra__kmpc_push_num_threads(_: Ident, _thread_index: u32, thread_count: u32) {
    region::set_thread_count(thread_count as usize);
}

/// Variadic in libomp. MLIR passes all captured values in one struct.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedra__kmpc_fork_call(_: Ident, _argument_count: i32, body: Body, captures: *mut u8) {
    unsafe { region::run(body, captures) }
}

/// MLIR normalises the loop to count from 1 to `last` in steps of 1. The chunk size is 1.
#[unsafe(no_mangle)]
extern "C" fn hedra__kmpc_dispatch_init_8u(_: Ident, _: u32, _schedule: i32, _first: u64, last: u64, _: i64, _: i64) {
    region::set_task_count(last);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedra__kmpc_dispatch_next_8u(
    _: Ident,
    thread_index: u32,
    _is_last: *mut i32,
    first: *mut u64,
    last: *mut u64,
    _step: *mut i64,
) -> i32 {
    let Some(task) = region::take_task(thread_index as usize) else { return 0 };
    if thread_index == 0 {
        unsafe { crate::pool::spawn_deferred_workers() };
    }
    unsafe { (*first, *last) = (task + 1, task + 1) };
    1
}
