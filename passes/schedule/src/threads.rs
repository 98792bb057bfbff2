//! Gives threads the outermost loops that carry no dependence and hold another loop.
//!
//! Loops over tiles that are perfectly nested in such a loop join it. Whether threads pay is decided at run time.

use crate::row_at;
use hedra_bridge::Pass;
use hedra_deps::{Dependences, span};
use hedra_isl::Set;
use hedra_poly::{Loop, Node, Role, Statement, Target, transform};

/// A loop in a tile with more iterations than this runs over a whole dimension of constant size.
const MAX_TILE_SPAN: i64 = 1024;

pub static PARALLELIZE: Pass = Pass {
    name: "poly-parallelize",
    summary: "Share the outermost parallel loops among CPU threads",
    options: &[],
    run: |root, _| {
        transform(root, Some(Target::Cpu), "poly-parallelize", |scop| {
            if scop.is_ordered() {
                mark(&mut scop.body, 0, false, &scop.assumed);
            }
        })
    },
};

fn is_parallel(candidate: &Loop, depth: usize, assumed: &Set) -> bool {
    let statements = candidate.statements();
    candidate.role == Role::Sequential
        && Dependences::between(&statements, depth, assumed).is_parallel(&row_at(&statements, depth))
}

fn mark(nodes: &mut [Node], depth: usize, in_tile: bool, assumed: &Set) {
    for node in nodes {
        let Node::Loop(outer) = node else { continue };
        // One tile is too little to share.
        let holds_loop = outer.loops().len() > 1 || outer.statements().iter().any(|statement| statement.has_loop());
        let is_long = |statement: &&Statement| {
            statement.time[depth..]
                .iter()
                .any(|value| span(statement, depth, value, assumed).is_none_or(|span| span > MAX_TILE_SPAN))
        };
        let is_large = outer.tile.is_some() || (holds_loop && (!in_tile || outer.statements().iter().any(is_long)));
        if !(is_large && is_parallel(outer, depth, assumed)) {
            mark(&mut outer.body, depth + 1, in_tile || outer.tile.is_some(), assumed);
            continue;
        }
        outer.role = Role::Parallel;
        let (mut current, mut level) = (outer, depth + 1);
        while let [Node::Loop(inner)] = &mut current.body[..] {
            if !(inner.chain().iter().any(|below| below.tile.is_some()) && is_parallel(inner, level, assumed)) {
                break;
            }
            inner.role = Role::Parallel;
            (current, level) = (inner, level + 1);
        }
    }
}
