//! A thread's own loops. Those that are unrolled or interleaved become straight-line code, with the loads first.
//!
//!   before: vector u in 0..4 { b[i + 256 u] = f(a[i + 256 u]) }
//!   after:  if (i + 768 < n) { x0..x3 = a[..]; b[..] = f(x0); .. } else for u { if (i + 256 u < n) .. }
//!
//! A thread waits at the first use of a load, so only loads that are side by side overlap their latency.

use crate::kernel::nested_loops;
use crate::region::{Region, Scope, emit_code, with_box};
use hedra_bridge::{Block, Builder, Op, Value};
use hedra_isl::{Dim, Expr, Set};
use hedra_loops::{Code, Sequential};
use hedra_poly::{Arith, Instruction, Loop, Node, Role, Scop, Statement, Storage};
use indexmap::IndexSet;
use std::cell::LazyCell;

/// The most copies of one body.
const MOST_COPIES: i64 = 1024;

fn is_copied(outer: &Loop) -> bool {
    matches!(outer.role, Role::Unrolled | Role::Vector) && outer.extent.is_some_and(|extent| extent <= MOST_COPIES)
}

fn has_copies(node: &Node) -> bool {
    node.loops().into_iter().any(is_copied)
}

pub fn emit(b: Builder, scop: &Scop, scope: &Scope, region: &Region) {
    match &region.nodes[..] {
        [Node::Loop(outer)] if is_copied(outer) => {
            let mut count = 1;
            let fits = |inner: &&Loop| {
                count *= inner.extent.unwrap_or(1);
                is_copied(inner) && count <= MOST_COPIES
            };
            copies(
                b,
                scop,
                std::slice::from_ref(scope),
                region,
                &Vec::from_iter(outer.chain().into_iter().take_while(fits)),
            );
        }
        nodes if nodes.iter().any(has_copies) => {
            let is_part = |node: &Node| matches!(node, Node::Loop(outer) if is_copied(outer)) || !has_copies(node);
            region.emit_around(b, scope, &is_part, &|b, scope, part| emit(b, scop, &scope, part), None);
        }
        _ => region.emit(b, scope, &Sequential),
    }
}

fn numbers(extents: &[i64]) -> Set {
    with_box(&Set::new("{ [] }"), extents.iter().copied())
}

/// The scopes of `region` at each point of a box.
fn at_each_point(b: Builder, region: &Region, scope: &Scope, extents: &[i64]) -> Vec<Scope> {
    let longer = |all: Vec<Vec<Value>>, &extent: &i64| {
        let values: Vec<_> = (0..extent).map(|value| b.int(value)).collect();
        all.iter().flat_map(|start| values.iter().map(move |&value| [start, &[value][..]].concat())).collect()
    };
    extents.iter().fold(vec![Vec::new()], longer).iter().map(|counters| region.scope(scope, counters)).collect()
}

/// Those of `outer`, and perhaps more, in which a statement lacks some point of a box. The dimensions of `outer` and then
/// those of the box are its first loops.
pub fn edges(statement: &Statement, outer: &Set, extents: &[i64]) -> Set {
    let present = statement.schedule(outer.rank() + extents.len()).range().detect_equalities();
    let lacking = with_box(outer, extents.iter().copied()).subtract(&present);
    lacking.project_out(Dim::Out, outer.rank(), extents.len()).remove_divs()
}

