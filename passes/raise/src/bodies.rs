//! Writes each group of nodes as a statement, in a tree of the original loops.

use crate::arrays::Layout;
use crate::hoist::Hoister;
use crate::nest::{Kind, Nest, NodeId, Target};
use crate::statements::{Group, Groups};
use hedra_isl::{Dim, Map, Set};
use hedra_poly::libm::Errno;
use hedra_poly::{Access, Array, Instruction, Loop, Operand, Operation, Predicate, Scalar, Statement, Storage};
use indexmap::IndexMap;
use std::collections::BTreeMap;

/// What data decides about an access: its guard, and its index in a cell.
type Choice = (Option<NodeId>, Option<Operand>);

impl Groups {
    /// The schedule tree of the original loops.
    pub fn build(
        &self,
        nest: &Nest,
        layout: &Layout,
        assumed: &Set,
        hoister: &mut Hoister,
        arrays: &mut IndexMap<String, Array>,
    ) -> Vec<hedra_poly::Node> {
        let (mut tree, mut open) = (Vec::new(), &[][..]);
        for (number, group) in self.groups.iter().enumerate() {
            let loops = &nest.place_of(*group.effects.first().expect("a group has an effect")).loops[..];
            let counters: Vec<_> = (0..loops.len()).map(|level| format!("i{level}")).collect();
            let all: Vec<_> =
                (0..nest.space.rank()).map(|level| counters.get(level).map_or("0", String::as_str)).collect();
            let embedding = Map::new(format_args!("{{ S{number}[{}] -> [{}] }}", counters.join(", "), all.join(", ")));
            let writer = Writer {
                nest,
                layout,
                assumed,
                saved: &self.saved,
                domain: nest.space.clone(),
                embedding,
                body: Vec::new(),
                operands: IndexMap::new(),
            };
            let mut statement = writer.write(group, hoister, arrays);

            let mut level = &mut tree;
            for (depth, &index) in loops.iter().enumerate() {
                if open.get(depth) != Some(&index) {
                    level.push(hedra_poly::Node::Loop(Loop::sequential(Vec::new())));
                }
                let counter = statement.domain.coordinate(depth);
                statement.time.push(if nest.loops[index].descends { counter.neg() } else { counter });
                let Some(hedra_poly::Node::Loop(inner)) = level.last_mut() else { unreachable!("the loop is open") };
                level = &mut inner.body;
            }
            level.push(hedra_poly::Node::Statement(statement));
            open = loops;
        }
        hedra_poly::order_by_tree(&mut tree);
        tree
    }
}

struct Writer<'a> {
    nest: &'a Nest,
    layout: &'a Layout,
    assumed: &'a Set,
    saved: &'a BTreeMap<NodeId, usize>,
    /// The statement's domain, in the nest's space.
    domain: Set,
    /// { instance -> counters }
    embedding: Map,
    body: Vec<Instruction>,
    operands: IndexMap<NodeId, Operand>,
}

