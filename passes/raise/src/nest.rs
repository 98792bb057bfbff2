//! A nest as the readers describe it: a graph of values in program order, each at a place with a known domain.
//!
//! Pointers are 64-bit integers here. All sets share one space, with a dimension for each level of loops.

use crate::Lessons;
use crate::facts::Facts;
use crate::polynomial::Polynomial;
use crate::{Raised, refuse};
use hedra_bridge::{Attr, Builder, Location, Op, Value};
use hedra_isl::{PwAff, Set};
use hedra_poly::libm::Errno;
use hedra_poly::{Declined, Predicate, Scalar};
use indexmap::IndexMap;

pub type NodeId = usize;
pub type PlaceId = usize;

#[derive(Clone)]
pub enum Kind {
    Outer(Value),
    /// A size of a memref.
    Size(Value, usize),
    /// The address of memory that the nest allocates.
    Temporary,
    Int(i64),
    Float(Attr),
    Value(PwAff),
    /// An arith or math op. `exact` promises that it does not wrap as a signed operation.
    Pure {
        name: String,
        predicate: Option<i64>,
        exact: bool,
    },
    /// Of fixed i64s, saturating far past the limit on parameters.
    Product,
    Load(Target),
    /// Takes the value.
    Store(Target),
    Call {
        callee: String,
        errno: Errno,
    },
    DomainError,
    /// Opens a loop that data ends, and is true while that runs. Its place is the one before the loop.
    Repeat,
    /// Takes its first value.
    Carried,
    /// Takes the condition for another round, and the carried values for that.
    Again,
    /// What the inspector finds out. It is in no statement.
    Question(crate::questions::Question),
}

#[derive(Clone, PartialEq)]
pub enum Target {
    /// With `cell`, data chooses an offset from the address, which is the node's last operand.
    Memory { address: Polynomial, node: NodeId, cell: Option<Cell> },
    /// One of the nest's own scalars.
    Variable(usize),
}

#[derive(Clone, PartialEq)]
pub enum Cell {
    /// The offset is from 0 to this.
    Bounded(i64),
    /// The offset is the signed value of a load, times a fixed term.
    Inspected { load: NodeId, scale: Polynomial },
    /// The offset is in elements, and the inspector finds its range.
    Reached,
}

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub operands: Vec<NodeId>,
    pub scalar: Scalar,
    pub is_pointer: bool,
    pub place: PlaceId,
    pub location: Location,
    /// The op that it was read from, which identifies it from one reading of the nest to the next.
    pub source_op: Option<Op>,
    /// Whether it can be computed before the nest, given that memory does not matter.
    pub is_invariant: bool,
}

/// Somewhere that control can be.
#[derive(Clone)]
pub struct Place {
    /// The enclosing loops, outermost first.
    pub loops: Vec<usize>,
    pub domain: Set,
    /// A condition on data, which must hold too.
    pub guard: Option<NodeId>,
    /// The [`Kind::Repeat`] of the innermost loop around it that data ends.
    pub repeat: Option<NodeId>,
}

pub struct Loop {
    pub header: PlaceId,
    /// Whether its dimension counts down.
    pub descends: bool,
    /// The number of finished iterations.
    pub iteration: NodeId,
    /// The nodes inside it.
    pub nodes: std::ops::Range<NodeId>,
    /// The counter's value as the loop is left, given the outer ones.
    pub last: Option<PwAff>,
}

