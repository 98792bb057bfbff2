//! What must be learnt from data before a nest runs: that no error exit is taken, and what subscripts reach.
//!
//! A question is a node. The [`crate::inspector`] answers it by running the slice of the nest that it needs, which
//! must be much cheaper than the nest, and must read nothing that the nest writes.

use crate::data_loops::DataLoop;
use crate::facts::Atom;
use crate::nest::{Cell, Kind, Nest, NodeId, Place, Target};
use crate::safe_scans::Plan;
use crate::{Raised, refuse};
use hedra_isl::{Dim, PwAff};
use hedra_poly::{Declined, Predicate, Scalar};
use std::collections::BTreeSet;

#[derive(Clone)]
pub enum Question {
    /// Is the operand true?
    Holds,
    /// Is this index less than the operand, a length?
    Exceeds(PwAff),
    /// What values do the operands take? The offset of `access` lies between them. With `at_once`, their values
    /// in the first round of the loop around it do for all rounds.
    Range { access: NodeId, at_once: bool },
    /// Does `store`, at this offset from the operand, a row, miss every leading load?
    Misses { store: NodeId, offset: PwAff },
}

/// One run of the inspector.
pub struct Scan {
    /// The questions and all that they need.
    pub nodes: BTreeSet<NodeId>,
    /// The affine loops that it runs.
    pub loops: BTreeSet<usize>,
    /// The loops that data ends, of which it runs more than the first round.
    pub repeated: BTreeSet<NodeId>,
}

impl Nest {
    /// Conditions and their values that together say that `condition` is `wanted`.
    pub fn conjuncts(&self, condition: NodeId, wanted: bool) -> Vec<(NodeId, bool)> {
        let (Kind::Pure { name, .. }, operands) = (&self.nodes[condition].kind, &self.nodes[condition].operands) else {
            return vec![(condition, wanted)];
        };
        let parts = match (name.as_str(), wanted) {
            ("arith.xori", _) if self.as_int(operands[1]) == Some(-1) => return self.conjuncts(operands[0], !wanted),
            ("arith.andi", true) | ("arith.ori", false) => [operands[0], operands[1]],
            ("arith.select", true) if self.as_int(operands[2]) == Some(0) => [operands[0], operands[1]],
            ("arith.select", false) if self.as_int(operands[1]) == Some(-1) => [operands[0], operands[2]],
            _ => return vec![(condition, wanted)],
        };
        parts.into_iter().flat_map(|part| self.conjuncts(part, wanted)).collect()
    }

    /// The comparison, with its smaller side first, that says that `condition` is `wanted`.
    pub fn ordering(&self, condition: NodeId, wanted: bool) -> Option<(Predicate, [NodeId; 2])> {
        use Predicate::*;
        let Kind::Pure { name, predicate, .. } = &self.nodes[condition].kind else { return None };
        let predicate = Predicate::from_code(predicate.filter(|_| name == "arith.cmpi")?)?;
        let [a, b] = self.nodes[condition].operands[..] else { return None };
        Some(match (predicate, wanted) {
            (Eq, true) | (Ne, false) => (Eq, [a, b]),
            (Ne, true) | (Eq, false) => (Ne, [a, b]),
            (Lt, true) | (Ge, false) => (Lt, [a, b]),
            (Le, true) | (Gt, false) => (Le, [a, b]),
            (Gt, true) | (Le, false) => (Lt, [b, a]),
            (Ge, true) | (Lt, false) => (Le, [b, a]),
            (Below, true) | (AboveOrEq, false) => (Below, [a, b]),
            (BelowOrEq, true) | (Above, false) => (BelowOrEq, [a, b]),
            (Above, true) | (BelowOrEq, false) => (Below, [b, a]),
            (AboveOrEq, true) | (Below, false) => (BelowOrEq, [b, a]),
        })
    }

    /// Has the guard test that `condition` is `wanted` here: on sizes if it can, and else on data.
    pub fn require(&mut self, condition: NodeId, wanted: bool) {
        for (part, wanted) in self.conjuncts(condition, wanted) {
            if self.assume_that(part, wanted).is_some() {
                continue;
            } else if let Some((index, length)) = self.bounds_check(part, wanted) {
                // Testing it whatever the data is asks for more, but needs less.
                let here = self.places[self.here].clone();
                let place = Place { guard: here.repeat.and(here.guard), ..here };
                self.ask(Question::Exceeds(index), &[length], place);
            } else {
                let holds = if wanted { part } else { self.not(part) };
                self.ask(Question::Holds, &[holds], self.places[self.here].clone());
            }
        }
    }

