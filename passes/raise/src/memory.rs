//! Loads and stores: at affine addresses, through a choice of arrays, and at an offset that data chooses within
//! known bounds or by an array of indices.

use crate::nest::{Cell, Kind, Nest, Node, NodeId, Target};
use crate::polynomial::Polynomial;
use crate::{Raised, refuse};
use hedra_poly::{Declined, Scalar};

/// The most bytes that data may choose among.
const MOST_IN_CELL: i128 = 1 << 26;

#[derive(Clone, Copy)]
struct Interval {
    least: i128,
    greatest: i128,
}

/// An integer as a polynomial plus multiples of values that depend on data.
type Parts = (Polynomial, Vec<(NodeId, Polynomial)>);

impl Nest {
    /// Bounds on a node's signed value, from its operations alone.
    fn interval(&self, node: NodeId, depth: usize) -> Interval {
        let Node { kind, operands, scalar, .. } = &self.nodes[node];
        let half = 1i128 << (scalar.bits() - 1);
        let (any, between) =
            (Interval { least: -half, greatest: half - 1 }, |least, greatest| Interval { least, greatest });
        let name = match kind {
            Kind::Int(value) => return between((*value).into(), (*value).into()),
            Kind::Pure { name, .. } if depth > 0 && !self.nodes[operands[operands.len() - 1]].scalar.is_float() => {
                name.as_str()
            }
            _ => return any,
        };
        let [a, b] = [operands.len().saturating_sub(2), operands.len() - 1]
            .map(|position| self.interval(operands[position], depth - 1));
        let unsigned = |value: Interval, bits: u32| if value.least < 0 { between(0, (1 << bits) - 1) } else { value };
        let constant = (b.least == b.greatest && b.least >= 0).then_some(b.least);
        let found = match (name.trim_start_matches("arith."), constant) {
            ("extsi" | "trunci", _) => b,
            ("extui", _) => unsigned(b, self.nodes[operands[0]].scalar.bits()),
            ("addi", _) => between(a.least + b.least, a.greatest + b.greatest),
            ("subi", _) => between(a.least - b.greatest, a.greatest - b.least),
            ("muli", Some(by)) => between(a.least * by, a.greatest * by),
            ("shli", Some(by @ ..62)) => between(a.least << by, a.greatest << by),
            ("shrsi", Some(by @ ..64)) => between(a.least >> by, a.greatest >> by),
            ("shrui", Some(by @ ..64)) => between(0, unsigned(a, scalar.bits()).greatest >> by),
            ("divui", Some(by @ 1..)) => between(0, unsigned(a, scalar.bits()).greatest / by),
            ("remui", Some(by @ 1..)) => between(0, by - 1),
            ("andi" | "minui", _) if b.least >= 0 => between(0, b.greatest),
            ("ori" | "xori", _) if a.least.min(b.least) >= 0 => {
                between(0, (1 << (128 - a.greatest.max(b.greatest).leading_zeros())) - 1)
            }
            ("minsi", _) => between(a.least.min(b.least), a.greatest.min(b.greatest)),
            ("maxsi", _) => between(a.least.max(b.least), a.greatest.max(b.greatest)),
            ("select", _) => between(a.least.min(b.least), a.greatest.max(b.greatest)),
            _ => any,
        };
        if found.least >= any.least && found.greatest <= any.greatest { found } else { any }
    }

    /// Takes apart a signed value, through the operations that do not wrap. At 64 bits wrapping is harmless.
    fn parts(&mut self, node: NodeId) -> Option<Parts> {
        let whole = |nest: &mut Self| {
            if nest.nodes[node].scalar == Scalar::I64 {
                nest.integer(node).map(|int| int.polynomial)
            } else {
                nest.signed(node)
            }
        };
        if let Some(polynomial) = self.commit(node, whole) {
            return Some((polynomial, Vec::new()));
        }
        let Node { kind, operands, scalar, .. } = self.nodes[node].clone();
        let (name, factor) = match (kind, operands.get(1).and_then(|&second| self.as_int(second))) {
            (Kind::Pure { name, exact, .. }, factor) if exact || scalar == Scalar::I64 => (name, factor),
            _ => Default::default(),
        };
        match (name.as_str(), factor) {
            ("arith.extsi", _) => self.parts(operands[0]),
            ("arith.addi", _) => {
                let (a, b) = (self.parts(operands[0])?, self.parts(operands[1])?);
                Some((a.0.add(&b.0)?, [a.1, b.1].concat()))
            }
            ("arith.muli", _) | ("arith.shli", Some(0..62)) => {
                let (mut a, mut b) = (self.parts(operands[0])?, self.parts(operands[1])?);
                if name == "arith.shli" {
                    b.0 = Polynomial::constant(1 << factor?);
                } else if a.1.is_empty() {
                    std::mem::swap(&mut a, &mut b);
                }
                if !b.1.is_empty() || b.0.atoms().any(|atom| self.atom_varies(atom)) {
                    return Some((Polynomial::default(), vec![(node, Polynomial::constant(1))]));
                }
                let scaled =
                    a.1.into_iter()
                        .map(|(node, scale)| Some((node, self.multiply(scale, b.0.clone())?)))
                        .collect::<Option<_>>()?;
                Some((self.multiply(a.0, b.0)?, scaled))
            }
            _ => Some((Polynomial::default(), vec![(node, Polynomial::constant(1))])),
        }
    }

    /// The greatest offset of an access, in elements, if its operations alone bound it; otherwise 0.
    pub fn bounded_elements(&self, access: NodeId) -> i64 {
        let (Kind::Load(target) | Kind::Store(target)) = &self.nodes[access].kind else { return 0 };
        let Target::Memory { cell: Some(Cell::Bounded(bytes)), .. } = target else { return 0 };
        bytes / self.nodes[access].scalar.bytes()
    }

