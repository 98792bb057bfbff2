//! Parallel loops as one `omp.wsloop` over tasks.
//!
//! Each of some perfectly nested parallel loops is divided into slices, and a task runs one slice of each. An inner
//! loop is divided only if the outer ones have too few iterations, so any shape yields enough tasks of enough work.
//! Without threads, the same code runs one slice that covers each loop.

use crate::outline::Outlined;
use crate::scratch::Scratch;
use crate::{Hints, team};
use hedra_bridge::{Builder, Value};
use hedra_isl::Ast;
use hedra_loops::{Backend, Emitter, Footprint, Sequential};
use hedra_poly::{Arith, Predicate, Role, Scop};
use indexmap::IndexMap;

/// In the units of [`Emitter::work`], 10 to 25 to the nanosecond: the least work of a task, and of each thread in a
/// parallel region.
const MIN_TASK_WORK: i64 = 8_000;
const MIN_THREAD_WORK: i64 = 16_000;
pub const MIN_PARALLEL_WORK: i64 = 2 * MIN_THREAD_WORK;
/// Enough to balance the threads by stealing.
const TASKS_PER_THREAD: i64 = 32;
/// A slice is bounded by two fixed-point fractions of its loop. Their unit exceeds any number of slices.
const FRACTION_BITS: i64 = 16;

pub struct Threads<'a> {
    pub scratch: &'a Scratch,
    pub team_size: Value,
    pub always: bool,
    pub hints: Hints,
}

/// Estimates the work of moving the arrays through memory once. What is written may also cause page faults.
pub fn estimate_memory_work(b: Builder, scop: &Scop, footprints: &IndexMap<String, Footprint>) -> Value {
    footprints.iter().fold(b.int(0), |all, (name, touched)| {
        let bytes = touched.bytes(b, scop.arrays[name].element);
        b.add(all, b.mul(bytes, b.int(if touched.written { 3 } else { 1 })))
    })
}

/// Returns the parallel loop that `ast` consists of, if any, with the emitter at that loop.
fn find_parallel_loop<'a, 'e>(emitter: &Emitter<'e>, ast: &'a Ast) -> Option<(Emitter<'e>, &'a Ast)> {
    match ast {
        Ast::Mark { name, body } => find_parallel_loop(&emitter.below(name), body),
        Ast::If { then, otherwise: None, .. } => find_parallel_loop(emitter, then),
        Ast::For { depth, .. } if emitter.loops[*depth].role == Role::Parallel => Some((emitter.clone(), ast)),
        _ => None,
    }
}

fn divide(b: Builder, dividend: Value, divisor: Value) -> Value {
    b.apply("arith.divui", &[dividend, divisor])
}

fn divide_up(b: Builder, dividend: Value, divisor: Value) -> Value {
    divide(b, b.add(dividend, b.sub(divisor, b.int(1))), divisor)
}

/// Returns the number of slices of `header` and of each parallel loop perfectly nested in it, for about `task_count`.
fn count_slices(emitter: &Emitter, b: Builder, header: &Ast, task_count: Value) -> Vec<Value> {
    let count = b.min(emitter.trips(b, header), task_count);
    let inner = find_parallel_loop(&emitter.at_middle_iteration(b, header), header.children()[0]);
    let inner = inner.map(|(emitter, inner)| count_slices(&emitter, b, inner, divide_up(b, task_count, count)));
    [vec![count], inner.unwrap_or_default()].concat()
}

/// Returns the two fractions that bound each loop's slice in `task`.
fn compute_fractions(b: Builder, slice_counts: &[Value], mut task: Value) -> Vec<Value> {
    let mut fractions = Vec::new();
    for &count in slice_counts.iter().rev() {
        let slice = b.apply("arith.remui", &[task, count]);
        let bounds = [slice, b.add(slice, b.int(1))];
        fractions.splice(..0, bounds.map(|bound| divide_up(b, b.mul(bound, b.int(1 << FRACTION_BITS)), count)));
        task = divide(b, task, count);
    }
    fractions
}

