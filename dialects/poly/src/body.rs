//! The code of a statement.

use crate::{Predicate, reduction};
use hedra_bridge::{Attr, Builder, Op, Spec, Type, Value};
use hedra_isl::{Dim, Map, PwAff};
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Scalar {
    Int(u32),
    F32,
    F64,
}

impl Scalar {
    pub const BOOL: Self = Self::Int(1);
    pub const I64: Self = Self::Int(64);

    pub fn of(kind: Type) -> Option<Self> {
        match kind.to_string().as_str() {
            "f32" => Some(Self::F32),
            "f64" => Some(Self::F64),
            other => other.strip_prefix('i')?.parse().ok().filter(|bits| (1..=64).contains(bits)).map(Self::Int),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn bytes(self) -> i64 {
        self.bits().div_ceil(8).into()
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Int(_))
    }

    /// Whether arrays may have this element.
    pub fn is_storable(self) -> bool {
        matches!(self.bits(), 8 | 16 | 32 | 64)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.is_float() { 'f' } else { 'i' }, self.bits())
    }
}

#[derive(Clone)]
pub struct Instruction {
    pub operation: Operation,
    pub operands: Vec<Operand>,
    /// The type of the result, or of the value that is stored.
    pub kind: Scalar,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Operand {
    /// The result of an earlier instruction of the statement.
    Local(usize),
    /// A value from before the nest.
    Outer(Value),
}

/// Stands for the fast-math flags that let an operation be reassociated and fused.
pub const ANY_ORDER: i64 = -1;

/// Describes a pure op.
pub fn pure_op(b: Builder, name: &str, predicate: Option<i64>, operands: &[Value]) -> Spec {
    match predicate {
        Some(ANY_ORDER) => b.op(name, operands).parsed("fastmath", "#arith.fastmath<reassoc,contract>"),
        Some(code) if name == reduction::ACROSS_WARP => b.op(name, operands).parsed("op", reduction::attribute(code)),
        _ => b.op(name, operands).with(predicate, |op, code| op.parsed("predicate", code)),
    }
}

/// Whether an op of the arith, math or llvm dialect has a fast-math flag.
pub fn has_fast_math(op: Op, flag: &str) -> bool {
    let flags = op.attr("fastmath").or(op.attr("fastmathFlags")).map(|flags| flags.to_string()).unwrap_or_default();
    flags.contains(flag) || flags.contains("<fast>")
}

/// The predicate of such an op.
pub fn predicate_of(op: Op) -> Option<i64> {
    let has = |flag| has_fast_math(op, flag);
    let reorderable = match op.name().as_str() {
        "arith.addf" | "arith.mulf" | "arith.maxnumf" | "arith.minnumf" | "llvm.fadd" | "llvm.fmul"
        | "llvm.intr.fmuladd" => has("reassoc"),
        "llvm.intr.maxnum" | "llvm.intr.minnum" => has("nsz"),
        _ => false,
    };
    reorderable.then_some(ANY_ORDER).or(op.int("predicate"))
}

#[derive(Clone)]
pub enum Operation {
    Constant(Attr),
    /// An arith or math op. It must be harmless for any operands that reach it. A comparison has a predicate,
    /// and a sum, product, minimum or maximum of floats may have [`ANY_ORDER`] in its place.
    Pure {
        name: String,
        predicate: Option<i64>,
    },
    /// A function of the instance, as an i64.
    Value(PwAff),
    /// Takes an optional condition, and after that an index if the array has cells.
    Load(Access),
    /// Takes the value, and then what a load takes.
    Store(Access),
    /// Takes an optional condition, and after that the arguments.
    Call {
        callee: String,
        sets_errno: bool,
    },
    /// Takes a condition.
    DomainError,
    /// Takes the condition of a branch around a loop. Has { instance -> execution of that branch }.
    Branch(Map),
    /// Opens a loop, which runs if its operand is true. Its result is true.
    Repeat,
    /// A value that the loop just opened carries. Takes the first.
    Carried,
    /// Closes a loop. Takes the condition for another round, and each carried value for that.
    Again,
}

#[derive(Clone)]
pub struct Access {
    /// { instance -> element }. For a conditional access it need hold only where the condition can.
    pub element: Map,
    /// The element that the original program accessed, if it was another.
    pub was: Option<Map>,
    /// See [`crate::Loop::holds`].
    pub held: bool,
    /// For a scatter, the operation by which it joins its value to the element in one step.
    pub atomic: Option<&'static str>,
}

impl Access {
    pub fn new(element: Map) -> Self {
        Self { element, was: None, held: false, atomic: None }
    }

    pub fn array(&self) -> String {
        self.element.name(Dim::Out).unwrap_or_default()
    }

    pub fn original(&self) -> &Map {
        self.was.as_ref().unwrap_or(&self.element)
    }

    /// Accesses `element` instead, and remembers the original.
    pub fn redirect(&mut self, element: Map) {
        let previous = std::mem::replace(&mut self.element, element);
        self.was.get_or_insert(previous);
    }
}

impl Operation {
    pub fn pure(name: &str) -> Self {
        Self::Pure { name: name.into(), predicate: None }
    }

    /// A comparison of integers.
    pub fn compare(predicate: Predicate) -> Self {
        Self::Pure { name: "arith.cmpi".into(), predicate: Some(predicate as i64) }
    }

    pub fn is(&self, op: &str) -> bool {
        matches!(self, Self::Pure { name, .. } if name == op)
    }
}

impl Instruction {
    /// An instruction that takes the results of those at the positions `inputs`.
    pub fn new(operation: Operation, inputs: &[usize], kind: Scalar) -> Self {
        Self { operation, operands: inputs.iter().copied().map(Operand::Local).collect(), kind }
    }

    pub fn access(&self) -> Option<&Access> {
        match &self.operation {
            Operation::Load(access) | Operation::Store(access) => Some(access),
            _ => None,
        }
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match &mut self.operation {
            Operation::Load(access) | Operation::Store(access) => Some(access),
            _ => None,
        }
    }

    pub fn is_store(&self) -> bool {
        matches!(self.operation, Operation::Store(_))
    }

    /// The condition of a load or a store.
    pub fn condition(&self) -> Option<Operand> {
        self.access().and_then(|_| self.operands.get(usize::from(self.is_store())).copied())
    }

    /// The index in its cell of a load's or a store's element.
    pub fn index(&self) -> Option<Operand> {
        self.access().and_then(|_| self.operands.get(usize::from(self.is_store()) + 1).copied())
    }

    pub fn sets_errno(&self) -> bool {
        matches!(self.operation, Operation::DomainError | Operation::Call { sets_errno: true, .. })
    }

    pub fn has_effect(&self) -> bool {
        self.is_store() || self.sets_errno()
    }

    /// Estimates the execution time, in simple instructions.
    pub fn estimate_cost(&self) -> i64 {
        match &self.operation {
            Operation::Load(access) | Operation::Store(access) if access.held => 0,
            Operation::Branch(_) => 0,
            Operation::Call { .. } => 200,
            operation if operation.is("arith.divf") || operation.is("math.sqrt") => 24,
            _ => 1,
        }
    }

    /// The positions of the instructions whose results it takes.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Local(position) => Some(*position),
            Operand::Outer(_) => None,
        })
    }
}