pub struct Nest {
    /// Where what runs before the nest is built.
    pub b: Builder,
    pub space: Set,
    pub nodes: Vec<Node>,
    pub places: Vec<Place>,
    pub loops: Vec<Loop>,
    /// By their [`Kind::Repeat`].
    pub data_loops: IndexMap<NodeId, crate::data_loops::DataLoop>,
    /// The types of the nest's own scalars.
    pub variables: Vec<Scalar>,
    /// Where the next node goes, and its source location.
    pub here: PlaceId,
    pub location: Location,
    pub current_op: Option<Op>,
    /// The source's names for outer values.
    pub names: IndexMap<Value, String>,
    /// How many bytes can be read at outer pointers, whatever the nest does.
    pub readable: IndexMap<Value, i64>,
    /// For outer values that point at a struct's field or were loaded from one, its offset.
    pub fields: IndexMap<Value, i64>,
    /// For outer pointers that are the function's arguments, whether they are `restrict`.
    pub restricted: IndexMap<Value, i64>,
    pub facts: Facts,
    /// The stores of assignments to whole allocatables.
    pub assigned: indexmap::IndexSet<NodeId>,
    pub swapped: crate::swaps::Swapped,
    /// Whether to model it even where that cannot pay.
    pub always: bool,
    pub lessons: Lessons,
    /// For each memset, memcpy and memmove so far: its nodes and its length.
    pub blocks: Vec<(std::ops::Range<NodeId>, Polynomial)>,
    pub labelled: crate::granularity::Labelled,
    outer: IndexMap<Value, NodeId>,
    /// For a node in a closed loop, the node that holds its last value after that loop.
    pub(crate) survivors: IndexMap<NodeId, NodeId>,
}

/// The scalar that stands for a type, and whether it is a pointer.
pub fn scalar_of(value: Value) -> Option<(Scalar, bool)> {
    match value.kind().to_string().as_str() {
        "!llvm.ptr" => Some((Scalar::I64, true)),
        "index" => Some((Scalar::I64, false)),
        _ if value.kind().as_memref().is_some() => Some((Scalar::I64, true)),
        _ => Some((Scalar::of(value.kind())?, false)),
    }
}

impl Nest {
    pub fn new(b: Builder, depth: usize, lessons: Lessons) -> Self {
        let counters: Vec<_> = (0..depth).map(|level| format!("i{level}")).collect();
        let space = Set::new(format_args!("{{ [{}] }}", counters.join(", ")));
        Self {
            b,
            nodes: Vec::new(),
            places: vec![Place { loops: Vec::new(), domain: space.clone(), guard: None, repeat: None }],
            loops: Vec::new(),
            data_loops: IndexMap::new(),
            variables: Vec::new(),
            here: 0,
            location: b.location,
            current_op: None,
            names: IndexMap::new(),
            readable: IndexMap::new(),
            fields: IndexMap::new(),
            restricted: IndexMap::new(),
            facts: Facts::default(),
            assigned: Default::default(),
            swapped: Default::default(),
            always: false,
            lessons,
            blocks: Vec::new(),
            labelled: Default::default(),
            outer: IndexMap::new(),
            survivors: IndexMap::new(),
            space,
        }
    }

    pub fn unsupported<T>(&self, what: impl std::fmt::Display) -> Raised<T> {
        refuse(self.location, Declined::Unsupported(what.to_string()))
    }

    pub fn place_of(&self, node: NodeId) -> &Place {
        &self.places[self.nodes[node].place]
    }

    pub fn push(&mut self, kind: Kind, operands: &[NodeId], scalar: Scalar) -> NodeId {
        let is_invariant = match &kind {
            Kind::Load(_) | Kind::Store(_) | Kind::Call { .. } | Kind::DomainError => false,
            Kind::Repeat | Kind::Carried | Kind::Again | Kind::Question(_) => false,
            Kind::Value(function) => !self.varies(function),
            _ => operands.iter().all(|&operand| self.nodes[operand].is_invariant),
        };
        let (place, location) = (self.here, self.location);
        self.nodes.push(Node {
            kind,
            operands: operands.into(),
            scalar,
            is_pointer: false,
            place,
            location,
            source_op: self.current_op,
            is_invariant,
        });
        self.nodes.len() - 1
    }

    pub fn varies(&self, function: &PwAff) -> bool {
        function.involves_dims(hedra_isl::Dim::In, 0, self.space.rank())
    }

    pub fn mark_pointer(&mut self, node: NodeId, is_pointer: bool) -> NodeId {
        let was_pointer = self.nodes[node].is_pointer;
        self.nodes[node].is_pointer |= is_pointer;
        if is_pointer
            && !was_pointer
            && matches!(&self.nodes[node].kind, Kind::Pure { name, .. } if name == "arith.select")
        {
            for side in [1, 2] {
                self.mark_pointer(self.nodes[node].operands[side], true);
            }
        }
        node
    }

