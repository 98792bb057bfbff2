//! Turns the graph of values into statements.
//!
//! Each effect pulls in the values that it needs. Neighbouring effects share a statement if they share work, or
//! if one overwrites what a later one loaded. A value from outside the straight-line code around an effect is
//! computed again where that is cheap and safe, and otherwise travels in a scalar.

use crate::arrays::Layout;
use crate::nest::{Kind, Nest, NodeId, Target};
use crate::{Raised, refuse};
use hedra_isl::{Dim, Set};
use hedra_poly::Declined;
use hedra_poly::libm::Errno;
use indexmap::IndexSet;
use std::collections::{BTreeMap, BTreeSet};

const MOST_STATEMENTS: usize = 64;
/// The most loads and float operations that are repeated in an inner loop rather than saved.
const CHEAP: usize = 4;

/// The nodes of one statement.
#[derive(Default)]
pub struct Group {
    /// Stores, calls that set errno, and nodes whose value is saved.
    pub effects: BTreeSet<NodeId>,
    pub computed: BTreeSet<NodeId>,
    /// The saved values that it reads back.
    pub fetched: BTreeSet<NodeId>,
}

pub struct Groups {
    pub groups: Vec<Group>,
    /// For each saved node, how many of its loops its users share. Deeper loops save in their last iteration only.
    pub saved: BTreeMap<NodeId, usize>,
}

impl Nest {
    pub fn is_effect(&self, node: NodeId) -> bool {
        match self.nodes[node].kind {
            Kind::Store(_) | Kind::DomainError => true,
            Kind::Call { errno, .. } => errno != Errno::Never,
            _ => false,
        }
    }

    /// The condition on data under which a node may act. The nest's own scalars need none.
    pub fn guard_of(&self, node: NodeId) -> Option<NodeId> {
        match self.nodes[node].kind {
            Kind::Load(Target::Memory { .. }) | Kind::Store(Target::Memory { .. }) => self.place_of(node).guard,
            Kind::Call { .. } | Kind::DomainError | Kind::Repeat => self.place_of(node).guard,
            _ => None,
        }
    }

    /// Returns the guard of each branch around a loop that encloses `node`, outermost first, with the number of loops in
    /// which that guard varies.
    pub fn get_loop_guards(&self, node: NodeId) -> Vec<(NodeId, usize)> {
        let (loops, mut guards) = (&self.place_of(node).loops, Vec::<(NodeId, usize)>::new());
        for (depth, &index) in loops.iter().enumerate() {
            let guard = self.places[self.loops[index].header].guard;
            let Some(guard) = guard.filter(|&guard| guards.iter().all(|&(outer, _)| outer != guard)) else { continue };
            let shared = self.place_of(guard).loops.iter().zip(&loops[..depth]).take_while(|(a, b)| a == b);
            guards.push((guard, if self.nodes[guard].is_invariant { 0 } else { shared.count() }));
        }
        guards
    }

    pub fn inputs(&self, node: NodeId) -> Vec<NodeId> {
        let needed = self.nodes[node].operands.iter().copied().chain(self.guard_of(node)).chain(self.frame(node));
        needed.filter(|_| !self.nodes[node].is_invariant).collect()
    }

    /// The effects that matter, and the nodes that they need.
    pub fn needed_accesses(&self) -> BTreeSet<NodeId> {
        let assigns = |node: NodeId| {
            if let Kind::Store(Target::Variable(variable)) = self.nodes[node].kind { Some(variable) } else { None }
        };
        let mut pending: Vec<_> =
            (0..self.nodes.len()).filter(|&node| self.is_effect(node) && assigns(node).is_none()).collect();
        let mut needed = BTreeSet::new();
        while let Some(node) = pending.pop() {
            if needed.insert(node) {
                pending.extend(self.inputs(node));
                if !self.nodes[node].is_invariant {
                    pending.extend(self.get_loop_guards(node).into_iter().map(|(guard, _)| guard));
                }
                if let Kind::Load(Target::Variable(variable)) = self.nodes[node].kind {
                    pending.extend((0..self.nodes.len()).filter(|&other| assigns(other) == Some(variable)));
                }
            }
        }
        needed
    }

    /// Nodes have the same segment if no loop starts or ends between them.
    fn segment(&self, node: NodeId) -> usize {
        self.loops.iter().flat_map(|inner| [inner.nodes.start, inner.nodes.end]).filter(|&edge| edge <= node).count()
    }

    /// Whether `store` can write what `load` read, in the same iteration of the load's loops.
    fn overwrites(&self, store: NodeId, load: NodeId, layout: &Layout, assumed: &Set) -> bool {
        let (Kind::Store(written), Kind::Load(read)) = (&self.nodes[store].kind, &self.nodes[load].kind) else {
            return false;
        };
        let (Some(a), Some(b)) = (layout.elements.get(&store), layout.elements.get(&load)) else {
            return written == read;
        };
        if a.name(Dim::Out) != b.name(Dim::Out) {
            return false;
        }
        let pairs =
            a.intersect_domain(&self.place_of(store).domain).meets(&b.intersect_domain(&self.place_of(load).domain));
        let shared = 0..self.place_of(load).loops.len();
        !shared
            .fold(pairs, |pairs, level| pairs.equate(Dim::In, level, Dim::Out, level))
            .intersect_params(assumed)
            .is_empty()
    }