    /// An affine index and the length that it must be below. LLVM tests a rising index for equality.
    fn bounds_check(&mut self, condition: NodeId, wanted: bool) -> Option<(PwAff, NodeId)> {
        let (predicate, [mut index, mut length]) = self.ordering(condition, wanted)?;
        if predicate == Predicate::Ne && self.is_counted(length) {
            (index, length) = (length, index);
        }
        let rises_to_it =
            predicate == Predicate::Ne && self.is_counted(index) && self.nodes[index].scalar == Scalar::I64;
        if predicate != Predicate::Below && !rises_to_it {
            return None;
        }
        Some((self.commit(index, |nest| nest.view(index, false))?, length))
    }

    pub fn ask(&mut self, question: Question, operands: &[NodeId], place: Place) {
        let node = self.push(Kind::Question(question), operands, Scalar::BOOL);
        self.nodes[node].place = self.add_place(place);
    }

    /// The offset of an access, in elements, if the inspector finds its range.
    pub fn reached_offset(&self, access: NodeId) -> Option<NodeId> {
        let (Kind::Load(target) | Kind::Store(target)) = &self.nodes[access].kind else { return None };
        let is_reached = matches!(target, Target::Memory { cell: Some(Cell::Reached), .. });
        self.nodes[access].operands.last().copied().filter(|_| is_reached)
    }

    /// Asks about each access in the loop at `open`, whose last node is next. Returns whether a counter ends the loop.
    pub fn ask_for_ranges(&mut self, open: NodeId, inner: &DataLoop, goes_on: NodeId) -> bool {
        let own: Vec<_> = (open..self.nodes.len()).filter(|&node| self.place_of(node).repeat == Some(open)).collect();
        let asks =
            |&node: &NodeId| self.reached_offset(node).is_some() || matches!(self.nodes[node].kind, Kind::Question(_));
        let count =
            (open..self.nodes.len()).any(|node| asks(&node)).then(|| self.count(goes_on, (open, inner))).flatten();
        for access in own {
            let Some(first) = self.reached_offset(access) else { continue };
            let (mut place, location) = (self.place_of(access).clone(), self.nodes[access].location);
            let guards = self.conjuncts(place.guard.unwrap_or(open), true);
            let loads =
                self.sources(first, open).iter().any(|&source| matches!(self.nodes[source].kind, Kind::Load(_)));
            let last = count.as_ref().and_then(|count| {
                let runs_from_the_start = guards.iter().all(|&guard| guard == (open, true) || guard == count.test);
                let (slope, _) =
                    self.slope(first, (open, inner), count.unwrapped).filter(|_| !loads || runs_from_the_start)?;
                let skipped = self.int(guards.contains(&count.test).into(), Scalar::I64);
                let rounds = self.binary("arith.maxsi", count.passes, skipped);
                let factors = [self.binary("arith.subi", rounds, skipped), self.polynomial_node(&slope)];
                let way = self.push(Kind::Product, &factors, Scalar::I64);
                Some(self.binary("arith.addi", first, way))
            });
            if last.is_some() && !loads {
                place.guard = Some(open);
            }
            let elsewhere = std::mem::replace(&mut self.location, location);
            self.ask(Question::Range { access, at_once: last.is_some() }, &[first, last.unwrap_or(first)], place);
            self.location = elsewhere;
        }
        count.is_some()
    }

    /// The array that an access goes to: a base, and whether it is a table of rows that the access goes through.
    pub fn array_of(&self, access: NodeId) -> Option<(usize, bool)> {
        let (Kind::Load(target) | Kind::Store(target)) = &self.nodes[access].kind else { return None };
        let Target::Memory { address, .. } = target else { return None };
        let base = self.base_of(address)?;
        if let Atom::Row(entry) = &self.facts.atoms[base] {
            Some((self.base_of(entry)?, true))
        } else {
            Some((base, false))
        }
    }

    /// Whether `node` is computed before the nest.
    pub fn is_hoisted(&self, node: NodeId) -> bool {
        let found = &self.nodes[node];
        found.is_invariant
            || matches!(&found.kind, Kind::Load(Target::Memory { address, cell: None, .. })
                if self.facts.fixed_loads.contains_key(&(address.clone(), found.scalar)))
    }

    /// Whether `restrict` says that two arrays share no byte that is written.
    pub fn are_restricted(&self, arrays: [(usize, bool); 2]) -> bool {
        let promise = |(base, is_row): (usize, bool)| match self.facts.atoms[base] {
            Atom::Base(node) if let (Kind::Outer(value), false) = (&self.nodes[node].kind, is_row) => {
                self.restricted.get(value)
            }
            _ => None,
        };
        arrays[0] != arrays[1] && promise(arrays[0]).zip(promise(arrays[1])).is_some_and(|(a, b)| a + b > 0)
    }