    pub fn outer(&mut self, value: Value) -> Raised<NodeId> {
        if let Some(&node) = self.outer.get(&value) {
            return Ok(node);
        }
        let Some((scalar, is_pointer)) = scalar_of(value) else {
            return self.unsupported(format_args!("type {}", value.kind()));
        };
        let node = self.push(Kind::Outer(value), &[], scalar);
        self.outer.insert(value, node);
        Ok(self.mark_pointer(node, is_pointer))
    }

    pub fn size(&mut self, memref: Value, dimension: usize) -> NodeId {
        let known = self
            .nodes
            .iter()
            .position(|node| matches!(node.kind, Kind::Size(of, at) if (of, at) == (memref, dimension)));
        known.unwrap_or_else(|| self.push(Kind::Size(memref, dimension), &[], Scalar::I64))
    }

    pub fn int(&mut self, value: i64, scalar: Scalar) -> NodeId {
        let unused = 64 - scalar.bits();
        self.push(Kind::Int(value << unused >> unused), &[], scalar)
    }

    /// A constant of any type, from a literal such as `0.5`; an integer takes the whole part.
    pub fn number(&mut self, value: f64, scalar: Scalar) -> NodeId {
        match scalar {
            Scalar::Int(_) => self.int(value as i64, scalar),
            _ => self.push(Kind::Float(self.b.attr(format_args!("{value:?} : {scalar}"))), &[], scalar),
        }
    }

    pub fn constant(&mut self, value: Attr, scalar: Scalar) -> NodeId {
        match value.as_int() {
            Some(value) => self.int(value, scalar),
            None => self.push(Kind::Float(value), &[], scalar),
        }
    }

    pub fn as_int(&self, node: NodeId) -> Option<i64> {
        if let Kind::Int(value) = self.nodes[node].kind { Some(value) } else { None }
    }

    pub fn value(&mut self, function: PwAff) -> NodeId {
        self.push(Kind::Value(function), &[], Scalar::I64)
    }

    /// Any arith or math op. What could trap is made harmless, since a statement computes all its values.
    pub fn op(
        &mut self,
        name: &str,
        predicate: Option<i64>,
        operands: &[NodeId],
        scalar: Scalar,
        exact: bool,
    ) -> NodeId {
        let mut operands = operands.to_vec();
        let divides = !scalar.is_float() && (name.contains("div") || name.starts_with("arith.rem"));
        if divides && self.as_int(operands[1]).is_none_or(|by| by == 0 || by == -1) {
            let [zero, one, minus_one, least] =
                [0, 1, -1, 1 << (scalar.bits() - 1)].map(|value| self.int(value, scalar));
            let mut traps = self.compare(Predicate::Eq, operands[1], zero);
            if name.ends_with("si") {
                let overflows = [
                    self.compare(Predicate::Eq, operands[0], least),
                    self.compare(Predicate::Eq, operands[1], minus_one),
                ];
                let overflows = self.binary("arith.andi", overflows[0], overflows[1]);
                traps = self.binary("arith.ori", traps, overflows);
            }
            operands[1] = self.select(traps, one, operands[1]);
        }
        self.push(Kind::Pure { name: name.into(), predicate, exact }, &operands, scalar)
    }

    pub fn binary(&mut self, name: &str, a: NodeId, b: NodeId) -> NodeId {
        self.op(name, None, &[a, b], self.nodes[a].scalar, false)
    }

    /// An operation that does not wrap.
    pub fn exact(&mut self, name: &str, a: NodeId, b: NodeId) -> NodeId {
        self.op(name, None, &[a, b], self.nodes[a].scalar, true)
    }

    pub fn compare(&mut self, predicate: Predicate, a: NodeId, b: NodeId) -> NodeId {
        self.op("arith.cmpi", Some(predicate as i64), &[a, b], Scalar::BOOL, false)
    }

    pub fn not(&mut self, condition: NodeId) -> NodeId {
        let yes = self.int(1, Scalar::BOOL);
        self.binary("arith.xori", condition, yes)
    }

