//! Branches, joins and loops. An affine condition narrows a domain; any other becomes a guard, which masks
//! accesses and calls. Around a loop it also stays a `poly.branch` in each statement.

use crate::nest::{Kind, Loop, Nest, NodeId, Place, PlaceId};
use crate::polynomial::Polynomial;
use crate::{Raised, refuse};
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Declined, Predicate, Scalar};

impl Nest {
    pub fn add_place(&mut self, place: Place) -> PlaceId {
        self.places.push(place);
        self.places.len() - 1
    }

    /// An i1 that is true inside `set`.
    pub fn indicator(&mut self, set: &Set) -> NodeId {
        let (value, zero) = (self.value(set.indicator_function()), self.int(0, Scalar::I64));
        self.compare(Predicate::Ne, value, zero)
    }

    /// `a && b`, where `b` may be poison if `a` is false.
    pub fn both(&mut self, a: Option<NodeId>, b: NodeId) -> NodeId {
        a.map_or(b, |a| {
            let no = self.int(0, Scalar::BOOL);
            self.select(a, b, no)
        })
    }

    /// The places reached from here if `condition` is true, and if it is false.
    pub fn branch(&mut self, condition: NodeId) -> [PlaceId; 2] {
        let here = self.places[self.here].clone();
        let sides = match self.condition(condition) {
            Some(set) => {
                [here.domain.intersect(&set), here.domain.subtract(&set)].map(|side| (side.coalesce(), here.guard))
            }
            None => {
                [condition, self.not(condition)].map(|side| (here.domain.clone(), Some(self.both(here.guard, side))))
            }
        };
        sides.map(|(domain, guard)| self.add_place(Place { loops: here.loops.clone(), domain, guard, ..here }))
    }

    /// An i1 that tells, somewhere in `within`, whether control came by `edge`; `None` if it always does.
    pub fn came_by(&mut self, edge: PlaceId, within: PlaceId) -> Option<NodeId> {
        let (edge, within) = (self.places[edge].clone(), self.places[within].clone());
        let affine =
            (!within.domain.is_subset(&edge.domain)).then(|| self.indicator(&edge.domain.gist(&within.domain)));
        match edge.guard.filter(|_| edge.guard != within.guard) {
            Some(guard) => Some(self.both(affine, guard)),
            None => affine,
        }
    }

    /// The place that any of `edges` leads to.
    pub fn join(&mut self, edges: &[PlaceId]) -> PlaceId {
        let mut joined = self.places[edges[0]].clone();
        joined.domain =
            edges[1..].iter().fold(joined.domain, |all, &edge| all.union(&self.places[edge].domain)).coalesce();
        let agree = edges.iter().all(|&edge| self.places[edge].guard == joined.guard);
        let guard = joined.guard.take().filter(|_| agree);
        self.here = self.add_place(Place { guard, ..joined.clone() });
        if agree {
            return self.here;
        }
        let taken: Option<Vec<_>> = edges.iter().map(|&edge| self.came_by(edge, self.here)).collect();
        let guard = taken.and_then(|taken| taken.into_iter().reduce(|a, b| self.binary("arith.ori", a, b)));
        self.add_place(Place { guard, ..joined })
    }

    /// The value of a phi here.
    pub fn merge(&mut self, incoming: &[(PlaceId, NodeId)]) -> NodeId {
        let (&(_, last), earlier) = incoming.split_last().expect("a phi has an edge");
        earlier.iter().rev().fold(last, |otherwise, &(edge, value)| match self.came_by(edge, self.here) {
            Some(taken) => self.select(taken, value, otherwise),
            None => value,
        })
    }

    /// Assumes that control is never here with counters in `set`.
    pub fn never_in(&mut self, set: &Set) {
        let here = self.places[self.here].clone();
        let place = self.add_place(Place { domain: here.domain.intersect(set), ..here });
        self.facts.unreached.push(place);
    }

    /// Forgets the effects and assumptions of what was read since `start`, as counted by [`Nest::progress`].
    pub fn discard_since(&mut self, [nodes, needs, unreached, blocks]: [usize; 4]) {
        for node in nodes..self.nodes.len() {
            if self.is_effect(node) || matches!(self.nodes[node].kind, Kind::Question(_)) {
                self.nodes[node].kind = Kind::Int(0);
            }
        }
        self.facts.needs.truncate(needs);
        self.facts.unreached.truncate(unreached);
        self.blocks.truncate(blocks);
    }

    pub fn progress(&self) -> [usize; 4] {
        [self.nodes.len(), self.facts.needs.len(), self.facts.unreached.len(), self.blocks.len()]
    }

