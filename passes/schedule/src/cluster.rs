//! Keeps the statements of one source loop together where distributing them would only stream memory twice.
//!
//!   distributed: for i, j { b[i][2j] = a[i][j] }  for i, j { b[i][2j + 1] = -a[i][j] }
//!   clustered:   for i, j { b[i][2j] = a[i][j];  b[i][2j + 1] = -a[i][j] }

use crate::band::Group;
use hedra_isl::{Dim, Map, PwAff};
use hedra_poly::{Instruction, Statement};
use std::cell::LazyCell;

/// The greatest distance, in elements, between accesses that are taken to share cache lines.
const MAX_DISTANCE: i64 = 16;

/// Merges those of `components`, which are in a legal order, that share a source loop and cache lines, and that have the
/// same parallel loops together as apart. The result is in a legal order.
pub fn merge_components(group: &Group, components: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    let lazy_summary = |statement| LazyCell::new(move || Summary::new(statement, group));
    let summaries: Vec<_> = group.statements.iter().map(lazy_summary).collect();
    let can_merge = |first: &[usize], second: &[usize]| {
        let (members, leader) = ([first, second].concat(), &summaries[first[0]]);
        let shares_lines = |by_stores| {
            first.iter().any(|&a| second.iter().any(|&b| summaries[a].shares_cache_lines(&summaries[b], by_stores)))
        };
        let get_parallel_loops = |members| group.part(members).get_parallel_dimensions();
        let is_profitable = || {
            let parallel_loops = get_parallel_loops(&members);
            // Recurrences get lanes across rows, for which each needs all the registers.
            let is_recurrence = !parallel_loops[group.statements[first[0]].domain.rank() - 1];
            [first, second].into_iter().all(|apart| get_parallel_loops(apart) == parallel_loops)
                && (!is_recurrence || shares_lines(true))
        };
        members[1..].iter().all(|&member| summaries[member].has_same_loops(leader))
            && shares_lines(false)
            && group.part(first).has_loops_left()
            && is_profitable()
    };
    let mut clusters: Vec<Vec<usize>> = Vec::new();
    for component in components {
        let is_predecessor = |cluster: &Vec<usize>| {
            group.dependences.ordering().any(|edge| cluster.contains(&edge.source) && component.contains(&edge.sink))
        };
        let earliest = clusters.iter().rposition(is_predecessor).unwrap_or(0);
        match clusters[earliest..].iter_mut().rfind(|cluster| can_merge(cluster, &component)) {
            Some(cluster) => {
                cluster.extend(component);
                cluster.sort_unstable();
            }
            None => clusters.push(component),
        }
    }
    clusters
}

/// A statement's relations, on instances that have no name.
struct Summary {
    /// { instance -> its original time, without its position in the innermost loop }
    loops: Option<Map>,
    streams: Vec<Stream>,
}

/// An access whose element depends on two or more counters.
struct Stream {
    array: String,
    /// The [`hedra_poly::Array::record`] of a struct's field.
    struct_id: Option<i64>,
    subscripts: Vec<PwAff>,
    is_store: bool,
}

impl Stream {
    fn is_close_to(&self, other: &Self) -> bool {
        let is_close = |(dimension, (first, second)): (usize, (&PwAff, &PwAff))| {
            let is_inner =
                dimension + 1 == self.subscripts.len() || self.subscripts[dimension..].iter().all(PwAff::is_cst);
            let distance = first.sub(second).as_constant();
            distance.is_some_and(|distance| distance.abs() <= if is_inner { MAX_DISTANCE } else { 0 })
        };
        if self.array == other.array {
            self.subscripts.iter().zip(&other.subscripts).enumerate().all(is_close)
        } else {
            self.struct_id.is_some() && self.struct_id == other.struct_id
        }
    }
}

impl Summary {
    fn new(statement: &Statement, group: &Group) -> Self {
        let (rank, unname) = (statement.domain.rank(), |map: &Map| map.unnamed(Dim::In));
        let loops = statement.order.as_ref().filter(|order| order.dim(Dim::Out) > 2 * rank).map(|order| {
            let outer = order.project_out(Dim::Out, 2 * rank, order.dim(Dim::Out) - 2 * rank);
            unname(&outer.intersect_domain(&statement.domain))
        });
        let is_stream = |element: &Map| (0..rank).filter(|&at| element.involves_dims(Dim::In, at, 1)).count() >= 2;
        let create_stream = |instruction: &Instruction| {
            let access = instruction.access().filter(|access| is_stream(&access.element))?;
            let (array, subscripts) = (access.array(), unname(&access.element).outputs());
            let struct_id = group.arrays.and_then(|arrays| arrays[&array].record);
            Some(Stream { array, struct_id, subscripts, is_store: instruction.is_store() })
        };
        let instructions = if is_contraction(statement) { &[] } else { &statement.body[..] };
        Self { loops, streams: instructions.iter().filter_map(create_stream).collect() }
    }

    fn has_same_loops(&self, other: &Self) -> bool {
        let Some((a, b)) = self.loops.as_ref().zip(other.loops.as_ref()) else { return false };
        a.dim(Dim::In) == b.dim(Dim::In) && a.is_equal(b)
    }

    /// With `by_stores`, loads do not count.
    fn shares_cache_lines(&self, other: &Self, by_stores: bool) -> bool {
        let counts = |stream: &&Stream| stream.is_store || !by_stores;
        self.streams.iter().filter(counts).any(|a| other.streams.iter().filter(counts).any(|b| a.is_close_to(b)))
    }
}

/// Returns true if `statement` could be tiled in registers, which it must be alone in its loops for.
fn is_contraction(statement: &Statement) -> bool {
    let rank = statement.domain.rank();
    let Some((_, store)) = statement.update().filter(|_| rank >= 3) else { return false };
    let accumulator = &statement.body[store].access().expect("a store is an access").element;
    let is_reused = |element: &Map| (0..rank).any(|at| !element.involves_dims(Dim::In, at, 1));
    let mut accesses = statement.body.iter().filter_map(|instruction| instruction.access());
    let is_dense = accumulator
        .outputs()
        .last()
        .is_some_and(|last| (0..rank).any(|at| last.sub(&statement.domain.coordinate(at)).is_cst()));
    is_dense && accesses.all(|access| is_reused(&access.element))
}
