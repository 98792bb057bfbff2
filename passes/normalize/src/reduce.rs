//! Gives a reduction over a whole nest one partial result for each value of its innermost counter.
//!
//!   before: for i, j { t += a[i][j] }
//!   after:  for j { p[j] = 0 }  for i, j { p[j] += a[i][j] }  for j { t += p[j] }
//!
//! Then j is parallel. On the CPU, plain sums and the like get one for each value of the outermost counter instead, if
//! that loop is otherwise parallel: threads share it, and LLVM vectorises the innermost. The scheduler strip-mines the
//! partial results, so that a bounded number of them is alive.
//!
//! Only updates whose order does not matter are split: those of integers, and those of floats
//! that the program allows to be reassociated, or that keep the largest or smallest magnitude, and flags that are set.
//! The result does not depend on the number of threads. A GPU needs more of those, and sums in two stages: see
//! [`spread`].

use crate::spread;
use hedra_bridge::{Builder, Pass};
use hedra_deps::{is_parallel_reduction, remove_accumulator};
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{
    Access, Array, Instruction, Loop, Node, Operand, Operation, Predicate, Scalar, Statement, Storage, Target,
    add_array, statements_mut, transform,
};
use indexmap::IndexMap;
use std::ops::Range;

pub use hedra_poly::reduction::identity;

pub static PARTIAL_SUMS: Pass = Pass {
    name: "poly-partial-sums",
    summary: "Split reductions into a scalar, where order does not matter, so that a loop becomes parallel",
    options: &[],
    run: |root, _| {
        transform(root, None, "poly-partial-sums", |scop| {
            if scop.is_ordered() {
                let known = scop.arrays.len();
                let (b, assumed) = (Builder::before(scop.op), &scop.assumed);
                let mut splitter = Splitter { arrays: &mut scop.arrays, target: scop.target, assumed, b };
                scop.body = splitter.within(std::mem::take(&mut scop.body), 0);
                if scop.arrays.len() > known {
                    hedra_poly::order_by_tree(&mut scop.body);
                }
            }
        })
    },
};

struct Splitter<'a> {
    arrays: &'a mut IndexMap<String, Array>,
    target: Target,
    assumed: &'a Set,
    b: Builder,
}

/// The positions of an update's load and store, and its operation.
type Update = (usize, usize, &'static str);

impl Splitter<'_> {
    fn within(&mut self, nodes: Vec<Node>, depth: usize) -> Vec<Node> {
        let mut result = Vec::new();
        for node in nodes {
            if let Some(nests) = (depth == 0).then(|| crate::histogram::split(&node, self.arrays, self.b)).flatten() {
                result.extend(nests);
                continue;
            }
            let Node::Loop(mut outer) = node else {
                result.push(node);
                continue;
            };
            let (starts, combines) = self.split_all(&mut outer, depth);
            outer.body = self.within(outer.body, depth + 1);
            result.extend(starts.into_iter().chain([Node::Loop(outer)]).chain(combines));
        }
        result
    }

    /// Splits the reductions over all of `outer`, and returns the nests to put before and after it.
    fn split_all(&mut self, outer: &mut Loop, depth: usize) -> (Vec<Node>, Vec<Node>) {
        let (all, on_gpu) = (outer.statements(), self.target == Target::Gpu);
        // LLVM vectorises a search that does nothing else, and keeps its flag in a register.
        let is_search = matches!(all[..], [only] if flag_update(only).is_some_and(|(load, store, _)| load != store));
        let least = if on_gpu && depth == 0 { 1 } else { 2 };
        let choose = |(at, statement): (usize, &&Statement)| {
            let wanted = (on_gpu || !is_search) && statement.domain.rank() >= depth + least
                // The partial results would be cleared and combined where the branch is not taken, too.
                && (depth == 0 || statement.get_branches().next().is_none());
            whole_reduction(statement, &all).filter(|_| wanted).map(|found| (at, found))
        };
        let chosen: Vec<_> = all.iter().enumerate().filter_map(choose).collect();
        let totals: Vec<_> =
            chosen.iter().flat_map(|&(at, (_, store, _))| all[at].body[store].access()).map(Access::array).collect();
        let is_folded = |update: &Statement| update.time.len() > update.domain.rank();
        for &(at, _) in chosen.iter().filter(|_| on_gpu) {
            if let Some(name) = Some(outer.statements()[at]).filter(|update| !is_folded(update)).map(Statement::name) {
                spread::fold(outer, depth, &name, &totals, self.assumed);
            }
        }

        let is_by_row = !on_gpu
            && !chosen.is_empty()
            && chosen.iter().all(|&(index, _)| remove_accumulator(outer.statements()[index]).is_some())
            && is_parallel_reduction(&outer.statements(), depth, self.assumed);
        let (mut starts, mut combines) = (Vec::new(), Vec::new());
        for (at, found) in chosen {
            let (update, known) = (statements_mut(&mut outer.body).swap_remove(at), combines.len());
            let (rank, loops) = (update.domain.rank(), update.time.clone());
            let stages = match is_folded(update) {
                true => vec![loops[loops.len() - 1..].into(), loops[loops.len() - 2..].into()],
                false if is_by_row => vec![vec![update.domain.coordinate(depth)]],
                false => Vec::from_iter((rank >= depth + 2).then(|| vec![update.domain.coordinate(rank - 1)])),
            };
            for subscripts in stages {
                let [start, combine] = split(update, found, depth, &subscripts, self.arrays, self.b).map(|extra| {
                    subscripts.iter().fold(Node::Statement(extra), |body, _| Node::Loop(Loop::sequential(vec![body])))
                });
                starts.push(start);
                combines.insert(known, combine);
            }
        }
        (starts, combines)
    }
}