    /// `to - from`, if that is a polynomial in fixed values.
    pub fn fixed_distance(&mut self, from: NodeId, to: NodeId) -> Option<Polynomial> {
        let [from, to] = [from, to].map(|node| self.commit(node, |nest| nest.integer(node)));
        let distance = to?.polynomial.sub(&from?.polynomial)?;
        Some(distance).filter(|distance| !distance.atoms().any(|atom| self.atom_varies(atom) || self.is_base(atom)))
    }

    /// An i64 that is a polynomial with no bases in it.
    pub fn polynomial_node(&mut self, polynomial: &Polynomial) -> NodeId {
        if let Some(value) = polynomial.as_constant() {
            return self.int(value, Scalar::I64);
        }
        let zero = self.int(0, Scalar::I64);
        polynomial.terms().fold(zero, |sum, (factors, coefficient)| {
            let coefficient = self.int(coefficient, Scalar::I64);
            let term = factors.iter().fold(coefficient, |product, &atom| {
                let factor = self.atom_node(atom);
                self.exact("arith.muli", product, factor)
            });
            self.exact("arith.addi", sum, term)
        })
    }

    /// The value that takes each of `values` in turn, one for each iteration of an open loop.
    pub fn rotation(&mut self, index: usize, values: &[NodeId]) -> Option<NodeId> {
        let turn = self.signed_function(self.loops[index].iteration)?.modulo(values.len() as i64);
        let (&last, earlier) = values.split_last()?;
        Some(earlier.iter().enumerate().rev().fold(last, |otherwise, (position, &value)| {
            let due = self.indicator(&turn.eq_set(&self.space.constant(position as i64)));
            self.select(due, value, otherwise)
        }))
    }

    /// Enters a loop. If a counter with a known start steps by 1 or -1, it is the loop's dimension, and its node
    /// is returned. Otherwise the dimension counts iterations.
    pub fn open_loop(&mut self, counter: Option<(NodeId, i64)>, exact: bool) -> Option<NodeId> {
        let entry = self.places[self.here].clone();
        let counter = counter.and_then(|(start, step)| Some((start, self.signed_function(start)?, step < 0)));
        let (first, descends) =
            counter.as_ref().map_or((self.space.constant(0), false), |(_, first, down)| (first.clone(), *down));
        let dimension = self.space.coordinate(entry.loops.len());
        let iteration = if descends { first.sub(&dimension) } else { dimension.sub(&first) };
        let loops = [entry.loops.as_slice(), &[self.loops.len()]].concat();
        self.here = self.add_place(Place { loops, domain: entry.domain.intersect(&iteration.nonneg_set()), ..entry });
        let start = self.nodes.len();
        let (dimension, first) = (self.value(dimension), self.value(first));
        let iteration = if descends {
            self.exact("arith.subi", first, dimension)
        } else {
            self.exact("arith.subi", dimension, first)
        };
        self.loops.push(Loop { header: self.here, descends, iteration, nodes: start..start, last: None });
        counter.map(|(start, ..)| self.resize(dimension, self.nodes[start].scalar, exact))
    }

    pub fn current_loop(&self) -> usize {
        *self.places[self.here].loops.last().expect("a loop is open")
    }

    /// The value that begins at `start` and grows by the fixed `step` in each iteration of the open loop.
    pub fn induction(&mut self, start: NodeId, step: NodeId, exact: bool) -> NodeId {
        let scalar = self.nodes[start].scalar;
        let iteration = self.resize(self.loops[self.current_loop()].iteration, scalar, exact);
        let growth = self.op("arith.muli", None, &[iteration, step], scalar, exact);
        let node = self.op("arith.addi", None, &[start, growth], scalar, exact);
        self.mark_pointer(node, self.nodes[start].is_pointer)
    }

    /// Ends the loop around `back`, the edge to its next iteration. Each of `exits` becomes an edge of the
    /// enclosing level.
    pub fn close_loop(&mut self, back: PlaceId, exits: &[PlaceId]) -> Raised<Vec<PlaceId>> {
        self.here = back;
        let index = self.current_loop();
        let (header, descends) = (self.places[self.loops[index].header].clone(), self.loops[index].descends);
        if exits.iter().chain([&back]).any(|&edge| self.places[edge].guard != header.guard) {
            return refuse(self.location, Declined::DataDependentExit);
        }
        let level = header.loops.len() - 1;
        let stops = header.domain.subtract(&self.places[back].domain).coalesce();
        let same_outer =
            (0..level).fold(self.space.to_all(&self.space), |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at));
        let later = if descends {
            same_outer.order_lt(Dim::Out, level, Dim::In, level)
        } else {
            same_outer.order_lt(Dim::In, level, Dim::Out, level)
        };
        let ends = stops.eliminate(Dim::Out, level, 1).compute_divs().coalesce();
        let reached = header.domain.intersect(&ends).subtract(&stops.apply(&later)).coalesce();
        for place in self.places.iter_mut().filter(|place| place.loops.contains(&index)) {
            if !place.domain.is_subset(&reached) {
                place.domain = place.domain.intersect(&reached).coalesce();
            }
        }
        let outside = |domain: &Set| Place {
            loops: header.loops[..level].into(),
            domain: domain.eliminate(Dim::Out, level, 1).coalesce(),
            ..header
        };
        let endless = self.add_place(outside(&header.domain.subtract(&ends)));
        self.facts.unreached.push(endless);