/// Emits `region`, which starts with `loops`, once for each of `scopes`.
fn copies(b: Builder, scop: &Scop, scopes: &[Scope], region: &Region, loops: &[&Loop]) {
    let (extents, statements) = (Vec::from_iter(loops.iter().flat_map(|inner| inner.extent)), loops[0].statements());
    let last = loops.len() - 1;
    let inner = region.inner(&loops[last].body, &numbers(&extents));
    let anywhere = numbers(&[]).intersect_params(&region.context);
    let lacking = |statement: &&Statement| edges(statement, &anywhere, &extents).params();
    let edges = statements.iter().map(lacking).fold(region.context.empty(), |all, some| all.union(&some)).coalesce();
    let whole = region.context.subtract(&edges).coalesce();

    let (test, filled) = (Expr::of_set(&whole.gist(&region.context), &region.context), inner.given(&whole));
    let [plain, tested] =
        [&filled, &inner].map(|region| LazyCell::new(|| Code::of_nodes(&region.nodes, &region.context)));
    let in_registers = |name: &String| scop.arrays[name].storage == Storage::Thread;
    let touches = || statements.iter().flat_map(|statement| statement.touches());
    // Elements that lie side by side are tested together, so that they move in one access.
    let is_run = last > 0 && extents[last] <= 4;
    let runs = LazyCell::new(|| region.inner(&loops[last - 1].body, &numbers(&extents[..last])));
    let each_run = |b, scopes: &[Scope]| copies(b, scop, scopes, &runs, &runs.nodes[0].loops()[..1]);
    let emit_case = |b: Builder, scope: &Scope, is_whole: bool| {
        let each_copy = |code| {
            at_each_point(b, &inner, scope, &extents).iter().for_each(|scope| emit_code(b, code, scope, &Sequential));
        };
        if if is_whole { whole.is_empty() } else { edges.is_empty() } {
        } else if is_whole {
            each_copy(&plain);
        } else if !touches().any(|touch| in_registers(&touch.array)) {
            let is_word = is_run && statements[0].body.iter().any(|step| step.is_store() && step.kind.bytes() < 4);
            let looped = &extents[..extents.len() - usize::from(is_word)];
            let ranges: Vec<_> = looped.iter().map(|&extent| [0, extent, 1].map(|value| b.int(value))).collect();
            nested_loops(b, &ranges, &[], &|b, counters| match is_word {
                true => each_run(b, &[runs.scope(scope, counters)]),
                false => emit_code(b, &tested, &inner.scope(scope, counters), &Sequential),
            });
        } else if is_run && loops[last].role == Role::Unrolled && statements[0].body.len() == 2 {
            each_run(b, &at_each_point(b, &runs, scope, &extents[..last]));
        } else {
            // A register cannot be picked by a variable.
            each_copy(&tested);
        }
        Vec::new()
    };

    let loads_come_first = |body: &[Instruction]| {
        body.iter().skip_while(|step| !step.is_store()).all(|step| step.access().is_none() || step.is_store())
    };
    let independent = loops.iter().all(|inner| inner.role == Role::Vector)
        && matches!(&inner.nodes[..], [Node::Statement(only)] if loads_come_first(&only.body));
    let may_go_first = |name: &String| {
        let is_global = matches!(scop.arrays[name].storage, Storage::Program | Storage::Nest);
        (independent && !in_registers(name))
            || (is_global && touches().all(|touch| !touch.writes || touch.array != *name))
    };
    let early: Vec<_> = touches().map(|touch| touch.array).filter(may_go_first).collect();
    for scope in scopes {
        let both = b.choose(scope.bindings.test(b, &test), &[], |b, is_whole| emit_case(b, scope, is_whole));
        hoist_loads(both.body(), &Vec::from_iter(early.iter().map(|name| scope.arrays[name].origin)));
    }
}

/// Which of the arrays at `origins` a load or a store accesses.
fn array_of(access: Op, origins: &[Value]) -> Option<usize> {
    let address = access.operand(["llvm.load", "llvm.store"].iter().position(|name| access.is(name))?);
    let steps = ["llvm.getelementptr", "llvm.inttoptr", "arith.andi", "arith.addi", "llvm.ptrtoint"];
    let base = |address: &Value| {
        address.defining_op().filter(|op| steps.iter().any(|name| op.is(name))).map(|op| op.operand(0))
    };
    std::iter::successors(Some(address), base).find_map(|base| origins.iter().position(|&origin| origin == base))
}

/// Moves the loads from some arrays, with the arithmetic of their addresses, to the start of `block`.
fn hoist_loads(block: Block, origins: &[Value]) {
    let (ops, mut early) = (block.ops(), IndexSet::new());
    for &op in ops.iter().rev() {
        if op.is("llvm.load") && array_of(op, origins).is_some() || early.contains(&op) {
            early.insert(op);
            early.extend(op.operands().into_iter().filter_map(Value::defining_op));
        }
    }
    let Some(first_late) = ops.iter().position(|op| !early.contains(op)) else { return };
    ops[first_late..]
        .iter()
        .filter(|&op| early.contains(op))
        .for_each(|&op| Builder::before(ops[first_late]).adopt(op));
}

/// Tells LLVM that the arrays at `origins` share no byte. Unlike `noalias` on arguments, this lets no access cross a
/// barrier.
pub fn keep_apart(launch: Op, origins: &[Value]) {
    let accesses: Vec<_> = launch.walk().into_iter().filter_map(|op| Some((op, array_of(op, origins)?))).collect();
    let used: IndexSet<_> = accesses.iter().map(|&(_, array)| array).collect();
    for &array in used.iter().filter(|_| used.len() > 1) {
        let [own, others] = [true, false].map(|same| {
            let scope = |number| format!("#llvm.alias_scope<id = \"{number}\", domain = <id = \"arrays\">>");
            let scopes: Vec<_> = used.iter().filter(|&&other| (other == array) == same).map(scope).collect();
            Builder::before(launch).attr(format_args!("[{}]", scopes.join(", ")))
        });
        for (access, _) in accesses.iter().filter(|&&(_, accessed)| accessed == array) {
            access.set_attr("alias_scopes", own);
            access.set_attr("noalias_scopes", others);
        }
    }
}
