//! Buffers that change places through memory, as in `std::swap(a, b)` at the end of each step.
//!
//!   before: for t { .. a.data[i] ..; p = a.data; a.data = b.data; b.data = p }
//!   after:  for t { .. (t % 2 ? B : A)[i] ..; a.data = t % 2 ? A : B; .. }, with A and B loaded before the nest
//!
//! The stores stay, so the guard still tests that nothing else touches those fields.

use crate::llvm_loops::constant;
use crate::llvm_ops::gep_parts;
use crate::nest::{Kind, Nest, NodeId, Target, scalar_of};
use crate::polynomial::Polynomial;
use crate::read_llvm::Reader;
use crate::{Raised, refuse};
use hedra_bridge::{Block, Op, Value};
use hedra_cfg::Cfg;
use hedra_poly::{Declined, Predicate, Scalar};
use indexmap::{IndexMap, IndexSet};

/// A pointer from before the nest, an offset, and the type there.
type Field = (Value, i64, Scalar);

/// The swaps that one outermost loop makes in each iteration.
#[derive(Default)]
pub struct Swaps {
    /// For each load, the fields whose first values it reads in turn.
    loads: IndexMap<Op, Vec<Field>>,
    stores: IndexSet<Op>,
}

/// What a reading has made of them.
#[derive(Default)]
pub struct Swapped {
    /// The loads of first values.
    firsts: IndexSet<NodeId>,
    stores: IndexSet<NodeId>,
}

fn field(address: Value, value: Value, entry: Block) -> Option<Field> {
    let Some(op) = address.defining_op() else {
        return entry.arguments().contains(&address).then_some((address, 0, scalar_of(value)?.0));
    };
    let (size, index) = gep_parts(op).filter(|_| op.is("llvm.getelementptr"))?;
    let (root, offset, scalar) = field(op.operand(0), value, entry)?;
    Some((root, offset.checked_add(size.checked_mul(index.or_else(|| constant(op.operand(1)))?)?)?, scalar))
}

impl Swaps {
    pub fn find(blocks: &IndexSet<Block>, cfg: &Cfg) -> Self {
        (0..cfg.loops.len()).find_map(|index| Self::in_loop(blocks, cfg, index)).unwrap_or_default()
    }

    fn in_loop(blocks: &IndexSet<Block>, cfg: &Cfg, index: usize) -> Option<Self> {
        let found = Some(&cfg.loops[index]).filter(|found| found.parent.is_none())?;
        // Whose value from the start of the iteration each field holds, and each load reads.
        let (mut holds, mut reads) =
            (IndexMap::<Field, Option<Field>>::new(), IndexMap::<Op, (Field, Option<Field>)>::new());
        let mut stores = IndexSet::new();
        // All of an inner loop runs before what follows it.
        let turn = |&block: &usize| {
            let around = cfg.loops.iter().find(|inner| inner.parent == Some(index) && inner.blocks.contains(&block));
            (cfg.rank(around.map_or(block, |inner| inner.header)), cfg.rank(block))
        };
        let mut order: Vec<_> = found.blocks.iter().copied().collect();
        order.sort_by_cached_key(turn);
        for block in order {
            for op in blocks[block].ops() {
                if op.is("llvm.load")
                    && let Some(place) = field(op.operand(0), op.result(), blocks[0])
                {
                    reads.insert(op, (place, holds.get(&place).copied().unwrap_or(Some(place))));
                } else if op.is("llvm.store")
                    && let Some(place) = field(op.operand(1), op.operand(0), blocks[0])
                {
                    (cfg.loop_of[block] == Some(index) && cfg.dominates(block, found.latches[0])).then_some(())?;
                    holds.insert(place, op.operand(0).defining_op().and_then(|load| reads.get(&load)?.1));
                    stores.insert(op);
                }
            }
        }
        let sources: IndexSet<_> = holds.values().copied().collect::<Option<_>>()?;
        let is_permutation = sources.len() == holds.len() && sources.iter().all(|source| holds.contains_key(source));
        reads.retain(|_, (place, _)| holds.contains_key(place));
        let moves_pointer = reads.keys().any(|load| scalar_of(load.result()).is_some_and(|(_, is_pointer)| is_pointer));
        // Once the original has read one of the fields, it must go on to read them all.
        let last_exit =
            cfg.exits(index).into_iter().filter(|&(from, to)| !cfg.is_error[to] && from != found.latches[0]);
        let last_exit = last_exit.map(|(from, _)| cfg.rank(from)).max();
        let first_read = reads.keys().filter_map(|load| Some(cfg.rank(blocks.get_index_of(&load.block()?)?))).min();
        (is_permutation && moves_pointer && last_exit < first_read).then_some(())?;
        let cycle = |first: Field| {
            std::iter::successors(Some(first), |place| holds[place].filter(|&next| next != first)).collect()
        };
        let loads = reads.iter().map(|(&load, &(_, source))| Some((load, cycle(source?)))).collect::<Option<_>>()?;
        Some(Self { loads, stores })
    }
}

