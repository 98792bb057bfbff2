//! Chooses between the original loops, serial new code and threaded new code: first by a cost model, and in later
//! calls by the times that `hedra-support` measures.

use crate::threads::MIN_PARALLEL_WORK;
use hedra_bridge::{Builder, Op, Value};
use hedra_isl::Dim;
use hedra_loops::{Guarded, call, declare};
use hedra_poly::{
    ANY_ORDER, Arith, FAST_MATH, Instruction, Loop, Machine, Node, Operation, Predicate, Role, Scop, Statement, memory,
};

/// The versions, as `hedra-support` numbers them.
pub const ORIGINAL: i64 = 0;
const SERIAL: i64 = 1;
pub const THREADED: i64 = 2;
/// The size of its `Record`.
const RECORD_WORDS: i64 = 256;
const INSTRUCTIONS_PER_TICK: i64 = 4;
/// What the guard spends on sorting each row behind a pointer.
const ROW_CHECK_TICKS: i64 = 100;
/// How many times its optimistic estimate the original may take. New code whose guard takes longer cannot win.
const MAX_ORIGINAL_SLOWNESS: i64 = 8;
/// The box of a nest's extents says little about a band of iterations that is this many times smaller.
const MAX_BOX_RATIO: i64 = 16;
/// An innermost loop with fewer iterations costs more in overhead than new code gains.
const MIN_TRIP_COUNT: i64 = 4;

/// Declares the record of `scop`, and returns its name, unless the nest's versions may give different bits or
/// are being compared. Linking finds the record by the name of the function.
pub fn declare_record(scop: &Scop) -> Option<String> {
    let function = scop.op.ancestors().find(|outer| outer.has("sym_name"))?;
    let statements = scop.statements();
    // In MLIR input, only the model tells.
    let is_inexact = |instruction: &Instruction| {
        matches!(instruction.operation, Operation::Pure { predicate: Some(ANY_ORDER), .. } | Operation::Call { .. })
    };
    let may_differ = match function.has("hedra.function") {
        true => function.has(FAST_MATH),
        false => statements.iter().flat_map(|statement| &statement.body).any(is_inexact),
    };
    let is_verification = |op: &Op| op.attr("callee").is_some_and(|callee| callee.to_string() == "@hedra_verify_begin");
    if may_differ || function.find("llvm.call").iter().any(is_verification) {
        return None;
    }
    // An MLIR function may have several nests, which are lowered first to last.
    let name = format!("{}.selection.{}", function.text("sym_name")?, function.find("poly.scop").len() - 1);
    declare(Builder::before(scop.op), &name, |top| {
        let global =
            top.op("llvm.mlir.global", &[]).string("sym_name", &name).parsed("linkage", "#llvm.linkage<internal>");
        let global = global
            .parsed("value", "#llvm.zero")
            .parsed("global_type", format_args!("!llvm.array<{RECORD_WORDS} x i64>"));
        global.empty_region().build();
    });
    Some(name)
}

/// Ends the measurement of a nest of an MLIR input, after the `scf.if` on `ran` that holds its original loops.
pub fn finish_after_original(ran: Value, after: Builder, record: &str) {
    let start = ran.defining_op();
    if start.is_some_and(|op| op.ancestors().any(|outer| outer.has("hedra.function"))) {
        return;
    }
    let fallback = std::iter::successors(start.and_then(Op::next), |op| op.next()).find(|op| op.is("scf.if"));
    let b = fallback.map_or(after, Builder::after);
    call(b, "hedra_finish_call", &[memory::symbol_address(b, record)], None);
}

/// Returns a lower bound for the instructions of one instance. Data may skip any condition.
fn count_min_instructions(statement: &Statement) -> i64 {
    let is_conditional =
        statement.has_loop() || statement.body.iter().any(|it| it.access().is_some() && it.condition().is_some());
    if is_conditional { 1 } else { statement.work() }
}

#[derive(Default)]
struct ShortTests {
    /// For each statement, whether its vector loop, register tile or innermost loop is too short.
    statements: Vec<Value>,
    /// For each vector loop that was an outer loop, whether it is too short. It then runs masked, and many times.
    outer_vectors: Vec<Value>,
}

