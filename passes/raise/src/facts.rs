//! What is known about integers, addresses and conditions, worked out on demand.
//!
//! An integer of N bits equals a polynomial modulo 2^N. Where its true value matters, in a comparison or an
//! extension, the polynomial must lie in the type's range: by the IR's promise, or else by assumption.

use crate::nest::{Kind, Nest, NodeId, PlaceId, Target};
use crate::polynomial::Polynomial;
use hedra_isl::{PwAff, Set};
use hedra_poly::Scalar;
use indexmap::{IndexMap, IndexSet};

/// A condition with more pieces than this is treated as data.
pub const MOST_PIECES: usize = 8;

pub enum Atom {
    /// The address of an array.
    Base(NodeId),
    /// A pointer read from a table, at this address.
    Row(Polynomial),
    Function {
        function: PwAff,
        varies: bool,
    },
}

/// A range that a polynomial is assumed to lie in.
#[derive(Clone)]
pub struct Need {
    pub polynomial: Polynomial,
    pub least: i64,
    pub greatest: i64,
    pub within: Set,
}

#[derive(Clone)]
pub struct Int {
    pub polynomial: Polynomial,
    /// Whether the polynomial is the signed value itself.
    pub exact: bool,
}

/// A result, with the assumptions that it rests on.
type Given<T> = (T, Vec<Need>);

#[derive(Default)]
pub struct Facts {
    pub atoms: IndexMap<String, Atom>,
    /// Each parameter's node, by name, in the order in which they can be computed.
    pub parameters: IndexMap<String, NodeId>,
    /// The loads that are made once, before the nest, each with the places that repeat it.
    pub fixed_loads: IndexMap<(Polynomial, Scalar), (NodeId, Vec<PlaceId>)>,
    /// Those of them that the original may not make, each with one nearby that it does. The two must share a page.
    pub neighbours: IndexMap<NodeId, NodeId>,
    pub needs: Vec<(PlaceId, Need)>,
    /// The places assumed never to be reached.
    pub unreached: Vec<PlaceId>,
    pub used_names: IndexSet<String>,
    pub integers: IndexMap<NodeId, Option<Given<Int>>>,
    free_of_data: IndexMap<NodeId, bool>,
    derived: IndexMap<Polynomial, Polynomial>,
    /// What the analysis under way has assumed so far.
    pub pending: Vec<Need>,
}

impl Nest {
    /// Runs an analysis for a use here, and keeps its assumptions if it succeeds.
    pub fn commit<T>(&mut self, node: NodeId, analyse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (result, needs) = self.is_free_of_data(node).then(|| self.gather(analyse))??;
        self.facts.needs.extend(needs.into_iter().map(|need| (self.here, need)));
        Some(result)
    }

    pub fn gather<T>(&mut self, analyse: impl FnOnce(&mut Self) -> Option<T>) -> Option<Given<T>> {
        let earlier = std::mem::take(&mut self.facts.pending);
        let result = analyse(self);
        let needs = std::mem::replace(&mut self.facts.pending, earlier);
        Some((result?, needs))
    }

    /// Adds to what the analysis under way assumes.
    pub fn need_not_negative(&mut self, polynomial: Polynomial) {
        self.facts.pending.push(Need { polynomial, least: 0, greatest: i64::MAX, within: self.space.clone() });
    }

    /// An address as one array's base plus an offset.
    pub fn address(&mut self, node: NodeId) -> Option<Polynomial> {
        self.commit(node, |nest| {
            nest.integer(node).map(|int| int.polynomial).filter(|address| nest.base_of(address).is_some())
        })
    }

    pub fn condition(&mut self, node: NodeId) -> Option<Set> {
        self.commit(node, |nest| nest.truth(node))
    }

    pub fn signed_function(&mut self, node: NodeId) -> Option<PwAff> {
        self.commit(node, |nest| nest.signed(node).and_then(|value| nest.affine(&value)))
    }

    pub fn base_of(&self, address: &Polynomial) -> Option<usize> {
        let mut based = address.terms().filter(|(factors, _)| factors.iter().any(|&atom| self.is_base(atom)));
        match (based.next(), based.next()) {
            (Some((factors, 1)), None) if factors.len() == 1 => Some(factors[0]),
            _ => None,
        }
    }

    pub fn is_base(&self, atom: usize) -> bool {
        !matches!(self.facts.atoms[atom], Atom::Function { .. })
    }

    pub fn atom_varies(&self, atom: usize) -> bool {
        matches!(self.facts.atoms[atom], Atom::Function { varies: true, .. } | Atom::Row(_))
    }