impl Reader<'_> {
    /// The value of `op`, if it loads a field that is swapped.
    pub fn swapped_load(&mut self, op: Op) -> Raised<Option<NodeId>> {
        let (Some(cycle), Some((_, is_pointer))) = (self.swaps.loads.get(&op), op.results().pop().and_then(scalar_of))
        else {
            return Ok(None);
        };
        let (nest, mut firsts) = (&mut *self.nest, Vec::new());
        for &(root, offset, scalar) in cycle {
            let (root, [offset, one]) = (nest.outer(root)?, [offset, 1].map(|value| nest.int(value, Scalar::I64)));
            let address = nest.offset(root, offset, one);
            let load = nest.load(address, scalar, is_pointer)?;
            if !nest.is_fixed(load) {
                return refuse(nest.location, Declined::MovingBase);
            }
            nest.fix(load);
            nest.nodes[load].is_invariant = true;
            nest.swapped.firsts.insert(load);
            firsts.push(load);
        }
        // Buffers that change places have the same sizes.
        let is_used = op.result().users().iter().any(|user| !self.swaps.stores.contains(user));
        if is_used && !is_pointer && !nest.nodes[firsts[0]].scalar.is_float() {
            return Ok(nest.assume_equal(&firsts));
        }
        let outermost = nest.places[nest.here].loops[0];
        match nest.rotation(outermost, &firsts) {
            None => refuse(nest.location, Declined::MovingBase),
            node => Ok(node),
        }
    }

    /// Notes the node just made for `op`, if that stores a field that is swapped.
    pub fn note_swap(&mut self, op: Op) {
        self.nest.swapped.stores.extend(self.swaps.stores.contains(&op).then(|| self.nest.nodes.len() - 1));
    }
}

impl Nest {
    fn assume_equal(&mut self, values: &[NodeId]) -> Option<NodeId> {
        for &other in &values[1..] {
            let same = self.compare(Predicate::Eq, values[0], other);
            self.assume_that(same, true)?;
        }
        Some(values[0])
    }

    /// `end - start`, if both take turns between two buffers. Those are assumed to be equally long.
    pub fn swapped_length(&mut self, end: NodeId, start: NodeId) -> Option<NodeId> {
        let sides = |node: NodeId| {
            let found = Some(&self.nodes[node]).filter(|found| found.is_pointer)?;
            let is_select = matches!(&found.kind, Kind::Pure { name, .. } if name == "arith.select");
            <[NodeId; 3]>::try_from(&found.operands[..]).ok().filter(|_| is_select)
        };
        let (end, start) = (sides(end)?, sides(start)?);
        let buffers: IndexSet<_> = end[1..]
            .iter()
            .chain(&start[1..])
            .map(|&side| Some(side).filter(|&side| self.is_fixed(side)))
            .collect::<Option<_>>()?;
        let turn = self
            .condition(end[0])
            .filter(|turn| buffers.len() == 4 && turn.involves_dims(hedra_isl::Dim::Out, 0, turn.rank()))?;
        turn.is_equal(&self.condition(start[0])?).then_some(())?;
        let lengths = [1, 2].map(|side| self.binary("arith.subi", end[side], start[side]));
        self.assume_equal(&lengths)
    }

    fn address_at(&self, node: NodeId) -> Option<&Polynomial> {
        let (Kind::Load(target) | Kind::Store(target)) = &self.nodes[node].kind else { return None };
        if let Target::Memory { address, .. } = target { Some(address) } else { None }
    }

    pub fn is_swapped(&self, address: &Polynomial) -> bool {
        self.swapped.firsts.iter().any(|&first| self.address_at(first) == Some(address))
    }

    /// Whether a base is that of a struct with fields that are swapped.
    pub fn has_swapped_fields(&self, base: Option<usize>) -> bool {
        self.swapped
            .firsts
            .iter()
            .any(|&first| self.address_at(first).is_some_and(|address| self.base_of(address) == base))
    }

    /// Such a struct must be written by the swaps alone, and no later load may be taken for a first value.
    pub fn check_swaps(&self) -> Raised<()> {
        for node in (0..self.nodes.len()).filter(|_| !self.swapped.firsts.is_empty()) {
            let Some(address) = self.address_at(node).filter(|address| self.has_swapped_fields(self.base_of(address)))
            else {
                continue;
            };
            let sees_a_swap = |&store: &NodeId| {
                let Some(written) =
                    self.address_at(store).filter(|written| self.base_of(written) == self.base_of(address))
                else {
                    return false;
                };
                let bytes = -self.nodes[node].scalar.bytes() + 1..self.nodes[store].scalar.bytes();
                let distance = address.sub(written).and_then(|distance| distance.as_constant());
                node >= self.loops[self.place_of(store).loops[0]].nodes.start
                    && distance.is_none_or(|by| bytes.contains(&by))
            };
            let is_known = self.swapped.firsts.contains(&node) || self.swapped.stores.contains(&node);
            if !is_known && (self.is_effect(node) || self.swapped.stores.iter().any(sees_a_swap)) {
                return refuse(self.nodes[node].location, Declined::MovingBase);
            }
        }
        Ok(())
    }
}
