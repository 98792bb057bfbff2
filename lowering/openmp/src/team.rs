//! The team of threads that a nest holds while it runs, and the `omp` ops that use it.
//!
//! Linking binds these ops to the pool of `hedra-support`, which implements exactly the form that is built here.

use crate::outline::Outlined;
use hedra_bridge::{Builder, Value};
use hedra_loops::call;
use hedra_poly::{Arith, Scop, Statement};

/// Makes the pool create threads by elapsed time.
pub const UNKNOWN_WORK: i64 = 0;

/// Returns whether data may skip a loop or a call in each deepest statement, so that estimates are only upper bounds.
pub fn is_work_unknown(scop: &Scop) -> bool {
    let statements = scop.statements();
    let sources = || statements.iter().filter(|statement| statement.order.is_some());
    let depth = sources().map(|statement| statement.domain.rank()).max();
    let is_skippable =
        |statement: &&Statement| statement.get_branches().next().is_some() || statement.has_masked_scalar_operation();
    sources().filter(|statement| Some(statement.domain.rank()) == depth).all(is_skippable)
}

/// Builds `body` with the size of a team, as an i64. The size is 1 unless `is_requested`. `work` pays for creating
/// threads, which `always` forces.
pub fn with_team(
    b: Builder,
    is_requested: Value,
    work: Value,
    always: bool,
    body: impl FnOnce(Value) -> Value,
) -> Value {
    let int = b.kind("i32");
    let size = b.choose(is_requested, &[int], |b, is_requested| {
        let acquire = || call(b, "hedra_acquire_team", &[work, b.literal(i32::from(always), int)], Some(int)).result();
        vec![if is_requested { acquire() } else { b.literal(1, int) }]
    });
    let result = body(b.cast("arith.extui", size.result(), "i64"));
    call(b, "hedra_release_team", &[size.result()], None);
    result
}

/// Builds a loop over `task_count` tasks on `thread_count` threads. `body` gets the thread's index and the task's.
/// All are i64.
pub fn build_task_loop(b: Builder, thread_count: Value, task_count: Value, body: impl FnOnce(Builder, Value, Value)) {
    let launcher = Outlined::new(b, &[], |b, _| {
        let region = b.op("omp.parallel", &[b.cast("arith.trunci", thread_count, "i32")]);
        let b = b.inside(region.segments(&[0, 0, 0, 1, 0, 0]).region(&[]).build().body());
        let thread = b.cast("arith.extui", call(b, "hedra_get_thread_index", &[], Some(b.kind("i32"))).result(), "i64");
        let range = [b.int(0), task_count, b.int(1)];
        let worksharing = b.op("omp.wsloop", &[]).parsed("schedule_kind", "#omp<schedulekind dynamic>");
        let worksharing = worksharing.segments(&[0; 7]).flag("nowait", true).region(&[]).build();
        let iteration =
            b.inside(worksharing.body()).op("omp.loop_nest", &range).region(&[thread.kind()]).build().body();
        body(b.inside(iteration), thread, iteration.argument(0));
        b.inside(iteration).op("omp.yield", &[]).build();
        b.op("omp.terminator", &[]).build();
    });
    launcher.call(b, &[]);
}