/// The predicates of `arith.cmpf` that are false for a NaN.
const GREATER: i64 = 2;
const LESS: i64 = 4;

/// As [`reorderable_update`], for the store to a fixed element in a statement that may make others too.
fn reorderable(statement: &Statement) -> Option<Update> {
    let (mut alone, rank) = (statement.clone(), statement.domain.rank());
    let moves = |step: &Instruction| step.access().is_some_and(|access| access.element.involves_dims(Dim::In, 0, rank));
    for step in alone.body.iter_mut().filter(|step| step.is_store() && moves(step)) {
        step.operation = Operation::pure("unused");
    }
    reorderable_update(&alone).or_else(|| flag_update(&alone))
}

/// The operations of `if (..) x = K` on integers, for a constant that is 0 and one that is not.
const CLEARS: &str = "clears";
const SETS: &str = "sets";

/// As [`reorderable_update`], for `x = c ? K : x`, and for `if (c) x = K`, whose store stands for its load too.
fn flag_update(statement: &Statement) -> Option<Update> {
    let body = &statement.body;
    let [store] = (0..body.len()).filter(|&at| body[at].is_store()).collect::<Vec<_>>()[..] else { return None };
    let users = |position: usize| body.iter().flat_map(Instruction::inputs).filter(|&input| input == position).count();
    let Operand::Local(stored) = body[store].operands[0] else { return None };
    let (load, value) = match (statement.update(), &body[stored].operands[..]) {
        (None, _) if body[store].condition().is_some() => (store, stored),
        (Some((load, _)), &[_, Operand::Local(first), Operand::Local(second)])
            if body[stored].operation.is("arith.select")
                && [first, second].contains(&load)
                && [load, stored].map(users) == [1, 1]
                && [load, store].iter().all(|&at| body[at].condition().is_none()) =>
        {
            (load, if first == load { second } else { first })
        }
        _ => return None,
    };
    let Operation::Constant(constant) = &body[value].operation else { return None };
    let is_plain = body[store].index().is_none() && !body[store].kind.is_float() && !statement.has_loop();
    constant.as_int().filter(|_| is_plain).map(|number| (load, store, if number == 0 { CLEARS } else { SETS }))
}

/// The operation is `greater` or `less` for `x = |e| > x ? |e| : x` and its twin: equal magnitudes have the same
/// bits, and a NaN is passed over.
fn reorderable_update(statement: &Statement) -> Option<Update> {
    statement.commuting_update().or_else(|| {
        let (body, (load, store)) = (&statement.body, statement.update()?);
        let inputs = |position: usize| body[position].inputs().collect::<Vec<_>>();
        let users =
            |position: usize| body.iter().flat_map(Instruction::inputs).filter(|&input| input == position).count();
        let [choice] = inputs(store)[..] else { return None };
        let [test, magnitude, old] = inputs(choice)[..] else { return None };
        let Operation::Pure { predicate: Some(predicate @ (GREATER | LESS)), .. } = body[test].operation else {
            return None;
        };
        let is_magnitude_first = inputs(test) == [magnitude, load];
        let fits = old == load
            && (is_magnitude_first || inputs(test) == [load, magnitude])
            && [(choice, "arith.select"), (test, "arith.cmpf"), (magnitude, "math.absf")]
                .iter()
                .all(|&(at, name)| body[at].operation.is(name))
            && [load, test, choice].map(users) == [2, 1, 1]
            && [load, store].iter().all(|&at| body[at].condition().is_none());
        fits.then_some((load, store, if is_magnitude_first == (predicate == GREATER) { "greater" } else { "less" }))
    })
}

