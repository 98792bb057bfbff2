//! Arranges the scans so that the inspector makes no load that the original is not sure to make.
//!
//! The original could stop short at an error exit, so checks run in its order. It could also overwrite a value that
//! leads a scan on, so each such load is first held against the addresses that the nest writes.

use crate::facts::Atom;
use crate::nest::{Cell, Kind, Nest, NodeId, Target};
use crate::polynomial::Polynomial;
use crate::questions::{Question, Scan};
use crate::{Raised, refuse};
use hedra_isl::{Dim, PwAff, Set};
use hedra_poly::Declined;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Plan {
    /// For error exits, in the program's order.
    pub checks: Vec<Scan>,
    /// For the ranges of stores that could overwrite a leading load. Data leads none of their own loads.
    pub stores: Vec<Scan>,
    pub ranges: Vec<Scan>,
    /// The loads whose values decide which other loads are made.
    pub leading: BTreeSet<NodeId>,
    /// If a row could overwrite those, each with its base and its offset from that.
    pub exposed: Vec<(NodeId, NodeId, PwAff)>,
}

impl Plan {
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + Clone {
        self.checks.iter().chain(&self.stores).chain(&self.ranges).flat_map(|scan| &scan.nodes).copied()
    }
}

impl Scan {
    pub fn absorb(&mut self, other: Self) {
        self.nodes.extend(other.nodes);
        self.loops.extend(other.loops);
        self.repeated.extend(other.repeated);
    }
}

impl Nest {
    pub fn questions_in(&self, scan: &Scan) -> Vec<NodeId> {
        scan.nodes.iter().copied().filter(|&node| matches!(self.nodes[node].kind, Kind::Question(_))).collect()
    }

    fn loads_in(&self, scan: &Scan) -> Vec<NodeId> {
        let is_load = |&node: &NodeId| matches!(self.nodes[node].kind, Kind::Load(_)) && !self.is_hoisted(node);
        scan.nodes.iter().copied().filter(is_load).collect()
    }

    /// The points at which the original first asks a scan's questions, for each value of the counters that it runs.
    pub fn first_asked(&self, scan: &Scan) -> Set {
        let questions = self.questions_in(scan);
        let asked = questions.iter().fold(self.space.empty(), |all, &node| all.union(&self.place_of(node).domain));
        let (asked, loops) = (asked.coalesce(), &self.place_of(questions[0]).loops);
        let (run, skipped): (Vec<_>, Vec<_>) = (0..loops.len()).partition(|&level| scan.loops.contains(&loops[level]));
        skipped.into_iter().fold(asked.clone(), |first, level| {
            let same = (0..level).chain(run.iter().copied());
            let same = same.fold(self.space.to_all(&self.space), |pairs, at| pairs.equate(Dim::In, at, Dim::Out, at));
            let (low, high) = if self.loops[loops[level]].descends { (Dim::Out, Dim::In) } else { (Dim::In, Dim::Out) };
            first.subtract(&asked.apply(&same.order_lt(low, level, high, level))).coalesce()
        })
    }

