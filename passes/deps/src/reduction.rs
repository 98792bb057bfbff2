//! Recognises loops that are parallel but for reductions whose order does not matter.

use crate::Dependences;
use hedra_isl::{Dim, Set};
use hedra_poly::{Access, Operation, Statement};

/// Returns `statement` without the load and the store of its accumulator, if it has one along its innermost counter.
pub fn remove_accumulator(statement: &Statement) -> Option<Statement> {
    let innermost = statement.domain.rank().checked_sub(1)?;
    let (mut reduction, mut remainder) = (statement.clone(), statement.clone());
    let is_moving = |access: &Access| access.element.involves_dims(Dim::In, innermost, 1);
    for store in reduction.body.iter_mut().filter(|it| it.is_store() && it.access().is_some_and(is_moving)) {
        store.operation = Operation::pure("unused");
    }
    let (load, store, _) = reduction.commuting_update()?;
    [load, store].into_iter().for_each(|index| remainder.body[index].operation = Operation::pure("unused"));
    Some(remainder)
}

/// Returns true if the loop at `level` around all of `statements` carries no dependence but on their accumulators. It is
/// an estimate for choosing a schedule: other accesses to an accumulator are ignored.
pub fn is_parallel_reduction(statements: &[&Statement], level: usize, assumed: &Set) -> bool {
    let remainders: Vec<_> =
        statements.iter().map(|&it| remove_accumulator(it).unwrap_or_else(|| it.clone())).collect();
    let row: Vec<_> = statements.iter().map(|statement| statement.time[level].clone()).collect();
    Dependences::between(&Vec::from_iter(&remainders), level, assumed).is_parallel(&row)
}
