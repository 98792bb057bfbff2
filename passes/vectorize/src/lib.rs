//! Chooses what runs in vector lanes and in registers.
//!
//!   before: for j { for i { x[j] += a[i][j] } }
//!   after:  for floor(j/256) { for i { vector j { x[j] += a[i][j] } } }
//!
//! A parallel loop may sink through any loops inside it, so each statement gets the parallel loop that suits its
//! accesses best. No sum is reordered: lanes and unrolled copies always belong to different elements.

mod registers;
mod sink;
mod strips;

use hedra_bridge::Pass;
use hedra_isl::Set;
use hedra_poly::{Array, Loop, Machine, Node, Role, Target, transform};
use hedra_tile::Contraction;
use indexmap::IndexMap;

pub static VECTORIZE: Pass = Pass {
    name: "poly-vectorize",
    summary: "Put parallel loops in vector lanes, tile in registers, pack operands and hold accumulators",
    options: &[],
    run: |root, _| {
        transform(root, Some(Target::Cpu), "poly-vectorize", |scop| {
            let untouched = scop
                .body
                .iter()
                .flat_map(Node::loops)
                .all(|inner| matches!(inner.role, Role::Sequential | Role::Parallel));
            if untouched && scop.is_ordered() {
                let mut vectorizer =
                    Vectorizer { assumed: &scop.assumed, arrays: &mut scop.arrays, machine: Machine::of(scop.op) };
                scop.body = vectorizer.nodes(std::mem::take(&mut scop.body), 0);
            }
        })
    },
};

struct Vectorizer<'a> {
    assumed: &'a Set,
    arrays: &'a mut IndexMap<String, Array>,
    machine: Machine,
}

impl Vectorizer<'_> {
    fn nodes(&mut self, nodes: Vec<Node>, depth: usize) -> Vec<Node> {
        nodes
            .into_iter()
            .flat_map(|node| if let Node::Loop(outer) = node { self.outer_loop(outer, depth) } else { vec![node] })
            .collect()
    }

    fn outer_loop(&mut self, mut outer: Loop, depth: usize) -> Vec<Node> {
        if let Some(contraction) =
            Contraction::find(&outer, depth, self.arrays, self.assumed).filter(|found| found.others.is_empty())
        {
            return self.register_tile(&outer, depth, &contraction);
        }
        let has_contraction = outer.only_child().is_some_and(|inner| {
            inner
                .chain()
                .iter()
                .zip(depth + 1..)
                .any(|(below, level)| Contraction::find(below, level, self.arrays, self.assumed).is_some())
        });
        if !has_contraction && let Some(plan) = self.plan_sink(&outer, depth) {
            return self.sink(outer, depth, &plan);
        }
        outer.body = self.nodes(outer.body, depth + 1);
        if outer.loops().len() == 1 {
            hedra_stage::hold(&mut outer, depth, self.assumed);
        }
        vec![Node::Loop(outer)]
    }
}
