//! Reads a nest function of the llvm dialect: finds its loops and counters, and follows its branches.

use crate::nest::{Nest, NodeId, PlaceId};
use crate::swaps::Swaps;
use crate::{Raised, refuse};
use hedra_bridge::{Block, Builder, Op, Value};
use hedra_cfg::Cfg;
use hedra_poly::{Declined, Machine};
use indexmap::{IndexMap, IndexSet};

/// Replaces the body of a nest function by its model.
pub fn raise(function: Op, least_depth: usize) -> Raised<()> {
    let blocks: IndexSet<_> = function.blocks(0).into_iter().collect();
    let last = |block: usize| blocks[block].terminator().expect("a block has a terminator");
    let successors = |block| last(block).successors().iter().filter_map(|next| blocks.get_index_of(next)).collect();
    let cfg = Cfg::new((0..blocks.len()).map(successors).collect(), |block| last(block).is("llvm.unreachable"));
    if !cfg.is_reducible || cfg.loops.iter().any(|found| found.latches.len() > 1) {
        return refuse(function.location(), Declined::IrregularControlFlow);
    }
    let arguments = function.body().arguments();
    let names =
        function.attr("hedra.names").into_iter().flat_map(|names| names.elements()).filter_map(|name| name.as_text());
    let names: IndexMap<_, _> = arguments.iter().copied().zip(names).collect();
    let hidden_loops = |op: Op| {
        let moves =
            op.name().starts_with("llvm.intr.mem") || op.text("callee").is_some_and(|callee| callee == "calloc");
        if moves { Some(crate::blocks::MOST_LOOPS) } else { crate::allocatables::assigned_rank(op) }
    };
    let depth = cfg.order.iter().map(|&block| {
        cfg.loop_of[block].map_or(0, |index| cfg.loops[index].depth)
            + blocks[block].ops().into_iter().filter_map(hidden_loops).max().unwrap_or(0)
    });
    let depth = depth.max().unwrap_or(0);
    let always = least_depth == 1;
    let mut in_loops = cfg.loops.iter().flat_map(|found| &found.blocks).flat_map(|&block| blocks[block].ops());
    let least_depth = match cfg.loops.iter().all(|found| found.depth < least_depth) {
        true if cfg.loops.len() == 1 && in_loops.any(counts_in_a_bin) => 1,
        true => usize::MAX,
        false => least_depth,
    };
    let (first, machine) = (function.body().ops()[0], Machine::of(function));
    let swaps = Swaps::find(&blocks, &cfg);
    let scop = crate::build(Builder::before(first).at(function.location()), depth, least_depth, |nest| {
        (nest.names, nest.always) = (names.clone(), always);
        let per_argument = |name| {
            let numbers =
                function.attr(name).into_iter().flat_map(|list| list.elements()).filter_map(|entry| entry.as_int());
            arguments.iter().copied().zip(numbers).filter(|&(_, number)| number >= 0).collect()
        };
        (nest.readable, nest.fields) = (per_argument("hedra.readable"), per_argument("hedra.fields"));
        nest.restricted = per_argument("hedra.restricted");
        let (values, edges, joins) = Default::default();
        Reader { nest, blocks: &blocks, cfg: &cfg, swaps: &swaps, first, machine, values, edges, joins }.level(None)
    })?;
    let scop = crate::dead::mark(scop, function);

    let holder = Builder::before(function)
        .op("llvm.func", &[])
        .region(&arguments.iter().map(|value| value.kind()).collect::<Vec<_>>())
        .build();
    let b = Builder::at_end(holder.body(), function.location());
    function.body().ops().into_iter().take_while(|&op| op != first).for_each(|op| b.adopt(op));
    b.op("llvm.return", &[scop.op.result()]).build();
    arguments.iter().zip(holder.body().arguments()).for_each(|(old, new)| old.replace_uses_with(new));
    function.take_body(holder);
    holder.erase();
    function.remove_attr("hedra.names");
    function.remove_attr("hedra.readable");
    function.remove_attr("hedra.fields");
    function.remove_attr("hedra.restricted");
    function.remove_attr("hedra.inside");
    Ok(())
}

/// Whether `op` ends `h[..] += ..` on integers with a subscript from data, which is worth threads in a single loop.
fn counts_in_a_bin(op: Op) -> bool {
    fn is_loaded(value: Value, depth: usize) -> bool {
        let Some(op) = value.defining_op().filter(|_| depth > 0) else { return false };
        op.is("llvm.load") || op.operands().into_iter().any(|operand| is_loaded(operand, depth - 1))
    }
    let (true, [value, address]) = (op.is("llvm.store"), &op.operands()[..]) else { return false };
    let terms = value.defining_op().filter(|sum| sum.is("llvm.add")).map(Op::operands).unwrap_or_default();
    let subscript =
        address.defining_op().filter(|gep| gep.is("llvm.getelementptr")).and_then(|gep| gep.operands().get(1).copied());
    terms.iter().filter_map(|term| term.defining_op()).any(|load| load.is("llvm.load") && load.operand(0) == *address)
        && subscript.is_some_and(|subscript| is_loaded(subscript, 5))
}