    fn costs(&self, node: NodeId) -> usize {
        match &self.nodes[node].kind {
            _ if self.nodes[node].is_invariant => 0,
            Kind::Call { .. } | Kind::Repeat => CHEAP + 1,
            Kind::Pure { name, .. } if name.contains("div") || name.contains("rem") || name == "math.sqrt" => CHEAP + 1,
            Kind::Load(_) => 1,
            _ => usize::from(self.nodes[node].scalar.is_float()),
        }
    }

    /// The nodes to repeat so that `effect` has `node`, from another segment, if that is cheap and safe.
    fn recomputation(&self, node: NodeId, effect: NodeId, layout: &Layout, assumed: &Set) -> Option<IndexSet<NodeId>> {
        let (mut cone, mut visited, mut cost) = (IndexSet::from([node]), 0, 0);
        let around = &self.place_of(effect).loops;
        while let Some(&next) = cone.get_index(visited) {
            let loops = &self.place_of(next).loops;
            cost += self.costs(next);
            if cost > CHEAP || !(self.nodes[next].is_invariant || around.starts_with(loops)) {
                return None;
            }
            if matches!(self.nodes[next].kind, Kind::Load(_)) {
                let end = around.get(loops.len()).map_or(effect, |&entered| self.loops[entered].nodes.end);
                if (next..end).any(|store| self.overwrites(store, next, layout, assumed)) {
                    return None;
                }
            }
            cone.extend(self.inputs(next));
            visited += 1;
        }
        Some(cone)
    }

    fn pull(&self, effect: NodeId, layout: &Layout, assumed: &Set) -> Group {
        let mut group = Group { effects: [effect].into(), ..Group::default() };
        let (mut pending, segment) = (vec![effect], self.segment(effect));
        pending.extend(self.get_loop_guards(effect).into_iter().map(|(guard, _)| guard));
        while let Some(node) = pending.pop() {
            if self.nodes[node].is_invariant || self.segment(node) == segment {
                if group.computed.insert(node) {
                    pending.extend(self.inputs(node));
                }
            } else if let Some(cone) = self.recomputation(node, effect, layout, assumed) {
                group.computed.extend(cone);
            } else {
                group.fetched.insert(node);
            }
        }
        group
    }

    /// Whether a later group must run in one statement with an earlier one of the same segment.
    fn belong_together(&self, earlier: &Group, later: &Group, layout: &Layout, assumed: &Set) -> bool {
        let segment = earlier.effects.first().map(|&effect| self.segment(effect));
        let is_work = |&node: &NodeId| {
            Some(self.segment(node)) == segment
                && self.costs(node) > 0
                && !matches!(self.nodes[node].kind, Kind::Load(_))
        };
        let overwritten =
            |&load: &NodeId| earlier.effects.range(load..).any(|&store| self.overwrites(store, load, layout, assumed));
        earlier.computed.intersection(&later.computed).any(is_work) || later.computed.iter().any(overwritten)
    }

    pub fn group_effects(&self, layout: &Layout, assumed: &Set) -> Raised<Groups> {
        let runs = |&node: &NodeId| !self.place_of(node).domain.intersect_params(assumed).is_empty();
        let mut effects: BTreeSet<_> =
            self.needed_accesses().into_iter().filter(|&node| self.is_effect(node)).filter(runs).collect();
        let (mut groups, mut saved) = (Vec::<Group>::new(), BTreeMap::new());
        // Backwards, since an effect can only ask for earlier values to be saved.
        while let Some(effect) = effects.pop_last() {
            let mut group = self.pull(effect, layout, assumed);
            for &node in &group.fetched {
                let shared = self
                    .place_of(node)
                    .loops
                    .iter()
                    .zip(&self.place_of(effect).loops)
                    .take_while(|(a, b)| a == b)
                    .count();
                saved.entry(node).and_modify(|depth: &mut usize| *depth = shared.max(*depth)).or_insert(shared);
                effects.extend(Some(node).filter(runs));
            }
            let neighbours =
                |later: &Group| later.effects.first().is_some_and(|&other| self.segment(other) == self.segment(effect));
            if let Some(furthest) = groups
                .iter()
                .position(|later| neighbours(later) && self.belong_together(&group, later, layout, assumed))
            {
                for later in groups.drain(furthest..) {
                    group.effects.extend(later.effects);
                    group.computed.extend(later.computed);
                    group.fetched.extend(later.fetched);
                }
            }
            groups.push(group);
            if groups.len() > MOST_STATEMENTS {
                return refuse(self.location, Declined::TooLarge { what: "statements", limit: MOST_STATEMENTS });
            }
        }
        groups.reverse();
        Ok(Groups { groups, saved })
    }
}