    /// Whether `node` can be known without running the nest.
    pub fn is_free_of_data(&mut self, node: NodeId) -> bool {
        if let Some(&known) = self.facts.free_of_data.get(&node) {
            return known;
        }
        let free = match &self.nodes[node].kind {
            Kind::Load(_) | Kind::Call { .. } => self.is_fixed(node) || self.table_entry(node).is_some(),
            Kind::Repeat | Kind::Carried => false,
            _ => self.nodes[node].operands.clone().into_iter().all(|operand| self.is_free_of_data(operand)),
        };
        self.facts.free_of_data.insert(node, free);
        free
    }

    /// The address that `node` reads, if it is a pointer from a table that is not itself reached through one.
    pub fn table_entry(&self, node: NodeId) -> Option<&Polynomial> {
        let Kind::Load(Target::Memory { address, cell: None, .. }) = &self.nodes[node].kind else { return None };
        let direct = self.base_of(address).is_some_and(|base| !self.atom_varies(base));
        let indexed = address.atoms().any(|atom| self.atom_varies(atom));
        (self.nodes[node].is_pointer && direct && indexed && self.is_certain(self.nodes[node].place)).then_some(address)
    }

    /// Whether a load is from bytes that the program promises can be read.
    pub fn cannot_fault(&self, load: NodeId) -> bool {
        let Kind::Load(Target::Memory { address, .. }) = &self.nodes[load].kind else { return false };
        let readable = self.base_of(address).filter(|_| address.atoms().count() == 1).and_then(|base| {
            match self.facts.atoms[base] {
                Atom::Base(node) if let Kind::Outer(value) = self.nodes[node].kind => self.readable.get(&value),
                _ => None,
            }
        });
        readable.is_some_and(|&bytes| (0..=bytes - self.nodes[load].scalar.bytes()).contains(&address.constant_term()))
    }

    /// For a load under a condition on data, a fixed load of another field of the same struct, made for certain.
    fn neighbour(&self, load: NodeId) -> Option<NodeId> {
        const NEAR: u64 = 256;
        let Kind::Load(Target::Memory { address, .. }) = &self.nodes[load].kind else { return None };
        self.place_of(load).guard?;
        let distance = |other: &Polynomial| Some(other.sub(address)?.as_constant()?.unsigned_abs());
        let certain = self.facts.fixed_loads.iter().filter(|(_, (other, places))| *other < load && !places.is_empty());
        let near = certain.filter_map(|((other, _), (node, _))| Some((distance(other)?, *node))).min()?;
        (near.0 <= NEAR).then_some(near.1)
    }

    /// Whether `node` varies, but only with the counters.
    pub fn is_counted(&mut self, node: NodeId) -> bool {
        !self.is_fixed(node) && self.is_free_of_data(node)
    }

    /// Whether `node` has one value throughout the nest, provided that what it loads is not overwritten.
    pub fn is_fixed(&self, node: NodeId) -> bool {
        self.cone(node).iter().all(|&inner| match &self.nodes[inner].kind {
            Kind::Load(Target::Memory { address, cell: None, .. }) => {
                let is_known = self.facts.fixed_loads.contains_key(&(address.clone(), self.nodes[inner].scalar));
                (self.is_certain(self.nodes[inner].place)
                    || is_known
                    || self.cannot_fault(inner)
                    || self.neighbour(inner).is_some())
                    && !self.base_of(address).is_some_and(
                        |base| matches!(self.facts.atoms[base], Atom::Base(node) if self.leads_to_temporary(node)),
                    )
                    && !self.lessons.variable_loads.contains(&self.nodes[inner].source_op)
            }
            Kind::Pure { .. } | Kind::Product => true,
            _ => self.nodes[inner].is_invariant,
        })
    }

    /// `node` and all that computing it needs, addresses included. Stops early at what varies for certain.
    fn cone(&self, node: NodeId) -> IndexSet<NodeId> {
        let (mut cone, mut visited) = (IndexSet::from([node]), 0);
        while let Some(&next) = cone.get_index(visited) {
            match &self.nodes[next].kind {
                _ if self.nodes[next].is_invariant => {}
                Kind::Load(Target::Memory { node, .. }) => drop(cone.insert(*node)),
                Kind::Pure { .. } | Kind::Product => cone.extend(&self.nodes[next].operands),
                _ => break,
            }
            visited += 1;
        }
        cone
    }