    /// Takes a scan for each question, and the nest's stores.
    pub fn arrange(&mut self, mut checks: Vec<Scan>, ranges: Vec<Scan>, stores: &[NodeId]) -> Raised<Plan> {
        self.check_fixed_loads(&checks)?;
        let (mut plan, needed) = (Plan::default(), self.needed_accesses());
        plan.leading.extend(checks.iter().chain(&ranges).flat_map(|scan| self.leaders(scan, &needed)));
        plan.leading.extend(checks.iter().flat_map(|scan| self.loads_in(scan)));
        let loads = checks.iter().chain(&ranges).flat_map(|scan| self.loads_in(scan));
        let read: Vec<_> = loads.filter_map(|load| self.array_of(load)).collect();

        let mut in_rows = Vec::new();
        let mut measured_first = Vec::new();
        for &store in stores.iter().filter(|_| !plan.leading.is_empty()) {
            let (Some(array), Kind::Store(Target::Memory { cell, .. })) =
                (self.array_of(store), &self.nodes[store].kind)
            else {
                continue;
            };
            let is_affine = !array.1 && matches!(cell, None | Some(Cell::Bounded(_)));
            if is_affine || read.iter().all(|&other| self.are_restricted([array, other])) {
                continue;
            }
            let measures = |&node: &NodeId| matches!(self.nodes[node].kind, Kind::Question(Question::Range { access, .. }) if access == store);
            match ranges.iter().position(|scan| scan.nodes.iter().any(measures)) {
                Some(at) if !array.1 && checks.is_empty() && self.leaders(&ranges[at], &needed).is_empty() => {
                    measured_first.push(at)
                }
                _ if array.1 && matches!(cell, None | Some(Cell::Bounded(_))) => in_rows.push(store),
                _ => return refuse(self.nodes[store].location, Declined::UnsafeInspection),
            }
        }
        for (at, scan) in ranges.into_iter().enumerate() {
            let is_first = measured_first.contains(&at);
            plan.leading.extend(self.loads_in(&scan).into_iter().filter(|_| is_first));
            let scans = if is_first { &mut plan.stores } else { &mut plan.ranges };
            match scans.iter_mut().find(|other| (&other.loops, &other.repeated) == (&scan.loops, &scan.repeated)) {
                Some(other) => other.absorb(scan),
                None => scans.push(scan),
            }
        }
        for &store in &in_rows {
            let Some(scan) = self.ask_about_row(store, &needed) else {
                return refuse(self.nodes[store].location, Declined::UnsafeInspection);
            };
            plan.leading.extend(self.loads_in(&scan));
            checks.push(scan);
        }
        if let Some(&store) = in_rows.first() {
            let exposed = plan.leading.iter().map(|&load| match self.split_address(load)? {
                (base, offset, None) if let Atom::Base(base) = self.facts.atoms[base] => Some((load, base, offset)),
                _ => None,
            });
            match exposed.collect() {
                Some(exposed) if plan.stores.is_empty() => plan.exposed = exposed,
                _ => return refuse(self.nodes[store].location, Declined::UnsafeInspection),
            }
        }
        checks.sort_by_cached_key(|scan| {
            let question = self.questions_in(scan)[0];
            let is_of_row = matches!(self.nodes[question].kind, Kind::Question(Question::Misses { .. }));
            if is_of_row { self.nodes[question].operands[0] } else { question }
        });
        // The checks in a loop that data ends take turns, round by round.
        let outermost = |scan: &Scan| {
            let innermost = self.place_of(self.questions_in(scan)[0]).repeat;
            std::iter::successors(innermost, |&open| self.place_of(open).repeat).last()
        };
        for scan in checks {
            match plan.checks.last_mut().filter(|last| outermost(last).is_some() && outermost(last) == outermost(&scan))
            {
                Some(last) => last.absorb(scan),
                None => plan.checks.push(scan),
            }
        }
        Ok(plan)
    }

    /// The loads of a scan that decide where, or whether, it makes another.
    fn leaders(&self, scan: &Scan, needed: &BTreeSet<NodeId>) -> Vec<NodeId> {
        let of_load = |load: NodeId| {
            let sources = self.loads_in(self.slice(load, &[], needed).as_ref().unwrap_or(scan));
            sources.into_iter().filter(move |&source| source != load)
        };
        self.loads_in(scan).into_iter().flat_map(of_load).collect()
    }

    /// The base of an access, its offset in bytes if that is affine, and its cell.
    fn split_address(&mut self, access: NodeId) -> Option<(usize, PwAff, Option<Cell>)> {
        let (Kind::Load(target) | Kind::Store(target)) = self.nodes[access].kind.clone() else { return None };
        let Target::Memory { address, cell, .. } = target else { return None };
        let base = self.base_of(&address)?;
        Some((base, self.affine(&address.sub(&Polynomial::atom(base))?)?, cell))
    }

    /// A check, where the original loads the row that `store` goes through, that it overwrites no leading load.
    fn ask_about_row(&mut self, store: NodeId, needed: &BTreeSet<NodeId>) -> Option<Scan> {
        let (base, offset, _) = self.split_address(store)?;
        let (Atom::Row(entry), Kind::Store(Target::Memory { node, .. })) =
            (&self.facts.atoms[base], &self.nodes[store].kind)
        else {
            return None;
        };
        let row = self.sources(*node, 0).into_iter().find(|&load| self.table_entry(load) == Some(entry))?;
        self.place_of(store).loops.starts_with(&self.place_of(row).loops).then_some(())?;
        self.ask(Question::Misses { store, offset }, &[row], self.place_of(row).clone());
        self.slice(self.nodes.len() - 1, &[], needed)
    }

    /// Sizes and bases are loaded before any check is made, so the original must load them first too.
    fn check_fixed_loads(&self, checks: &[Scan]) -> Raised<()> {
        for (load, places) in self.facts.fixed_loads.values() {
            if places.is_empty() || self.cannot_fault(*load) {
                continue;
            }
            let made = &self.places[places[0]];
            for check in checks.iter().flat_map(|scan| self.questions_in(scan)) {
                let asked = self.place_of(check);
                let shared = made.loops.iter().zip(&asked.loops).take_while(|(a, b)| a == b).count();
                let rounds = |points: &Set| points.eliminate(Dim::Out, shared, self.space.rank() - shared);
                let at_stake = rounds(&asked.domain).intersect_params(&made.domain.params());
                if check < *load || !at_stake.is_subset(&rounds(&made.domain)) {
                    return refuse(self.nodes[check].location, Declined::DataDependentError);
                }
            }
        }
        Ok(())
    }
}
