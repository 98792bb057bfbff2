//! Folds a reduction's loops onto rows and columns of partial results, enough of them to fill a GPU.
//!
//!   before: for i, j { t += a[i][j] }                   for i { t += a[i] }
//!   after:  for i/64, i%64, j { t += a[i][j] }          for i/262144, i/4096%64, i%4096 { t += a[i] }
//!
//! The order stays as it was. The last two loops then pick the partial result, so there are at most 64 rows of those.

use hedra_deps::{Dependences, span};
use hedra_isl::Set;
use hedra_poly::{Loop, Node, Operation, Statement, statements_mut};

const ROWS: i64 = 64;
const COLUMNS: i64 = 4096;

/// Cuts the loop under `outer` that gives the update called `name` its rows, if that is parallel. `outer` is inside
/// `depth` loops, and `totals` are the arrays that its reductions add to.
pub fn fold(outer: &mut Loop, depth: usize, name: &str, totals: &[String], assumed: &Set) {
    let holds = |all: &[&Statement]| all.iter().position(|statement| statement.name() == name);
    let all = outer.statements();
    let update = all[holds(&all).expect("the update is in the loop")];
    let (loops, value) = (update.time.len() - depth, &update.time[depth]);
    if loops > 2 {
        if let Some(Node::Loop(inner)) = outer.body.iter_mut().find(|node| holds(&node.statements()).is_some()) {
            fold(inner, depth + 1, name, totals, assumed);
        }
        return;
    }
    let digits: &[_] = if loops == 1 { &[ROWS, COLUMNS] } else { &[ROWS] };
    let is_long = span(update, depth, value, assumed).is_none_or(|trips| trips > digits[digits.len() - 1]);
    // The other statements get these loops too, which would hide a product or a stencil's time.
    let is_deepest = all.iter().all(|other| other.time.len() <= update.time.len());
    if !(is_long && is_deepest && is_parallel_without(totals, &all, depth, assumed)) {
        return;
    }
    for &size in digits.iter().rev() {
        for statement in statements_mut(&mut outer.body) {
            let value = statement.time[depth].clone();
            statement.time.splice(depth..=depth, [value.floor_div(size), value.modulo(size)]);
        }
        outer.body = vec![Node::Loop(Loop::sequential(std::mem::take(&mut outer.body)))];
    }
}

fn is_parallel_without(totals: &[String], all: &[&Statement], level: usize, assumed: &Set) -> bool {
    let mut others: Vec<_> = all.iter().copied().cloned().collect();
    for step in others.iter_mut().flat_map(|statement| &mut statement.body) {
        if step.access().is_some_and(|access| totals.contains(&access.array())) {
            step.operation = Operation::pure("unused");
        }
    }
    let row: Vec<_> = others.iter().map(|statement| statement.time[level].clone()).collect();
    Dependences::between(&others.iter().collect::<Vec<_>>(), level, assumed).is_parallel(&row)
}