/// The update, if all the statement's loops add to one element, which nothing else among `all` touches.
fn whole_reduction(statement: &Statement, all: &[&Statement]) -> Option<Update> {
    let (found @ (load, store, _), rank) = (reorderable(statement)?, statement.domain.rank());
    let target = statement.body[store].access().expect("a store");
    let touches = all.iter().flat_map(|other| other.touches()).filter(|touch| touch.array == target.array());
    let is_whole = rank == statement.time.len()
        && !target.element.involves_dims(Dim::In, 0, rank)
        && touches.count() == 1 + usize::from(load != store);
    is_whole.then_some(found)
}

/// Redirects the update to the partial result at `subscripts`, and returns the statements that start and that combine
/// those. The element that it updated may depend on the last subscript.
fn split(
    update: &mut Statement,
    (load, store, operation): Update,
    depth: usize,
    subscripts: &[PwAff],
    arrays: &mut IndexMap<String, Array>,
    b: Builder,
) -> [Statement; 2] {
    let (kind, rank, target) =
        (update.body[store].kind, update.domain.rank(), update.body[store].access().expect("a store").element.clone());
    let name = add_array(arrays, "S_partial", Array::allocated(Storage::Nest, kind, vec![None; subscripts.len()]));
    let coordinates = |of: &Set, range: Range<usize>| Vec::from_iter(range.map(|at| of.coordinate(at)));
    let element =
        |of: &Set, subscripts: &[PwAff]| Access::new(Map::from_outputs(of, subscripts).named(Dim::Out, &name));
    let partial = |of: &Set| element(of, &coordinates(of, depth..of.rank()));

    // A partial result with no term does no harm, unless the total has none.
    let slots = Map::from_outputs(&update.domain, &[&coordinates(&update.domain, 0..depth), subscripts].concat());
    let some_term = update.domain.project_out(Dim::Out, depth, rank - depth).add_dims(Dim::Out, subscripts.len());
    let slots = update.domain.apply(&slots).remove_divs().intersect(&some_term.flatten()).coalesce();
    let extra = |prefix: &str| {
        let domain = slots.named(&format!("{prefix}_{name}"));
        let last = std::iter::repeat_n(domain.coordinate(domain.rank() - 1), rank - depth);
        let sample =
            Map::from_outputs(&domain, &Vec::from_iter(coordinates(&domain, 0..depth).into_iter().chain(last)))
                .named(Dim::Out, &update.name());
        let outer = update.time[..depth].iter().map(|value| value.after(&sample));
        let time = outer.chain(coordinates(&domain, depth..domain.rank())).collect();
        let total = Access::new(sample.then(&target).gist_domain(&domain));
        (Statement { domain, order: None, time, body: Vec::new(), location: update.location }, total)
    };
    let ((mut start, _), (mut combine, total)) = (extra("Start"), extra("Combine"));
    let neutral = if operation == CLEARS { "1".into() } else { identity(operation, kind) };
    let neutral = Operation::Constant(b.attr(format_args!("{neutral} : {kind}")));
    start.body = vec![
        Instruction::new(neutral.clone(), &[], kind),
        Instruction::new(Operation::Store(partial(&start.domain)), &[0], kind),
    ];
    let last = update.body[store].inputs().next().expect("the update stores its result");
    let (old, new) = (Operation::Load(total.clone()), Operation::Load(partial(&combine.domain)));
    let is_flag = [CLEARS, SETS].contains(&operation);
    combine.body = [if is_flag { neutral } else { old }, new].map(|first| Instruction::new(first, &[], kind)).into();
    let stored: &[usize] = if is_flag {
        combine.body.push(Instruction::new(Operation::compare(Predicate::Ne), &[1, 0], Scalar::BOOL));
        &[1, 2]
    } else if operation.starts_with("arith.") {
        combine.body.push(Instruction::new(update.body[last].operation.clone(), &[0, 1], kind));
        &[2]
    } else {
        let predicate = Some(if operation == "greater" { GREATER } else { LESS });
        let test = Operation::Pure { name: "arith.cmpf".into(), predicate };
        combine.body.push(Instruction::new(test, &[1, 0], Scalar::BOOL));
        combine.body.push(Instruction::new(Operation::pure("arith.select"), &[2, 1, 0], kind));
        &[3]
    };
    combine.body.push(Instruction::new(Operation::Store(total), stored, kind));
    update.body[load].operation = Operation::Load(element(&update.domain, subscripts));
    update.body[store].operation = Operation::Store(element(&update.domain, subscripts));
    [start, combine]
}
