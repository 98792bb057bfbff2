//! Gives a histogram of integers a fixed number of partial copies, which threads can fill.
//!
//!   before: for i, j { h[x[i][j]] += 1 }
//!   after:  p = 0; for c { for i = c, c + 64, .. { for j { p[c][x[i][j]] += 1 } } }  for c, b { if p[c][b]: h[b] += p[c][b] }
//!
//! A bin that the original leaves alone is not touched, since it need not exist.

use crate::reduce::identity;
use hedra_bridge::Builder;
use hedra_isl::{Dim, Map, Set};
use hedra_poly::reduction::atomic_code;
use hedra_poly::{
    Access, Array, Instruction, Loop, Node, Operand, Operation, Predicate, Scalar, Statement, Storage, add_array,
};
use indexmap::IndexMap;

const COPIES: std::ops::RangeInclusive<i64> = 8..=64;
/// In all copies together.
const MOST_BINS: i64 = 1 << 20;
/// The iterations of a single loop that go to one copy in a row.
const RUN: i64 = 4096;

/// The positions of a gather and of the scatter to the same bin, and the operation between them.
pub struct Update {
    pub load: usize,
    pub store: usize,
    pub operation: String,
}

/// Whether two operands have the same value.
fn is_same(body: &[Instruction], a: Operand, b: Operand) -> bool {
    let (Operand::Local(first), Operand::Local(second)) = (a, b) else { return a == b };
    let (first, second) = (&body[first], &body[second]);
    let same_operation = || match (&first.operation, &second.operation) {
        (Operation::Constant(a), Operation::Constant(b)) => a.as_int().is_some() && a.as_int() == b.as_int(),
        (Operation::Value(a), Operation::Value(b)) => a.is_equal(b),
        (Operation::Pure { name, predicate }, Operation::Pure { name: other, predicate: its }) => {
            (name, predicate) == (other, its)
        }
        _ => false,
    };
    let same_operands = || first.operands.iter().zip(&second.operands).all(|(&a, &b)| is_same(body, a, b));
    a == b || (first.kind == second.kind && same_operation() && same_operands())
}

/// If all that the statement does is `h[k] = h[k] op e` on integers, with an `op` under which order does not matter.
pub fn update(statement: &Statement) -> Option<Update> {
    let body = &statement.body;
    let store = statement.only_effect()?;
    let (target, sum) = (body[store].access()?, body[store].inputs().next()?);
    let Operation::Pure { name, .. } = &body[sum].operation else { return None };
    let load =
        body[sum].inputs().find(|&at| body[at].access().is_some_and(|access| access.array() == target.array()))?;
    let uses = |position: usize| body.iter().flat_map(Instruction::inputs).filter(|&input| input == position).count();
    let is_update = atomic_code(name).is_some()
        && body[store].index().is_some()
        && body[store].operands[0] == Operand::Local(sum)
        && (uses(load), uses(sum)) == (1, 1)
        && body[load].access()?.element.is_equal(&target.element)
        && body[load].operands.iter().zip(&body[store].operands[1..]).all(|(&a, &b)| is_same(body, a, b));
    (is_update && !statement.has_loop()).then(|| Update { load, store, operation: name.clone() })
}

fn within_loops(statement: Statement) -> Node {
    (0..statement.time.len()).fold(Node::Statement(statement), |body, _| Node::Loop(Loop::sequential(vec![body])))
}

