//! Builds a new tree of loops for a group of statements.
//!
//!   before: for i { for j { c[i][j] *= b }  for k { for j { c[i][j] += .. } } }
//!   after:  for i, j { c[i][j] *= b }  for i, j, k { c[i][j] += .. }
//!
//! The statements are distributed as far as their dependences allow, unless they share cache lines. Each cycle that remains gets a band of loops,
//! from the rows that the program itself suggests or else from isl's scheduler, and the rest is done again inside.
//! Loops around a branch that skips a loop stay as written.
//! Knows no hardware: sizes, and the order of loops for memory's sake, belong to later passes.

mod band;
mod cluster;
mod fuse;
mod threads;

pub use threads::PARALLELIZE;

use band::Group;
use hedra_bridge::Pass;
use hedra_deps::{Dependences, Row};
use hedra_isl::Set;
use hedra_poly::{Array, Loop, Node, Statement, Storage, Target, into_statements, transform};

pub static SCHEDULE: Pass = Pass {
    name: "poly-schedule",
    summary: "Distribute loops, and put permutable bands (CPU) or parallel loops (GPU) around the cycles that remain",
    options: &[],
    run: |root, _| {
        transform(root, None, "poly-schedule", |scop| {
            if scop.is_ordered() {
                let is_expanded =
                    |array: &Array| scop.target == Target::Cpu && array.storage == Storage::Nest && array.rank() > 0;
                let expanded: Vec<_> =
                    scop.arrays.iter().filter(|(_, array)| is_expanded(array)).map(|(name, _)| name.clone()).collect();
                let goal = if scop.target == Target::Cpu { Goal::Tiles } else { Goal::Parallel };
                let schedule_nodes = |nodes, depth| {
                    let mut group = group_of(into_statements(nodes, depth), &scop.assumed);
                    (group.expanded, group.arrays) = (&expanded, Some(&scop.arrays));
                    plan(group, goal)
                };
                scop.body = schedule_inside_branches(std::mem::take(&mut scop.body), 0, &schedule_nodes);
            }
        })
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// The widest permutable bands, skewed if need be.
    Tiles,
    /// Parallel loops, as far out as they can be.
    Parallel,
    /// The same inside a tile, where only the long latency of floats makes up for running along diagonals.
    Sweeps,
}

/// Keeps the loops that enclose a branch around a loop as written, and gives each run of other nodes, with its depth, to
/// `schedule_nodes`.
fn schedule_inside_branches(
    nodes: Vec<Node>,
    depth: usize,
    schedule_nodes: &dyn Fn(Vec<Node>, usize) -> Vec<Node>,
) -> Vec<Node> {
    let (mut scheduled, mut run) = (Vec::new(), Vec::new());
    for node in nodes {
        match node {
            Node::Loop(outer) if outer.encloses_branch(depth) => {
                scheduled.extend(schedule_nodes(std::mem::take(&mut run), depth));
                let body = schedule_inside_branches(outer.body, depth + 1, schedule_nodes);
                scheduled.push(Node::Loop(Loop { body, ..outer }));
            }
            other => run.push(other),
        }
    }
    scheduled.extend(schedule_nodes(run, depth));
    scheduled
}

/// The loops for `statements`, inside those that they all have times for already.
pub fn schedule(statements: Vec<Statement>, assumed: &Set, goal: Goal) -> Vec<Node> {
    plan(group_of(statements, assumed), goal)
}

/// Permutable loops over the elements that `statements` write, if those are legal.
pub fn element_rows(statements: &[Statement], assumed: &Set) -> Option<Vec<Row>> {
    group_of(statements.into(), assumed).owner_rows()
}

fn group_of(statements: Vec<Statement>, assumed: &Set) -> Group<'_> {
    let depth = statements.first().map_or(0, |statement| statement.time.len());
    let dependences = Dependences::between(&statements.iter().collect::<Vec<_>>(), depth, assumed);
    Group::new(statements, dependences, assumed)
}

fn plan(group: Group, goal: Goal) -> Vec<Node> {
    let inside = |part: Group, loops: Vec<(Row, Option<i64>)>| {
        // Where rows can run side by side, each is best left to keep its own sums in registers.
        let is_parallel = || loops.iter().any(|(row, _)| part.dependences.is_parallel(row));
        let goal = if goal == Goal::Sweeps && is_parallel() { Goal::Tiles } else { goal };
        let body = plan(loops.iter().map(|(row, _)| row).fold(part, Group::inside), goal);
        loops.iter().rev().fold(body, |body, &(_, tile)| vec![Node::Loop(Loop { tile, ..Loop::sequential(body) })])
    };
    let (mut components, mut nodes) = (group.components(), Vec::new());
    if goal != Goal::Parallel && components.len() > 1 {
        components = cluster::merge_components(&group, components);
    }
    for run in fuse::runs(&group, &components).into_iter().map(|run| &components[run]) {
        let mut together = group.part(&run.concat());
        let strips = if run.len() > 1 { fuse::strips(&together) } else { Vec::new() };
        if !strips.is_empty() {
            together.expanded = &[];
            nodes.extend(inside(together, strips));
            continue;
        }
        for component in run.iter().map(|members| group.part(members)) {
            match component.band(goal) {
                rows if rows.is_empty() => nodes.extend(component.statements.into_iter().map(Node::Statement)),
                rows => nodes.extend(inside(component, rows.into_iter().map(|row| (row, None)).collect())),
            }
        }
    }
    nodes
}

/// The values of the loop at `level`.
pub fn row_at(statements: &[&Statement], level: usize) -> Row {
    statements.iter().map(|statement| statement.time[level].clone()).collect()
}
