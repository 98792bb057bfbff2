//! Keeps the statements that share an expanded array together, a strip at a time.
//!
//!   before: for i, j { s[i][j] = 0 }  for i, j, k { s[i][j] += .. }  for i, j { c[i][j] = f(s[i][j]) }
//!   after:  for floor(i/96) { the same three nests }
//!
//! Then only a strip of the array is alive at once: it stays in the cache, and needs little memory.

use crate::band::Group;
use hedra_deps::{Row, span};
use hedra_isl::{Dim, PwAff};
use hedra_poly::Statement;
use std::cmp::Reverse;
use std::ops::Range;

/// How many elements of a one-dimensional expanded array are alive at once.
const MAX_LIVE_ELEMENTS: i64 = 4096;

/// The subscripts of a statement's accesses to any of `arrays`.
fn subscripts(statement: &Statement, arrays: &[String]) -> Vec<Vec<PwAff>> {
    let accesses =
        statement.body.iter().filter_map(|step| step.access()).filter(|access| arrays.contains(&access.array()));
    accesses.map(|access| access.element.outputs()).collect()
}

/// Cuts a sequence of components into the shortest runs that hold all the users of each expanded array.
pub fn runs(group: &Group, components: &[Vec<usize>]) -> Vec<Range<usize>> {
    let uses =
        |component: &[usize], array: &String| component.iter().any(|&member| group.statements[member].uses(array));
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (position, component) in components.iter().enumerate() {
        let used = group.expanded.iter().filter(|array| uses(component, array));
        let end = 1 + used
            .flat_map(|array| components.iter().rposition(|other| uses(other, array)))
            .max()
            .unwrap_or(position);
        match runs.last_mut().filter(|run| position < run.end) {
            Some(run) => run.end = run.end.max(end),
            None => runs.push(position..end),
        }
    }
    runs
}

/// Returns true if the group has at most two loops around each statement, of which the inner is parallel and runs along
/// rows. It then needs neither register tiles nor lanes across rows, so one row of an expanded array is enough.
fn is_vectorizable_by_row(group: &Group) -> bool {
    let runs_along_rows = |statement: &Statement| {
        let mut accesses = statement.body.iter().filter_map(|instruction| instruction.access());
        accesses.all(|access| {
            access.element.outputs().iter().rev().skip(1).all(|subscript| !subscript.involves_dims(Dim::In, 1, 1))
        })
    };
    let is_shallow = |statement: &Statement| match statement.domain.rank() {
        0 | 1 => true,
        2 => runs_along_rows(statement),
        _ => false,
    };
    let has_parallel_rows = |members: &Vec<usize>| {
        let component = group.part(members);
        component.statements.iter().all(|statement| statement.domain.rank() < 2)
            || component.get_parallel_dimensions()[1]
    };
    group.statements.iter().all(is_shallow) && group.components().iter().all(has_parallel_rows)
}

/// Loops along the leading dimensions of the group's expanded arrays, each with its strip's size. They are parallel,
/// unless those arrays have one dimension: a strip of that only bounds their size, and is too long to be a thread's task.
pub fn strips(group: &Group) -> Vec<(Row, Option<i64>)> {
    let all: Vec<_> = group.statements.iter().map(|statement| subscripts(statement, group.expanded)).collect();
    let rank = all.iter().flatten().map(Vec::len).max();
    let sizes: &[Option<i64>] = match rank {
        Some(1) => &[Some(MAX_LIVE_ELEMENTS)],
        None | Some(0) => &[],
        Some(2) if is_vectorizable_by_row(group) => &[None],
        Some(2) => &[Some(96)],
        Some(3) => &[None, Some(96)],
        Some(_) => &[None, Some(8)],
    };
    let along = |(dimension, &size): (usize, &Option<i64>)| {
        let own: Vec<_> =
            all.iter().map(|accesses| accesses.iter().find_map(|subscripts| subscripts.get(dimension))).collect();
        // A statement that uses no such array takes the same loop of the original program as one that does.
        let mut users: Vec<_> = own.iter().enumerate().filter_map(|(user, value)| Some((user, (*value)?))).collect();
        if rank == Some(1) {
            // Of the users of partial results, only the update is in the loops of the original program.
            users.sort_by_key(|&(user, _)| Reverse(group.statements[user].domain.rank()));
        }
        let &(user, value) = users.first()?;
        let is_same =
            |row: &Row| row[user].involves_dims(Dim::In, 0, row[user].dim(Dim::In)) && row[user].is_equal(value);
        let written = group.written_rows().into_iter().find(is_same)?;
        let row: Row = own.iter().zip(written).map(|(own, written)| own.cloned().unwrap_or(written)).collect();
        let total =
            row.iter().zip(&group.statements).all(|(value, statement)| statement.domain.is_subset(&value.domain()));
        let is_legal = || match rank {
            Some(1) => group.dependences.allows(&row) && !group.dependences.is_parallel(&row),
            _ => group.dependences.is_parallel(&row),
        };
        // Shorter spans would give the loop one iteration.
        let min_span = if rank == Some(1) { MAX_LIVE_ELEMENTS } else { 1 };
        let statement = &group.statements[user];
        let is_needed = || span(statement, statement.time.len(), value, group.assumed).is_none_or(|it| it > min_span);
        (total && is_legal() && is_needed())
            .then(|| (row.iter().map(|value| value.floor_div(size.unwrap_or(1))).collect(), size))
    };
    sizes.iter().enumerate().map_while(along).collect()
}