    /// Notes the loads that a fixed node needs, and returns the first node that has its value.
    pub fn fix(&mut self, node: NodeId) -> NodeId {
        let mut first = node;
        for inner in self.cone(node) {
            if let Kind::Load(Target::Memory { address, .. }) = &self.nodes[inner].kind {
                let certain = Some(self.nodes[inner].place).filter(|&place| self.is_certain(place));
                let key = (address.clone(), self.nodes[inner].scalar);
                if certain.is_none() && !self.facts.fixed_loads.contains_key(&key) && !self.cannot_fault(inner) {
                    self.facts.neighbours.extend(self.neighbour(inner).map(|neighbour| (inner, neighbour)));
                }
                let entry = self.facts.fixed_loads.entry(key).or_insert((inner, Vec::new()));
                entry.1.extend(certain);
                first = if inner == node { entry.0 } else { first };
            }
        }
        first
    }

    pub fn source_name(&self, node: NodeId) -> String {
        match self.nodes[node].kind {
            Kind::Outer(value) => self.names.get(&value).cloned().unwrap_or_default(),
            _ => String::new(),
        }
    }

    /// The name of the parameter that holds a fixed node.
    pub fn parameter_name(&mut self, node: NodeId) -> String {
        let node = self.fix(node);
        if let Some((name, _)) = self.facts.parameters.iter().find(|&(_, &known)| known == node) {
            return name.clone();
        }
        let name = self.facts.fresh_name(&self.source_name(node), "p");
        self.facts.parameters.insert(name.clone(), node);
        name
    }

    pub fn parameter(&mut self, node: NodeId) -> Polynomial {
        let name = self.parameter_name(node);
        self.function_atom(PwAff::parameter(&name).on(&self.space))
    }

    pub fn function_atom(&mut self, function: PwAff) -> Polynomial {
        let function = function.coalesce().drop_unused_params();
        if let Some(value) = function.as_constant() {
            return Polynomial::constant(value);
        }
        let (key, varies) = (function.to_string(), self.varies(&function));
        Polynomial::atom(self.facts.atoms.insert_full(key, Atom::Function { function, varies }).0)
    }

    /// A polynomial as a quasi-affine function. A product of fixed atoms, or the distance between two bases,
    /// becomes a parameter.
    pub fn affine(&mut self, polynomial: &Polynomial) -> Option<PwAff> {
        let mut polynomial = polynomial.clone();
        let bases: Vec<_> =
            polynomial.terms().filter(|(factors, _)| factors.iter().any(|&atom| self.is_base(atom))).collect();
        if let [(a, by), (b, opposite)] = bases[..]
            && by == -opposite
            && a.len() == 1
            && b.len() == 1
            && !self.atom_varies(a[0])
            && !self.atom_varies(b[0])
        {
            let (a, b) = (a[0], b[0]);
            let distance = Polynomial::atom(a).sub(&Polynomial::atom(b))?;
            let parameter = self.derive(&distance, |nest| {
                let sides = [a, b].map(|atom| nest.atom_node(atom));
                nest.binary("arith.subi", sides[0], sides[1])
            });
            polynomial = polynomial.add(&parameter.sub(&distance)?.scale(by)?)?;
        }
        let mut sum = self.space.constant(0);
        for (factors, coefficient) in polynomial.terms() {
            let term = match factors[..] {
                _ if factors.iter().any(|&atom| self.is_base(atom)) => return None,
                [] => self.space.constant(1),
                [atom] => self.function_of(atom)?,
                _ if factors.iter().any(|&atom| self.atom_varies(atom)) => return None,
                _ => {
                    let product = self.derive(&Polynomial::term(factors.clone(), 1), |nest| nest.product(factors));
                    self.affine(&product)?
                }
            };
            sum = sum.add(&term.scale(coefficient));
        }
        Some(sum.coalesce()).filter(|sum| sum.piece_count() <= MOST_PIECES)
    }

    pub fn function_of(&self, atom: usize) -> Option<PwAff> {
        if let Atom::Function { function, .. } = &self.facts.atoms[atom] { Some(function.clone()) } else { None }
    }

    pub fn atom_node(&mut self, atom: usize) -> NodeId {
        match &self.facts.atoms[atom] {
            Atom::Base(node) => *node,
            Atom::Row(_) => unreachable!("a row's address is never a parameter"),
            Atom::Function { function, .. } => self.value(function.clone()),
        }
    }

    pub fn product(&mut self, atoms: &[usize]) -> NodeId {
        let factors: Vec<_> = atoms.iter().map(|&atom| self.atom_node(atom)).collect();
        self.push(Kind::Product, &factors, Scalar::I64)
    }

    fn derive(&mut self, meaning: &Polynomial, compute: impl FnOnce(&mut Self) -> NodeId) -> Polynomial {
        if !self.facts.derived.contains_key(meaning) {
            let node = compute(self);
            let parameter = self.parameter(node);
            self.facts.derived.insert(meaning.clone(), parameter);
        }
        self.facts.derived[meaning].clone()
    }
}
