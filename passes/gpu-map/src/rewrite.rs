//! Kernels that are written anew, with statements of their own that move tiles in and out of shared memory.
//!
//! They are first built as plain loops, whose order becomes the nest's. Then threads take the loops over a tile, so
//! `poly-check` still holds those against that order.

use crate::kernel::{rebuild, threads};
use crate::plan::Axis;
use crate::{Mapper, align};
use hedra_poly::{Loop, Node, Role, Statement, order_by_tree};

/// A loop over `size` places in a tile, for some threads to share.
pub fn shared_by(threads: i64, size: i64) -> Loop {
    Loop { role: Role::Thread, tile: Some(threads), extent: Some(size), ..Loop::sequential(Vec::new()) }
}

/// Makes each dimension of the instances a loop. The last of them are `loops`, and the statement is put in those.
pub fn in_loops(mut statement: Statement, loops: &[Loop]) -> Node {
    statement.time = (0..statement.domain.rank()).map(|at| statement.domain.coordinate(at)).collect();
    loops.iter().rev().fold(Node::Statement(statement), |inner, outer| Node::Loop(outer.around(vec![inner])))
}

pub fn then_barrier(mut parts: Vec<Node>) -> Vec<Node> {
    if let Some(Node::Loop(last)) = parts.last_mut() {
        last.barrier = true;
    }
    parts
}

pub fn has_kernel(node: &Node) -> bool {
    node.loops().iter().any(|inner| inner.role == Role::Block)
}

/// Spells out the loops of [`shared_by`] under `nodes`, which are inside `depth` loops.
fn share_out(nodes: &mut [Node], depth: usize) {
    for node in nodes {
        let Node::Loop(outer) = node else { continue };
        if outer.role != Role::Thread || outer.tile.is_none() {
            share_out(&mut outer.body, depth + 1);
            continue;
        }
        let chain = outer.chain();
        let axis = |(level, inner): (usize, &&Loop)| {
            let threads = inner.tile.unwrap_or(1);
            let registers = (inner.extent.unwrap_or(1) + threads - 1) / threads;
            // Neighbouring rows go to one thread, which then reads each once.
            Axis { level, threads, registers, run: if inner.only_child().is_some() { registers } else { 1 } }
        };
        let levels = threads(&(depth..).zip(&chain).map(axis).collect::<Vec<_>>(), [], Role::Vector);
        let rebuilt = rebuild(chain[chain.len() - 1].body.clone(), depth..depth + chain.len(), &levels);
        *outer = Loop { barrier: outer.barrier, ..rebuilt };
    }
}

impl Mapper<'_> {
    pub fn rewrite(&mut self, body: &mut Vec<Node>) {
        align::scratch_arrays(body, self.arrays);
        let each = |node: Node| {
            let tiled = match &node {
                Node::Loop(time) if !self.is_diagonal(time, 0) => self.overlap(time),
                _ => None,
            };
            tiled.unwrap_or_else(|| {
                let mut nodes = vec![node];
                align::to_subscripts(&mut nodes, 0);
                nodes
            })
        };
        *body = std::mem::take(body).into_iter().flat_map(each).collect();
        if body.iter().any(has_kernel) {
            order_by_tree(body);
            share_out(body, 0);
        }
        *body = self.stage_lines(body, 0);
    }
}
