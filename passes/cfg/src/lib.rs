//! Dominators and natural loops of a control-flow graph whose blocks are numbers.
//!
//! Knows no IR, so extraction (LLVM) and raising (MLIR) see the same loops.

use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use std::collections::BTreeSet;

pub struct Loop {
    pub header: usize,
    pub latches: Vec<usize>,
    pub blocks: BTreeSet<usize>,
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: usize,
}

pub struct Cfg {
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
    /// The reachable blocks, each after those that dominate it. Block 0 is the entry.
    pub order: Vec<usize>,
    /// Outer loops come first.
    pub loops: Vec<Loop>,
    /// The innermost loop around each block.
    pub loop_of: Vec<Option<usize>>,
    /// The blocks that only report an error: they lead straight to a stop, and are no loop's only way out.
    pub is_error: Vec<bool>,
    /// Whether every cycle is a natural loop.
    pub is_reducible: bool,
    rank: Vec<usize>,
    dominators: Dominators<NodeIndex>,
    post_dominators: Dominators<NodeIndex>,
}

fn graph(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    for _ in 0..count {
        graph.add_node(());
    }
    graph.extend_with_edges(edges.map(|(from, to)| (NodeIndex::new(from), NodeIndex::new(to))));
    graph
}

impl Cfg {
    /// `stops` tells which blocks end the program or unwind.
    pub fn new(successors: Vec<Vec<usize>>, stops: impl Fn(usize) -> bool) -> Self {
        let count = successors.len();
        let forward = graph(count, (0..count).flat_map(|from| successors[from].iter().map(move |&to| (from, to))));
        let mut order: Vec<_> = DfsPostOrder::new(&forward, 0.into()).iter(&forward).map(NodeIndex::index).collect();
        order.reverse();
        let (mut rank, mut predecessors) = (vec![usize::MAX; count], vec![Vec::new(); count]);
        for (position, &block) in order.iter().enumerate() {
            rank[block] = position;
            successors[block].iter().for_each(|&next| predecessors[next].push(block));
        }
        predecessors.iter_mut().for_each(Vec::dedup);
        let dominators = simple_fast(&forward, 0.into());
        let mut cfg = Self {
            successors,
            predecessors,
            order,
            loops: Vec::new(),
            loop_of: vec![None; count],
            is_error: vec![false; count],
            is_reducible: true,
            rank,
            post_dominators: dominators.clone(),
            dominators,
        };
        cfg.find_loops();
        cfg.find_errors(stops);
        cfg.find_post_dominators();
        cfg
    }

    fn find_loops(&mut self) {
        for header in self.order.clone() {
            let retreating = self.predecessors[header].iter().filter(|&&from| self.rank[from] >= self.rank[header]);
            let (latches, side_entries): (Vec<usize>, Vec<_>) =
                retreating.partition(|&&from| self.dominates(header, from));
            self.is_reducible &= side_entries.is_empty();
            if latches.is_empty() {
                continue;
            }
            let (mut blocks, mut pending) = (BTreeSet::from([header]), latches.clone());
            while let Some(block) = pending.pop() {
                if blocks.insert(block) {
                    pending.extend(&self.predecessors[block]);
                }
            }
            let parent = self.loop_of[header];
            blocks.iter().for_each(|&block| self.loop_of[block] = Some(self.loops.len()));
            let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
            self.loops.push(Loop { header, latches, blocks, parent, depth });
        }
    }

    fn find_errors(&mut self, stops: impl Fn(usize) -> bool) {
        for &block in self.order.iter().rev() {
            let next = &self.successors[block];
            self.is_error[block] =
                if next.is_empty() { stops(block) } else { next.iter().all(|&to| self.is_error[to]) };
        }
        for index in 0..self.loops.len() {
            let exits = self.exits(index);
            let doomed: Vec<_> = exits.iter().map(|&(_, to)| self.short_way_to_errors(to)).collect();
            if doomed.iter().any(Option::is_none) {
                doomed.into_iter().flatten().flatten().for_each(|block| self.is_error[block] = true);
            }
        }
        for index in 0..self.loops.len() {
            let exits = self.exits(index);
            if !self.is_error[self.loops[index].header] && exits.iter().all(|&(_, to)| self.is_error[to]) {
                exits.iter().for_each(|&(_, to)| self.is_error[to] = false);
            }
        }
    }

    /// The blocks from `start` on, if they are few and all end in errors. LLVM leaves a copy of an inner loop so,
    /// for the iteration that will fail a bounds check.
    fn short_way_to_errors(&self, start: usize) -> Option<Vec<usize>> {
        const MOST_BLOCKS: usize = 8;
        let (mut blocks, mut pending) = (Vec::new(), vec![start]);
        while let Some(block) = pending.pop() {
            if self.is_error[block] || blocks.contains(&block) {
                continue;
            }
            let is_nested = self.loop_of[block].is_some_and(|index| self.loops[index].depth > 1);
            if is_nested || self.successors[block].is_empty() || blocks.len() == MOST_BLOCKS {
                return None;
            }
            blocks.push(block);
            pending.extend(&self.successors[block]);
        }
        Some(blocks)
    }

    fn find_post_dominators(&mut self) {
        let end = self.successors.len();
        let edges = self.order.iter().flat_map(|&block| {
            let next: Vec<_> = self.normal_successors(block).collect();
            if next.is_empty() { vec![(end, block)] } else { next.into_iter().map(|to| (to, block)).collect() }
        });
        self.post_dominators = simple_fast(&graph(end + 1, edges), NodeIndex::new(end));
    }

    pub fn normal_successors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.successors[block].iter().copied().filter(|&to| !self.is_error[to])
    }

    /// The edges that leave a loop.
    pub fn exits(&self, index: usize) -> Vec<(usize, usize)> {
        let blocks = &self.loops[index].blocks;
        let edges = blocks.iter().flat_map(|&from| self.successors[from].iter().map(move |&to| (from, to)));
        edges.filter(|(_, to)| !blocks.contains(to)).collect()
    }

    /// A block's position in [`Cfg::order`].
    pub fn rank(&self, block: usize) -> usize {
        self.rank[block]
    }

    pub fn dominator(&self, block: usize) -> Option<usize> {
        self.dominators.immediate_dominator(NodeIndex::new(block)).map(NodeIndex::index)
    }

    pub fn dominates(&self, first: usize, block: usize) -> bool {
        let chain = std::iter::successors(Some(block), |&block| self.dominator(block));
        chain.take_while(|&block| self.rank[block] >= self.rank[first]).any(|block| block == first)
    }

    /// The nearest block in the same loop that runs exactly when `block` does, errors aside.
    pub fn join_after(&self, block: usize) -> Option<usize> {
        let next = |&block: &usize| {
            let next = self.post_dominators.immediate_dominator(NodeIndex::new(block))?.index();
            (next < self.successors.len()).then_some(next)
        };
        let level = self.loop_of[block];
        let inside = |&other: &usize| level.is_none_or(|index| self.loops[index].blocks.contains(&other));
        let join =
            std::iter::successors(next(&block), next).take_while(inside).find(|&other| self.loop_of[other] == level)?;
        self.dominates(block, join).then_some(join)
    }
}