/// What replaces an outermost loop, if all that it does is to fill histograms.
pub fn split(outer: &Node, arrays: &mut IndexMap<String, Array>, b: Builder) -> Option<Vec<Node>> {
    let statements = outer.statements();
    let updates: Vec<_> = statements.iter().map(|statement| update(statement)).collect::<Option<_>>()?;
    let targets: Vec<_> = statements
        .iter()
        .zip(&updates)
        .map(|(statement, update)| Some(statement.body[update.store].access()?.array()))
        .collect::<Option<_>>()?;
    let touches =
        statements.iter().flat_map(|statement| statement.touches()).filter(|touch| targets.contains(&touch.array));
    let is_plain = |(statement, update): (&&Statement, &Update)| {
        let target = statement.body[update.store].access().expect("it is a store");
        (2..=MOST_BINS / COPIES.start()).contains(&arrays[&target.array()].cell)
            && !target.element.involves_dims(Dim::In, 0, statement.domain.rank())
            && update.operation == updates[0].operation
            && (1..=statement.time.len()).contains(&statement.domain.rank())
    };
    (touches.count() == 2 * updates.len() && statements.iter().zip(&updates).all(is_plain)).then_some(())?;
    Some(statements.iter().zip(&updates).flat_map(|(statement, update)| copies(statement, update, arrays, b)).collect())
}

/// The nests that clear, fill and combine the copies.
fn copies(statement: &Statement, update: &Update, arrays: &mut IndexMap<String, Array>, b: Builder) -> [Node; 3] {
    let (kind, rank) = (statement.body[update.store].kind, statement.domain.rank());
    let target = statement.body[update.store].access().expect("it is a store").element.clone();
    let cell = arrays[&target.name(Dim::Out).unwrap_or_default()].cell;
    let (count, run) = ((MOST_BINS / cell).min(*COPIES.end()), if rank == 1 { RUN } else { 1 });
    let name = add_array(arrays, "S_bins", Array { cell, ..Array::allocated(Storage::Nest, kind, vec![Some(count)]) });
    let own = |domain: &Set| Access::new(domain.coordinate(0).to_map().named(Dim::Out, &name));
    let in_order = |domain: &Set| (0..domain.rank()).map(|level| domain.coordinate(level)).collect();

    // The first counter becomes a copy, a turn of that copy and, in a single loop, a position in the run.
    let inner: String = (1..rank).map(|level| format!(", i{level}")).collect();
    let (tuple, first) = (statement.name(), format!("{}q + {run}c", count * run));
    let source = if rank == 1 {
        format!("{{ {tuple}[c, q, r] -> {tuple}[{first} + r] : 0 <= c < {count} and 0 <= r < {run} }}")
    } else {
        format!("{{ {tuple}[c, q{inner}] -> {tuple}[{first}{inner}] : 0 <= c < {count} }}")
    };
    let mut fill = statement.reindexed(&Map::new(source));
    fill.time = in_order(&fill.domain);
    fill.body[update.load].operation = Operation::Load(own(&fill.domain));
    fill.body[update.store].operation = Operation::Store(own(&fill.domain));

    let each_bin = |prefix: &str, rest: &dyn Fn(&Set) -> Vec<Instruction>| {
        let domain = Set::new(format_args!("{{ {prefix}_{name}[c, b] : 0 <= c < {count} and 0 <= b < {cell} }}"));
        let head = vec![
            Instruction::new(
                Operation::Constant(b.attr(format_args!("{} : {kind}", identity(&update.operation, kind)))),
                &[],
                kind,
            ),
            Instruction::new(Operation::Constant(b.attr("true")), &[], Scalar::BOOL),
            Instruction::new(Operation::Value(domain.coordinate(1)), &[], Scalar::I64),
        ];
        let body = [head, rest(&domain)].concat();
        Statement { time: in_order(&domain), domain, order: None, body, location: statement.location }
    };
    let start = each_bin("Start", &|domain| vec![Instruction::new(Operation::Store(own(domain)), &[0, 1, 2], kind)]);
    let combine = each_bin("Combine", &|domain| {
        let total = Access::new(domain.universe().to_all(&target.range()));
        let differs = Operation::compare(Predicate::Ne);
        vec![
            Instruction::new(Operation::Load(own(domain)), &[1, 2], kind),
            Instruction::new(differs, &[3, 0], Scalar::BOOL),
            Instruction::new(Operation::Load(total.clone()), &[4, 2], kind),
            Instruction::new(Operation::pure(&update.operation), &[5, 3], kind),
            Instruction::new(Operation::Store(total), &[6, 4, 2], kind),
        ]
    });
    [start, fill, combine].map(within_loops)
}