impl Threads<'_> {
    /// Outlines one task, whose parameters are the thread's index and `fraction_count` fractions.
    fn outline_task(&self, emitter: &Emitter, b: Builder, header: &Ast, fraction_count: usize) -> Outlined {
        Outlined::new(b, &vec![b.kind("i64"); 1 + fraction_count], |b, arguments| {
            let mut inner = emitter.clone();
            inner.arrays.extend(self.scratch.placements(b, arguments[0]));
            // In a function of its own, each of the thread's arrays is a `noalias` parameter.
            let loops = Outlined::new(b, &[], |b, _| {
                Slices(&arguments[1..]).intercept(&inner, b, header);
                // Told that the arrays are apart, LLVM would gather where lanes were judged not to pay.
                self.hints.annotate(b.parent(), true);
            });
            loops.never_inline();
            loops.call(b, &[]);
        })
    }
}

impl Backend for Threads<'_> {
    fn intercept(&self, emitter: &Emitter, b: Builder, ast: &Ast) -> bool {
        if !matches!(ast, Ast::For { .. }) || find_parallel_loop(emitter, ast).is_none() {
            return false;
        }
        let first = find_parallel_loop(emitter, ast);
        let loop_count =
            std::iter::successors(first, |(outer, header)| find_parallel_loop(outer, header.children()[0]));
        let whole_loops = [b.int(0), b.int(1 << FRACTION_BITS)].repeat(loop_count.count());
        let task = self.outline_task(emitter, b, ast, whole_loops.len());
        let is_done = b.and_then(b.compare(Predicate::Gt, self.team_size, b.int(1)), |b| {
            let work = if self.always { b.int(i64::MAX) } else { emitter.work(b, ast) };
            let thread_count = b.min(self.team_size, divide(b, work, b.int(MIN_THREAD_WORK)));
            b.and_then(b.compare(Predicate::Gt, thread_count, b.int(1)), |b| {
                let max_tasks = b.mul(thread_count, b.int(TASKS_PER_THREAD));
                let slice_counts =
                    count_slices(emitter, b, ast, b.min(max_tasks, divide(b, work, b.int(MIN_TASK_WORK))));
                let task_count = slice_counts.iter().fold(b.int(1), |product, &count| b.mul(product, count));
                let is_divisible = b.compare(Predicate::Gt, task_count, b.int(1));
                b.when(is_divisible, |b| {
                    team::build_task_loop(b, b.min(thread_count, task_count), task_count, |b, thread, index| {
                        task.call(b, &[vec![thread], compute_fractions(b, &slice_counts, index)].concat());
                    });
                });
                is_divisible
            })
        });
        b.when(b.not(is_done), |b| {
            task.call(b, &[vec![b.int(0)], whole_loops].concat());
        });
        true
    }
}

/// Runs one slice of each remaining parallel loop. Holds two fractions for each.
struct Slices<'a>(&'a [Value]);

impl Backend for Slices<'_> {
    fn intercept(&self, emitter: &Emitter, b: Builder, ast: &Ast) -> bool {
        let Ast::For { body, .. } = ast else { return false };
        let [first, end, step] = emitter.range(b, ast);
        let trip_count = divide_up(b, b.max(b.sub(end, first), b.int(0)), step);
        let [start, stop] = [self.0[0], self.0[1]].map(|fraction| {
            b.add(first, b.mul(step, b.apply("arith.shrui", &[b.mul(trip_count, fraction), b.int(FRACTION_BITS)])))
        });
        let remaining = Slices(&self.0[2..]);
        b.repeat([start, stop, step], &[], |b, counter, _| {
            let mut inner = emitter.counting(ast, counter);
            inner.backend = if remaining.0.is_empty() { &Sequential } else { &remaining };
            inner.emit(b, body);
            Vec::new()
        });
        true
    }
}