    pub fn select(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> NodeId {
        if a == b {
            return a;
        }
        let node = self.op("arith.select", None, &[condition, a, b], self.nodes[a].scalar, false);
        self.mark_pointer(node, self.nodes[a].is_pointer)
    }

    /// Sign-extends or truncates.
    pub fn resize(&mut self, node: NodeId, to: Scalar, exact: bool) -> NodeId {
        match (self.nodes[node].scalar.bits().cmp(&to.bits()), self.as_int(node)) {
            (std::cmp::Ordering::Equal, _) => node,
            (_, Some(value)) => self.int(value, to),
            (std::cmp::Ordering::Less, _) => self.op("arith.extsi", None, &[node], to, false),
            (std::cmp::Ordering::Greater, _) => self.op("arith.trunci", None, &[node], to, exact),
        }
    }

    /// `pointer + index * size`
    pub fn offset(&mut self, pointer: NodeId, index: NodeId, size: NodeId) -> NodeId {
        if let Node { kind: Kind::Pure { name, .. }, operands, .. } = self.nodes[pointer].clone()
            && name == "arith.select"
            && self.address(pointer).is_none()
        {
            let [a, b] = [operands[1], operands[2]].map(|side| self.offset(side, index, size));
            return self.select(operands[0], a, b);
        }
        let index = self.resize(index, Scalar::I64, false);
        let bytes = self.binary("arith.muli", index, size);
        let node = self.binary("arith.addi", pointer, bytes);
        self.mark_pointer(node, true)
    }

    /// A libm call. Where its place is not reached, the statement gives it harmless arguments.
    pub fn call(&mut self, callee: &str, errno: Errno, arguments: &[NodeId]) -> NodeId {
        let scalar = self.nodes[arguments[0]].scalar;
        if !matches!(callee, "sqrt" | "sqrtf") {
            return self.push(Kind::Call { callee: callee.into(), errno }, arguments, scalar);
        }
        if errno != Errno::Never {
            const ORDERED_LESS: i64 = 4;
            let zero = self.number(0.0, scalar);
            let negative = self.op("arith.cmpf", Some(ORDERED_LESS), &[arguments[0], zero], Scalar::BOOL, false);
            self.push(Kind::DomainError, &[negative], Scalar::BOOL);
        }
        self.op("math.sqrt", None, arguments, scalar, false)
    }

    pub fn new_variable(&mut self, scalar: Scalar) -> usize {
        self.variables.push(scalar);
        self.variables.len() - 1
    }

    pub fn read(&mut self, variable: usize) -> NodeId {
        let scalar = self.variables[variable];
        let stored = if scalar == Scalar::BOOL { Scalar::Int(8) } else { scalar };
        let load = self.push(Kind::Load(Target::Variable(variable)), &[], stored);
        if scalar == stored { load } else { self.resize(load, scalar, false) }
    }

    pub fn assign(&mut self, variable: usize, value: NodeId) {
        let value = if self.variables[variable] == Scalar::BOOL { self.widen_flag(value) } else { value };
        self.push(Kind::Store(Target::Variable(variable)), &[value], self.nodes[value].scalar);
    }

    /// An i1 as a byte that is 0 or 1. LLVM narrows a `bool` variable, and later passes match its updates on bytes.
    fn widen_flag(&mut self, flag: NodeId) -> NodeId {
        let (byte, Node { kind, operands, .. }) = (Scalar::Int(8), self.nodes[flag].clone());
        let is_flag_variable = |nest: &Self, node: NodeId| matches!(nest.nodes[node].kind, Kind::Load(Target::Variable(it)) if nest.variables[it] == Scalar::BOOL);
        match kind {
            Kind::Int(value) => self.int(value & 1, byte),
            Kind::Pure { name, .. } if self.place_of(flag).loops == self.places[self.here].loops => {
                match (name.as_str(), &operands[..]) {
                    ("arith.trunci", &[source]) if is_flag_variable(self, source) => source,
                    ("arith.select", &[condition, first, second]) => {
                        let [first, second] = [first, second].map(|side| self.widen_flag(side));
                        self.select(condition, first, second)
                    }
                    _ => self.op("arith.extui", None, &[flag], byte, false),
                }
            }
            _ => self.op("arith.extui", None, &[flag], byte, false),
        }
    }
}
