//! Schedules as a file has them, one vector of times for each instance, to and from the model's tree.

use anyhow::{Result, bail};
use hedra_isl::{Map, PwAff, Set};
use hedra_poly::{Loop, Node, Statement};
use std::collections::BTreeMap;

/// For each statement, the values of its loops with its position wherever the tree branches.
pub fn flatten(nodes: &[Node]) -> Vec<Map> {
    fn walk<'a>(nodes: &'a [Node], path: &[Option<i64>], found: &mut Vec<(&'a Statement, Vec<Option<i64>>)>) {
        for (node, position) in nodes.iter().zip(0..) {
            let path: Vec<_> = path.iter().copied().chain((nodes.len() > 1).then_some(Some(position))).collect();
            match node {
                Node::Loop(inner) => walk(&inner.body, &[&path[..], &[None]].concat(), found),
                Node::Statement(statement) => found.push((statement, path)),
            }
        }
    }
    let mut found = Vec::new();
    walk(nodes, &[], &mut found);
    let times = |(statement, path): (&Statement, Vec<Option<i64>>)| {
        let mut loops = statement.time.iter().cloned();
        let time =
            |step: Option<i64>| step.map(|position| statement.domain.constant(position)).or_else(|| loops.next());
        Map::from_outputs(&statement.domain, &path.into_iter().filter_map(time).collect::<Vec<_>>())
    };
    padded(found.into_iter().map(times).collect())
}

/// The same schedules, with zeros to make them equally long.
pub fn padded(schedules: Vec<Map>) -> Vec<Map> {
    let length = |schedule: &Map| schedule.dim(hedra_isl::Dim::Out);
    let longest = schedules.iter().map(length).max().unwrap_or(0);
    let pad = |schedule: Map| {
        let zero = schedule.domain().constant(0).to_map();
        (length(&schedule)..longest).fold(schedule, |schedule, _| schedule.flat_range_product(&zero))
    };
    schedules.into_iter().map(pad).collect()
}

/// Fails with one pair of accesses to an element, one of them a write, that `schedules` do not keep in order.
pub fn check(statements: &[Statement], schedules: &[Map], assumed: &Set) -> Result<()> {
    for (source, earlier) in statements.iter().zip(schedules) {
        for (sink, later) in statements.iter().zip(schedules) {
            let (Some(first), Some(second)) = (&source.order, &sink.order) else { continue };
            let disordered = first.lex_lt_map(second).subtract(&earlier.lex_lt_map(later)).intersect_params(assumed);
            for a in source.touches() {
                for b in sink.touches().iter().filter(|b| b.array == a.array && (a.writes || b.writes)) {
                    let broken = a.elements.meets(&b.elements).intersect(&disordered);
                    if !broken.is_empty() {
                        let [before, after] = [a.writes, b.writes].map(|writes| if writes { "write" } else { "read" });
                        bail!(
                            "the schedule breaks the {after}-after-{before} dependence from {} to {} through {}, as at {}",
                            source.name(),
                            sink.name(),
                            crate::view::file_name(&a.array),
                            broken.wrap().example().unwrap()
                        );
                    }
                }
            }
        }
    }
    Ok(())
}

/// The tree for statements with their remaining times. Where those are all constants it branches, and else it loops.
pub fn tree(mut timed: Vec<(Statement, &[PwAff])>) -> Vec<Node> {
    if timed.first().is_none_or(|(_, times)| times.is_empty()) {
        return timed.into_iter().map(|(statement, _)| Node::Statement(statement)).collect();
    }
    let nexts: Vec<_> = timed.iter_mut().filter_map(|(_, times)| times.split_off_first()).collect();
    let Some(positions) = nexts.iter().map(|time| time.as_constant()).collect::<Option<Vec<_>>>() else {
        timed.iter_mut().zip(nexts).for_each(|((statement, _), time)| statement.time.push(time.clone()));
        return vec![Node::Loop(Loop::sequential(tree(timed)))];
    };
    let mut branches: BTreeMap<_, Vec<_>> = BTreeMap::new();
    positions.into_iter().zip(timed).for_each(|(position, one)| branches.entry(position).or_default().push(one));
    branches.into_values().flat_map(tree).collect()
}