    fn weighted_sum(&mut self, terms: &[(NodeId, Polynomial)]) -> NodeId {
        let zero = self.int(0, Scalar::I64);
        terms.iter().fold(zero, |sum, (value, scale)| {
            let (value, scale) = (self.resize(*value, Scalar::I64, false), self.polynomial_node(scale));
            let term = self.binary("arith.muli", value, scale);
            self.binary("arith.addi", sum, term)
        })
    }

    /// An address at which data chooses an element: the lowest it can be, and the node of the bytes past that.
    fn chosen_by_data(&mut self, node: NodeId, element: Scalar) -> Raised<(Target, NodeId)> {
        let Some((known, chosen)) = self.parts(node).filter(|(known, _)| self.base_of(known).is_some()) else {
            return refuse(self.location, Declined::MovingBase);
        };
        if self.places[self.here].repeat.is_some() && self.bounded(&chosen).is_none() {
            let in_elements = |(value, scale): &(_, Polynomial)| Some((*value, scale.divide_exactly(element.bytes())?));
            let Some(terms) = chosen.iter().map(in_elements).collect::<Option<Vec<_>>>() else {
                return refuse(self.location, Declined::DataDependentSubscript);
            };
            let offset = self.weighted_sum(&terms);
            return Ok((Target::Memory { address: known, node, cell: Some(Cell::Reached) }, offset));
        }
        let bytes = self.weighted_sum(&chosen);
        let whole = chosen.iter().all(|(_, scale)| scale.divide_exactly(element.bytes()).is_some());
        let found = self.bounded(&chosen).or_else(|| Some((0, self.inspected(&chosen)?))).filter(|_| whole);
        let Some((least, address, cell)) =
            found.and_then(|(least, cell)| Some((least, known.add(&Polynomial::constant(least))?, cell)))
        else {
            return refuse(self.location, Declined::DataDependentSubscript);
        };
        let start = self.int(least, Scalar::I64);
        Ok((Target::Memory { address, node, cell: Some(cell) }, self.binary("arith.subi", bytes, start)))
    }

    /// The least value of a sum and the cell above that, if its operations alone keep it small.
    fn bounded(&self, chosen: &[(NodeId, Polynomial)]) -> Option<(i64, Cell)> {
        let (least, greatest) = chosen.iter().try_fold((0, 0), |(least, greatest): (i128, i128), (value, scale)| {
            let (range, scale) = (self.interval(*value, 10), i128::from(scale.as_constant()?));
            let ends = [range.least * scale, range.greatest * scale];
            Some((least + ends[0].min(ends[1]), greatest + ends[0].max(ends[1])))
                .filter(|(least, greatest)| (greatest - least).max(least.abs()) <= MOST_IN_CELL)
        })?;
        Some((least as i64, Cell::Bounded((greatest - least) as i64)))
    }

    /// The guard can find the range of an index that is loaded, for certain, from a plain array.
    fn inspected(&self, chosen: &[(NodeId, Polynomial)]) -> Option<Cell> {
        let [(value, scale)] = chosen else { return None };
        // The guard fails on a negative index, so the kind of extension does not matter.
        let is_extension = matches!(&self.nodes[*value].kind, Kind::Pure { name, .. } if name == "arith.extui");
        let load = if is_extension { self.nodes[*value].operands[0] } else { *value };
        let Kind::Load(Target::Memory { address, cell: None, .. }) = &self.nodes[load].kind else { return None };
        let plain =
            self.base_of(address).is_some_and(|base| !self.atom_varies(base)) && self.place_of(load).guard.is_none();
        let one_term = matches!(scale.terms().collect::<Vec<_>>()[..], [(_, 1..)]);
        (plain && one_term).then(|| Cell::Inspected { load, scale: scale.clone() })
    }

    /// Stores `value`, or loads if there is none. A choice between two arrays is an access to each.
    fn access(&mut self, node: NodeId, scalar: Scalar, value: Option<NodeId>, is_pointer: bool) -> Raised<NodeId> {
        if !scalar.is_storable() {
            return self.unsupported(format_args!("an array of {scalar}"));
        }
        let (target, offset) = match (self.address(node), self.nodes[node].clone()) {
            (Some(address), _) => (Target::Memory { address, node, cell: None }, None),
            (None, Node { kind: Kind::Pure { name, .. }, operands, .. }) if name == "arith.select" => {
                let (start, sides, mut results) = (self.here, self.branch(operands[0]), [0; 2]);
                for side in 0..2 {
                    self.here = sides[side];
                    results[side] = self.access(operands[1 + side], scalar, value, is_pointer)?;
                }
                self.here = start;
                return Ok(value.unwrap_or_else(|| self.select(operands[0], results[0], results[1])));
            }
            _ => self.chosen_by_data(node, scalar).map(|(target, offset)| (target, Some(offset)))?,
        };
        let operands: Vec<_> = value.into_iter().chain(offset).collect();
        let access =
            self.push(if value.is_some() { Kind::Store(target) } else { Kind::Load(target) }, &operands, scalar);
        Ok(self.mark_pointer(access, is_pointer))
    }

    pub fn load(&mut self, address: NodeId, scalar: Scalar, is_pointer: bool) -> Raised<NodeId> {
        self.access(address, scalar, None, is_pointer)
    }

    pub fn store(&mut self, value: NodeId, address: NodeId) -> Raised<()> {
        self.access(address, self.nodes[value].scalar, Some(value), false).map(drop)
    }
}