impl Writer<'_> {
    fn write(mut self, group: &Group, hoister: &mut Hoister, arrays: &mut IndexMap<String, Array>) -> Statement {
        let nest = self.nest;
        let acts = |effect: NodeId| {
            if nest.is_effect(effect) { nest.place_of(effect).domain.clone() } else { self.saved_at(effect) }
        };
        let domain = group.effects.iter().fold(nest.space.empty(), |all, &effect| all.union(&acts(effect)));
        self.domain = domain.intersect_params(self.assumed).coalesce();
        let mut nodes: Vec<_> = group.computed.union(&group.fetched).copied().collect();
        nodes.sort_by_cached_key(|&node| nest.turn(node));
        let mut unsaved = Vec::new();
        for (position, &node) in nodes.iter().enumerate() {
            let found = &nest.nodes[node];
            let operand = if group.fetched.contains(&node) {
                let element = self.scalar(arrays, format!("S_saved{node}"), found.scalar);
                self.load(element, &self.saved_for(node), (None, None), found.scalar)
            } else {
                self.compute(node, hoister, arrays)
            };
            self.operands.insert(node, operand);
            unsaved.extend((group.effects.contains(&node) && self.saved.contains_key(&node)).then_some(node));
            // A value from a loop that data ends is saved after that loop.
            let is_open = |(open, inner): (&NodeId, &crate::data_loops::DataLoop)| {
                nodes[..=position].contains(open) && nodes[position + 1..].contains(&inner.again)
            };
            if !unsaved.is_empty() && !nest.data_loops.iter().any(is_open) {
                for node in std::mem::take(&mut unsaved) {
                    let kind = nest.nodes[node].scalar;
                    let element = self.scalar(arrays, format!("S_saved{node}"), kind);
                    self.store(self.operands[&node], element, &self.saved_at(node), (None, None), kind);
                }
            }
        }
        let first_effect = *group.effects.first().expect("a group has an effect");
        for (guard, depth) in nest.get_loop_guards(first_effect) {
            let outer_counters = self.embedding.project_out(Dim::Out, depth, nest.space.rank() - depth);
            let execution = outer_counters.named(Dim::Out, &format!("B{guard}"));
            self.push(Operation::Branch(execution), &[self.operands[&guard]], Scalar::BOOL);
        }
        let domain = self.embedding.intersect_range(&self.domain).domain().gist_params(self.assumed).coalesce();
        let last = group.effects.last().map_or(nest.location, |&effect| nest.nodes[effect].location);
        let location = if last.file_and_line().is_some() { last } else { nest.location };
        Statement { domain, order: None, time: Vec::new(), body: self.body, location }
    }

    /// Where a value is saved.
    fn saved_at(&self, node: NodeId) -> Set {
        let (place, shared, space) = (self.nest.place_of(node), self.saved[&node], &self.nest.space);
        if shared == place.loops.len() {
            return place.domain.clone();
        }
        let signed = |(level, &index): (usize, &usize)| {
            space.coordinate(level).scale(if self.nest.loops[index].descends { -1 } else { 1 })
        };
        let time = Map::from_outputs(space, &place.loops.iter().enumerate().map(signed).collect::<Vec<_>>())
            .intersect_domain(&place.domain);
        let later =
            (0..shared).fold(time.lex_lt_map(&time), |pairs, level| pairs.equate(Dim::In, level, Dim::Out, level));
        place.domain.subtract(&later.domain()).coalesce()
    }

    /// Where, in this statement's loops, a saved value exists.
    fn saved_for(&self, node: NodeId) -> Set {
        let place = self.nest.place_of(node);
        let depth = self.embedding.dim(Dim::In).min(self.saved[&node]);
        place.domain.eliminate(Dim::Out, depth, self.nest.space.rank() - depth)
    }

    fn push(&mut self, operation: Operation, operands: &[Operand], kind: Scalar) -> Operand {
        self.body.push(Instruction { operation, operands: operands.into(), kind });
        Operand::Local(self.body.len() - 1)
    }

    fn constant(&mut self, text: impl std::fmt::Display, kind: Scalar) -> Operand {
        self.push(Operation::Constant(self.nest.b.attr(format_args!("{text} : {kind}"))), &[], kind)
    }

    /// The condition for something that acts in `domain` and under `guard`; `None` if it always does.
    fn condition(&mut self, domain: &Set, guard: Option<NodeId>) -> Option<Operand> {
        let guard = guard.map(|guard| self.operands[&guard]);
        if self.domain.is_subset(domain) {
            return guard;
        }
        let inside = self.push(
            Operation::Value(domain.gist(&self.domain).indicator_function().after(&self.embedding)),
            &[],
            Scalar::I64,
        );
        let zero = self.constant(0, Scalar::I64);
        let differs = Operation::compare(Predicate::Ne);
        let inside = self.push(differs, &[inside, zero], Scalar::BOOL);
        Some(guard.map_or(inside, |guard| {
            let no = self.constant(0, Scalar::BOOL);
            self.push(Operation::pure("arith.select"), &[inside, guard, no], Scalar::BOOL)
        }))
    }

    fn access(&self, element: &Map, domain: &Set) -> Access {
        let restricted = element.intersect_domain(&domain.gist(&self.domain)).intersect_domain(&self.domain);
        let simple = if self.domain.is_subset(domain) && element.wrap().piece_count() == 1 {
            element.clone()
        } else {
            restricted.gist_domain(&self.domain)
        };
        Access::new(self.embedding.then(&simple.coalesce()))
    }

    /// The element of one of the nest's own scalars. One of an odd width is widened.
    fn scalar(&self, arrays: &mut IndexMap<String, Array>, name: String, kind: Scalar) -> Map {
        let element = self.nest.space.to_nothing().named(Dim::Out, &name);
        arrays.entry(name).or_insert(Array::allocated(Storage::Nest, stored_as(kind), Vec::new()));
        element
    }

    /// An array has one type, which may be another of the same width than an access's.
    fn stored_type(&self, element: &Map, kind: Scalar, arrays: &IndexMap<String, Array>) -> Scalar {
        if kind.is_storable() { arrays[&element.name(Dim::Out).unwrap_or_default()].element } else { kind }
    }

    fn reinterpret(&mut self, value: Operand, from: Scalar, to: Scalar) -> Operand {
        if from == to { value } else { self.push(Operation::pure("arith.bitcast"), &[value], to) }
    }

    /// The index of an access in its cell, if its array has cells. `bytes` is the part that data chooses.
    fn index(
        &mut self,
        node: NodeId,
        element: &Map,
        bytes: Option<&Operand>,
        arrays: &IndexMap<String, Array>,
    ) -> Option<Operand> {
        let known = self.layout.indices.get(&node)?.after(&self.embedding);
        let known = self.push(Operation::Value(known), &[], Scalar::I64);
        Some(bytes.map_or(known, |&bytes| {
            let shift =
                self.constant(arrays[&element.name(Dim::Out).unwrap_or_default()].element.bytes().ilog2(), Scalar::I64);
            let chosen = match self.nest.reached_offset(node) {
                Some(_) => bytes,
                None => self.push(Operation::pure("arith.shrsi"), &[bytes, shift], Scalar::I64),
            };
            self.push(Operation::pure("arith.addi"), &[known, chosen], Scalar::I64)
        }))
    }

    /// The operands of an access that follow its value.
    fn choosers(&mut self, domain: &Set, (guard, index): Choice) -> Vec<Operand> {
        let condition = self.condition(domain, guard).or_else(|| index.map(|_| self.constant(1, Scalar::BOOL)));
        condition.into_iter().chain(index).collect()
    }

    fn load(&mut self, element: Map, domain: &Set, choice: Choice, kind: Scalar) -> Operand {
        let operands = self.choosers(domain, choice);
        let value = self.push(Operation::Load(self.access(&element, domain)), &operands, stored_as(kind));
        if kind.is_storable() { value } else { self.push(Operation::pure("arith.trunci"), &[value], kind) }
    }

    fn store(&mut self, value: Operand, element: Map, domain: &Set, choice: Choice, kind: Scalar) -> Operand {
        let value = if kind.is_storable() {
            value
        } else {
            self.push(Operation::pure("arith.extui"), &[value], stored_as(kind))
        };
        let operands = [vec![value], self.choosers(domain, choice)].concat();
        self.push(Operation::Store(self.access(&element, domain)), &operands, stored_as(kind))
    }

    fn compute(&mut self, node: NodeId, hoister: &mut Hoister, arrays: &mut IndexMap<String, Array>) -> Operand {
        let (found, domain, guard) =
            (&self.nest.nodes[node], &self.nest.place_of(node).domain, self.nest.guard_of(node));
        match &found.kind {
            Kind::Int(value) => return self.constant(value, found.scalar),
            Kind::Float(value) => return self.push(Operation::Constant(*value), &[], found.scalar),
            _ if found.is_invariant => return Operand::Outer(hoister.value(node)),
            _ => {}
        }
        let mut operands: Vec<_> = found.operands.iter().map(|operand| self.operands[operand]).collect();
        let mut element = |target: &Target| match target {
            Target::Memory { .. } => self.layout.elements[&node].clone(),
            Target::Variable(number) => self.scalar(arrays, format!("S_carried{number}"), found.scalar),
        };
        let operation = match &found.kind {
            Kind::Load(target) => {
                let element = element(target);
                let stored = self.stored_type(&element, found.scalar, arrays);
                let index = self.index(node, &element, operands.first(), arrays);
                let value = self.load(element, domain, (guard, index), stored);
                return self.reinterpret(value, stored, found.scalar);
            }
            Kind::Store(target) => {
                let element = element(target);
                let stored = self.stored_type(&element, found.scalar, arrays);
                let index = self.index(node, &element, operands.get(1), arrays);
                let value = self.reinterpret(operands[0], found.scalar, stored);
                return self.store(value, element, domain, (guard, index), stored);
            }
            Kind::Value(function) => Operation::Value(function.after(&self.embedding)),
            Kind::Pure { name, predicate, .. } => Operation::Pure { name: name.clone(), predicate: *predicate },
            Kind::Call { callee, errno } => {
                operands.splice(..0, self.condition(domain, guard));
                Operation::Call { callee: callee.clone(), sets_errno: *errno != Errno::Never }
            }
            Kind::Repeat => {
                operands.push(self.condition(domain, guard).unwrap_or_else(|| self.constant(1, Scalar::BOOL)));
                Operation::Repeat
            }
            Kind::Carried => Operation::Carried,
            Kind::Again => Operation::Again,
            _ => {
                if let Some(condition) = self.condition(domain, guard) {
                    let no = self.constant(0, Scalar::BOOL);
                    operands[0] =
                        self.push(Operation::pure("arith.select"), &[condition, operands[0], no], Scalar::BOOL);
                }
                Operation::DomainError
            }
        };
        self.push(operation, &operands, found.scalar)
    }
}

fn stored_as(kind: Scalar) -> Scalar {
    if kind.is_storable() { kind } else { Scalar::Int(kind.bits().next_power_of_two().max(8)) }
}