/// Adds the tests for each statement with `extents.len()` dimensions below `nodes`.
fn test_short_loops<'a>(b: Builder, nodes: &'a [Node], outer: &[&'a Loop], extents: &[Value], tests: &mut ShortTests) {
    for node in nodes {
        let statement = match node {
            Node::Loop(inner) => {
                test_short_loops(b, &inner.body, &[outer, &[inner]].concat(), extents, tests);
                continue;
            }
            Node::Statement(statement) if statement.order.is_some() && statement.domain.rank() == extents.len() => {
                statement
            }
            Node::Statement(_) => continue,
        };
        let mut is_short = b.boolean(false);
        for (depth, (band, schedule)) in outer.iter().zip(&statement.time).enumerate() {
            let min_trip_count = match band.role {
                Role::Vector => band.tile.map_or(0, |lane_count| lane_count / 2).max(MIN_TRIP_COUNT),
                Role::Unrolled => band.extent.map_or(0, |extent| extent / 2),
                _ if depth + 1 == outer.len() => MIN_TRIP_COUNT,
                _ => 0,
            };
            let dimensions = (0..extents.len()).filter(|&dimension| schedule.involves_dims(Dim::In, dimension, 1));
            if let Some(trip_count) = dimensions.map(|dimension| extents[dimension]).reduce(|x, y| b.max(x, y)) {
                let is_loop_short = b.compare(Predicate::Lt, trip_count, b.int(min_trip_count));
                is_short = b.or(is_short, is_loop_short);
                if band.role == Role::Vector && !schedule.involves_dims(Dim::In, extents.len() - 1, 1) {
                    tests.outer_vectors.push(is_loop_short);
                }
            }
        }
        tests.statements.push(is_short);
    }
}

/// Returns the version to run. `work` is that of the new code.
pub fn select_version(b: Builder, scop: &Scop, guarded: &Guarded, work: Value, record: Option<&str>) -> Value {
    let (extents, machine, statements) = (&guarded.extents, Machine::of(scop.op), scop.statements());
    let deepest = statements.iter().filter(|it| it.order.is_some() && it.domain.rank() == extents.len());
    let instruction_count = deepest.map(|statement| count_min_instructions(statement)).max().unwrap_or(1);
    let lane_count = scop.arrays.values().map(|array| machine.lanes(array.element)).max().unwrap_or(1).max(1);
    let instructions = b.saturating_product(extents.iter().copied().chain([b.int(instruction_count)]));
    let divide = |value, divisor| b.apply("arith.divui", &[value, b.int(divisor)]);
    let box_ticks = divide(instructions, lane_count * INSTRUCTIONS_PER_TICK);
    let is_band = b.compare(Predicate::AboveOrEq, divide(box_ticks, MAX_BOX_RATIO), work);
    let original_ticks = b.select(is_band, divide(work, INSTRUCTIONS_PER_TICK), box_ticks);

    let tables = scop.arrays.iter().filter(|(_, array)| array.table_rank > 0);
    let row_count = tables.filter_map(|(name, array)| Some((guarded.footprints.get(name)?, array.table_rank))).fold(
        b.int(0),
        |sum, (footprint, rank)| {
            b.add(sum, b.saturating_product((0..rank).map(|dimension| footprint.extent(b, dimension))))
        },
    );
    let guard_ticks = b.mul(row_count, b.int(ROW_CHECK_TICKS));
    let is_guard_expensive = b.compare(Predicate::Gt, guard_ticks, original_ticks);
    let mut short_tests = ShortTests::default();
    test_short_loops(b, &scop.body, &[], extents, &mut short_tests);
    let is_short = short_tests.outer_vectors.into_iter().fold(b.all(short_tests.statements), |x, y| b.or(x, y));
    let has_threads = match crate::has_parallel_loop(scop) {
        true => b.compare(Predicate::AboveOrEq, work, b.int(MIN_PARALLEL_WORK)),
        false => b.boolean(false),
    };
    let new_version = b.select(has_threads, b.int(THREADED), b.int(SERIAL));
    let first_choice = b.select(b.or(is_guard_expensive, is_short), b.int(ORIGINAL), new_version);
    let Some(record) = record else { return first_choice };

    // A size class is the bit length of each extent.
    let key =
        extents.iter().fold(new_version, |key, &extent| b.add(b.mul(key, b.int(67)), b.apply("math.ctlz", &[extent])));
    let arguments = [
        memory::symbol_address(b, record),
        key,
        original_ticks,
        first_choice,
        b.cast("arith.extui", has_threads, "i64"),
    ];
    let can_win = b.compare(Predicate::Le, guard_ticks, b.mul(original_ticks, b.int(MAX_ORIGINAL_SLOWNESS)));
    let select = |b: Builder, can_win| match can_win {
        true => vec![call(b, "hedra_select_version", &arguments, Some(key.kind())).result()],
        false => vec![b.int(ORIGINAL)],
    };
    b.choose(can_win, &[key.kind()], select).result()
}