        let counters =
            same_outer.intersect_range(&stops).project_out(Dim::Out, level + 1, self.space.rank() - level - 1);
        let counters = counters.project_out(Dim::Out, 0, level);
        let last = if descends { counters.lexmax() } else { counters.lexmin() }.outputs().pop();
        let elsewhere = |last: &PwAff| self.space.constant(0).intersect_domain(&last.domain().complement());
        self.loops[index].last = last
            .map(|last| last.coalesce().gist(&last.domain()))
            .map(|last| last.union_add(&elsewhere(&last)).coalesce());
        self.loops[index].nodes.end = self.nodes.len();
        self.here = self.add_place(outside(&header.domain));
        let exits: Vec<_> = exits.iter().map(|&exit| outside(&self.places[exit].domain)).collect();
        Ok(exits.into_iter().map(|place| self.add_place(place)).collect())
    }

    /// Says, just after a loop at `depth`, that the last value of `node` is in `variable`.
    pub fn survives_in(&mut self, node: NodeId, variable: usize, depth: usize) {
        let loops = &self.place_of(node).loops;
        if loops.len() == depth && !self.is_counted_in(node, loops[depth - 1]) {
            let after = self.read(variable);
            self.survivors.insert(node, after);
        }
    }

    /// `node` as seen from here. A function of a finished loop's counter takes the counter's last value.
    pub fn visible(&mut self, node: NodeId) -> NodeId {
        let (defined, current) = (&self.place_of(node).loops, &self.places[self.here].loops);
        let Some(&finished) = defined.last().filter(|inner| !current.contains(inner)) else { return node };
        if self.nodes[node].is_invariant {
            return node;
        }
        let survivor = match self.survivors.get(&node) {
            Some(&survivor) => survivor,
            None if self.is_counted_in(node, finished) => self.last_value(node, finished),
            None => return node,
        };
        self.visible(survivor)
    }

    /// An inner loop's last value may be asked for, and so made, after the loop around it has been closed.
    fn is_in_loop(&self, node: NodeId, index: usize) -> bool {
        self.loops[index].nodes.contains(&node) || self.place_of(node).loops.contains(&index)
    }

    /// Whether, within a loop, `node` depends on counters alone.
    fn is_counted_in(&self, node: NodeId, index: usize) -> bool {
        let (mut pending, mut seen) = (vec![node], indexmap::IndexSet::new());
        while let Some(node) = pending.pop() {
            if self.is_in_loop(node, index) && seen.insert(node) {
                if matches!(self.nodes[node].kind, Kind::Load(_) | Kind::Call { .. } | Kind::Repeat | Kind::Carried) {
                    return false;
                }
                pending.extend(&self.nodes[node].operands);
            }
        }
        true
    }

    fn last_value(&mut self, node: NodeId, index: usize) -> NodeId {
        let original = self.nodes[node].clone();
        if original.is_invariant || !self.is_in_loop(node, index) {
            return node;
        } else if let Some(&survivor) = self.survivors.get(&node).filter(|&&survivor| !self.is_in_loop(survivor, index))
        {
            return survivor;
        }
        let header = self.places[self.loops[index].header].clone();
        let level = header.loops.len() - 1;
        let kind = match &original.kind {
            Kind::Value(function) => {
                let mut counters: Vec<_> = (0..self.space.rank()).map(|at| self.space.coordinate(at)).collect();
                counters[level] = self.loops[index].last.clone().expect("the loop is closed");
                Kind::Value(function.after(&Map::from_outputs(&self.space, &counters)))
            }
            other => other.clone(),
        };
        let operands: Vec<_> = original.operands.iter().map(|&operand| self.last_value(operand, index)).collect();
        let after = self.add_place(Place {
            loops: header.loops[..level].into(),
            domain: header.domain.eliminate(Dim::Out, level, 1),
            ..header
        });
        let here = std::mem::replace(&mut self.here, after);
        let survivor = self.push(kind, &operands, original.scalar);
        self.here = here;
        self.survivors.insert(node, survivor);
        self.mark_pointer(survivor, original.is_pointer)
    }
}
