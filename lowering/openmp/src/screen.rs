//! How much work a nest needs to pay. Those that loops of fixed length show not to are given up before any pass spends
//! time on them:
//!
//!   for (i = 0; i < n; i++) for (k = 0; k < 3; k++) ..     a single loop, once LLVM has unrolled the inner one
//!   for (i = 0; i < 8; i++) for (j = 0; j < 16; j++) ..    never enough work for the guard

use anyhow::Result;
use hedra_bridge::{Op, Options, Pass};
use hedra_loops::LeastWork;
use hedra_poly::{Declined, Node, Role, Scop, Statement, abandon, within_budget};

/// With fewer instances than this, the guard and the tile loops cost more than they gain.
const LEAST_WORK: i64 = 4096;
/// The same if the nest calls malloc, for scratch arrays or to sort rows, or keeps nothing in registers.
const LEAST_WORK_WITH_SETUP: i64 = 32_768;
/// The same if one of the deepest statements gains only from caches and threads.
const LEAST_WORK_WITHOUT_LANES: i64 = 1 << 19;
/// As long as a point or a pixel.
const SHORT: i64 = 4;

pub static SCREEN: Pass = Pass {
    name: "poly-screen",
    summary: "Give up nests that are always small, or that have one loop that is not very short",
    options: &[],
    run,
};

fn run(root: Op, _: &Options) -> Result<()> {
    for op in root.find("poly.scop") {
        let scop = Scop::read(op)?;
        within_budget(|| reason(&scop)).into_iter().flatten().for_each(|reason| abandon(op, reason));
    }
    Ok(())
}

/// The most values that each counter takes.
fn extents(statement: &Statement) -> Vec<i64> {
    let extent = |level| {
        let (least, greatest) = statement.domain.coordinate(level).intersect_domain(&statement.domain).bounds();
        greatest?.checked_sub(least?)?.checked_add(1)
    };
    (0..statement.domain.rank()).map(|level| extent(level).unwrap_or(i64::MAX)).collect()
}

fn reason(scop: &Scop) -> Option<Declined> {
    let boxes: Vec<_> = scop.statements().into_iter().map(extents).collect();
    let points = |extents: &Vec<i64>| extents.iter().copied().fold(1, i64::saturating_mul);
    // Many short loops make a long one.
    let is_single = |extents: &Vec<i64>| {
        let mut sorted = extents.clone();
        sorted.sort_unstable();
        sorted.pop();
        points(&sorted) <= SHORT
    };
    if boxes.iter().map(points).fold(0, i64::saturating_add) < LEAST_WORK {
        Some(Declined::AlwaysSmall)
    } else {
        boxes.iter().all(is_single).then_some(Declined::ShortLoops)
    }
}

/// The program's statements that are in no vector or unrolled loop.
fn plain_statements(nodes: &[Node]) -> Vec<&Statement> {
    fn below(node: &Node) -> Vec<&Statement> {
        match node {
            Node::Statement(statement) if statement.order.is_some() => vec![statement],
            Node::Loop(inner) if !matches!(inner.role, Role::Vector | Role::Unrolled) => plain_statements(&inner.body),
            _ => Vec::new(),
        }
    }
    nodes.iter().flat_map(below).collect()
}

pub fn least_work(scop: &Scop) -> LeastWork {
    let uses_heap =
        scop.arrays.values().any(|array| array.table_rank > 0 || (array.base.is_none() && array.rank() > 1));
    let loops = || scop.body.iter().flat_map(Node::loops);
    let has_registers = loops().any(|inner| inner.extent.is_some());
    let has_tiles = loops().any(|inner| inner.role != Role::Vector && inner.tile.is_some());
    let depth = scop.statements().iter().filter(|it| it.order.is_some()).map(|it| it.domain.rank()).max();
    let instances = match plain_statements(&scop.body).iter().any(|plain| Some(plain.domain.rank()) == depth) {
        // Of a substitution, only the small triangles on the diagonal are plain.
        true if has_registers && depth == Some(2) => LEAST_WORK_WITH_SETUP,
        true => LEAST_WORK_WITHOUT_LANES,
        false if uses_heap || !has_registers => LEAST_WORK_WITH_SETUP,
        false => LEAST_WORK,
    };
    // Tiles in time gain nothing while the first-level cache holds a plane, and their bounds slow each short row.
    let repeats_plane = has_tiles && !has_registers && depth > Some(2) && scop.body.iter().any(starts_with_time);
    LeastWork { instances, per_step: if repeats_plane { LEAST_WORK } else { 0 } }
}

fn starts_with_time(node: &Node) -> bool {
    matches!(node, Node::Loop(outer) if outer.role == Role::Sequential && outer.tile.is_some())
}