/// A branch into a block.
#[derive(Clone)]
pub struct Edge {
    pub from: usize,
    pub place: PlaceId,
    arguments: Vec<Value>,
}

pub struct Reader<'a> {
    pub nest: &'a mut Nest,
    pub blocks: &'a IndexSet<Block>,
    pub cfg: &'a Cfg,
    pub swaps: &'a Swaps,
    /// The function's own first op. The model is built before it.
    first: Op,
    machine: Machine,
    pub values: IndexMap<Value, NodeId>,
    /// By the block that they lead to.
    pub edges: IndexMap<usize, Vec<Edge>>,
    /// The blocks that run exactly when an earlier place does.
    joins: IndexMap<usize, PlaceId>,
}

/// What a terminator passes to each of its successors.
pub fn passed(last: Op) -> Vec<Vec<Value>> {
    let mut operands = last.operands().into_iter().skip(usize::from(last.is("llvm.cond_br")));
    last.successors().iter().map(|next| operands.by_ref().take(next.arguments().len()).collect()).collect()
}

impl Reader<'_> {
    pub fn node(&mut self, value: Value) -> Raised<NodeId> {
        match self.values.get(&value) {
            Some(&node) => Ok(self.nest.visible(node)),
            None => self.nest.outer(value),
        }
    }

    /// Reads the blocks of one loop, or of none, and the loops directly inside.
    pub fn level(&mut self, level: Option<usize>) -> Raised<()> {
        for &block in self.cfg.order.iter().filter(|&&block| !self.cfg.is_error[block]) {
            let found = self.cfg.loop_of[block].map(|index| (index, &self.cfg.loops[index]));
            match found {
                Some((index, inner)) if inner.header == block && inner.parent == level => self.any_loop(index)?,
                _ if self.cfg.loop_of[block] != level => {}
                Some((_, inner)) if inner.header == block => self.ops(block)?,
                _ => {
                    let values = self.enter(block)?;
                    self.values.extend(self.blocks[block].arguments().into_iter().zip(values));
                    self.ops(block)?;
                }
            }
        }
        Ok(())
    }

    /// Moves to where the edges so far into `block` meet, and returns the values of its arguments.
    pub fn enter(&mut self, block: usize) -> Raised<Vec<NodeId>> {
        let Some(edges) = self.edges.swap_remove(&block) else { return Ok(Vec::new()) };
        let places: Vec<_> = edges.iter().map(|edge| edge.place).collect();
        self.nest.here = self.joins.get(&block).copied().unwrap_or_else(|| self.nest.join(&places));
        let argument = |position: usize| {
            let incoming = edges
                .iter()
                .map(|edge| Ok((edge.place, self.node(edge.arguments[position])?)))
                .collect::<Raised<Vec<_>>>()?;
            Ok(self.nest.merge(&incoming))
        };
        (0..edges[0].arguments.len()).map(argument).collect()
    }

    fn ops(&mut self, block: usize) -> Raised<()> {
        self.joins.extend(self.cfg.join_after(block).map(|join| (join, self.nest.here)));
        let first = self.first;
        for op in self.blocks[block].ops().into_iter().skip_while(|&op| block == 0 && op != first) {
            self.nest.current_op = Some(op);
            if op.location().file_and_line().is_some_and(|(_, line)| line > 0) {
                self.nest.location = op.location();
            }
            match op.name().as_str() {
                "llvm.br" | "llvm.cond_br" => self.branch(block, op)?,
                "llvm.return" => {}
                "llvm.load" if let Some(node) = self.swapped_load(op)? => drop(self.values.insert(op.result(), node)),
                _ => {
                    let operands =
                        op.operands().into_iter().map(|operand| self.node(operand)).collect::<Raised<Vec<_>>>()?;
                    let result = self.nest.llvm_op(op, &operands, &self.machine)?;
                    self.values.extend(op.results().pop().zip(result));
                    self.note_swap(op);
                }
            }
        }
        Ok(())
    }

    fn branch(&mut self, block: usize, op: Op) -> Raised<()> {
        let (targets, here) = (&self.cfg.successors[block], self.nest.here);
        let mut places = vec![here; targets.len()];
        match (op.is("llvm.cond_br"), targets.iter().position(|&target| self.cfg.is_error[target])) {
            (true, Some(error)) => {
                let condition = self.node(op.operand(0))?;
                self.nest.require(condition, error == 1);
            }
            (true, None) => {
                let condition = self.node(op.operand(0))?;
                places = self.nest.branch(condition).into();
            }
            (false, _) => {}
        }
        for ((&target, place), arguments) in targets.iter().zip(places).zip(passed(op)) {
            if !self.cfg.is_error[target] {
                self.edges.entry(target).or_default().push(Edge { from: block, place, arguments });
            }
        }
        Ok(())
    }
}