    /// The scans that answer every question.
    pub fn plan_scans(&mut self) -> Raised<Plan> {
        let question =
            |node: NodeId| if let Kind::Question(asked) = &self.nodes[node].kind { Some((node, asked)) } else { None };
        let questions: Vec<_> = (0..self.nodes.len()).filter_map(question).collect();
        if questions.is_empty() {
            return Ok(Plan::default());
        }
        let needed = self.needed_accesses();
        let stores: Vec<_> =
            needed.iter().copied().filter(|&node| matches!(self.nodes[node].kind, Kind::Store(_))).collect();
        let written: Vec<_> = stores.iter().filter_map(|&store| self.array_of(store)).collect();
        let depth = stores.iter().map(|&store| self.place_of(store).loops.len()).max().unwrap_or(0);
        let (mut checks, mut ranges) = (Vec::<Scan>::new(), Vec::new());
        for (node, asked) in questions {
            let (scans, reason) = match *asked {
                Question::Range { access, .. } => {
                    let apart = |array| written.iter().all(|&other| self.are_restricted([array, other]));
                    if !needed.contains(&access) || self.array_of(access).is_some_and(apart) {
                        continue;
                    }
                    let is_counted = self.place_of(node).repeat.is_some_and(|open| self.data_loops[&open].is_counted);
                    (
                        &mut ranges,
                        if is_counted { Declined::DataDependentSubscript } else { Declined::DataDependentExit },
                    )
                }
                _ => (&mut checks, Declined::DataDependentError),
            };
            let is_cheap = |scan: &Scan| scan.loops.len() < depth || !self.data_loops.is_empty();
            let Some(scan) = self.slice(node, &written, &needed).filter(is_cheap) else {
                return refuse(self.nodes[node].location, reason);
            };
            // A loop that it runs in full must hold another, or be repeated by one that it leaves out.
            let holds_loop =
                |&open: &NodeId| self.data_loops.keys().any(|&inner| self.place_of(inner).repeat == Some(open));
            if !self.always
                && !scan.repeated.iter().all(holds_loop)
                && scan.loops.len() == self.place_of(node).loops.len()
            {
                return refuse(self.nodes[node].location, Declined::CostlyInspection);
            }
            scans.push(scan);
        }
        self.arrange(checks, ranges, &stores)
    }

    pub fn slice(&self, question: NodeId, written: &[(usize, bool)], needed: &BTreeSet<NodeId>) -> Option<Scan> {
        let place = self.place_of(question);
        let around: Vec<_> = std::iter::successors(place.repeat, |&open| self.place_of(open).repeat).collect();
        let at_once = matches!(self.nodes[question].kind, Kind::Question(Question::Range { at_once: true, .. }));
        let mut scan = Scan { nodes: BTreeSet::new(), loops: BTreeSet::new(), repeated: BTreeSet::new() };
        let mut pending = vec![question];
        while let Some(node) = pending.pop() {
            if !scan.nodes.insert(node) || self.is_hoisted(node) {
                continue;
            }
            let (found, Place { loops, guard, repeat, .. }) = (&self.nodes[node], self.place_of(node));
            if !place.loops.starts_with(loops) || repeat.is_some_and(|open| !around.contains(&open)) {
                return None;
            }
            pending.extend(found.operands.iter().chain(repeat));
            match &found.kind {
                Kind::Load(Target::Memory { node: address, .. }) => {
                    self.array_of(node)
                        .filter(|array| !written.contains(array) && (!array.1 || needed.contains(&node)))?;
                    (!self.leads_to_temporary(*address)).then_some(())?;
                    pending.extend(guard.iter().chain([address]));
                }
                Kind::Repeat if around.contains(&node) => pending.extend(guard),
                Kind::Question(_) => pending.extend(guard),
                Kind::Carried if at_once && *repeat == place.repeat => {}
                Kind::Carried => {
                    let open = repeat.filter(|&open| self.place_of(open).repeat.is_none())?;
                    let inner = self.data_loops.get(&open).filter(|inner| inner.is_counted)?;
                    let ends = &self.nodes[inner.again].operands;
                    pending.extend([ends[0], ends[1 + inner.carried.get_index_of(&node)?]]);
                    scan.repeated.insert(open);
                }
                Kind::Value(function) => {
                    let levels = (0..self.space.rank()).filter(|&level| function.involves_dims(Dim::In, level, 1));
                    scan.loops.extend(levels.map(|level| loops.get(level).copied()).collect::<Option<Vec<_>>>()?);
                }
                Kind::Pure { .. } | Kind::Product if !found.scalar.is_float() => {}
                _ => return None,
            }
        }
        Some(scan)
    }
}
