//! Short forms for the arith and scf ops that raising and lowering build.

use hedra_bridge::{Builder, Op, Type, Value};
use std::fmt::Display;

/// The predicates of `arith.cmpi`, in its order.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Predicate {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Below,
    BelowOrEq,
    Above,
    AboveOrEq,
}

impl Predicate {
    pub fn from_code(code: i64) -> Option<Self> {
        use Predicate::*;
        [Eq, Ne, Lt, Le, Gt, Ge, Below, BelowOrEq, Above, AboveOrEq].get(usize::try_from(code).ok()?).copied()
    }
}

/// Past any parameter or size in bytes, and with room for sums.
pub const SATURATED: i64 = 1 << 50;

fn integer(b: Builder, value: i64, kind: &str) -> Value {
    let kind = b.kind(kind);
    b.op("arith.constant", &[]).attr("value", b.integer_attr(value, kind)).value(kind)
}

pub trait Arith: Copy {
    fn builder(self) -> Builder;

    /// A constant of any scalar or vector type, from its literal.
    fn literal(self, text: impl Display, kind: Type) -> Value {
        let splat = kind.lanes().is_some();
        let value = if splat { format!("dense<{text}> : {kind}") } else { format!("{text} : {kind}") };
        self.builder().op("arith.constant", &[]).parsed("value", value).value(kind)
    }

    fn zero(self, kind: Type) -> Value {
        let is_float = kind.to_string().trim_end_matches(|c: char| c.is_ascii_digit() || c == '>').ends_with('f');
        self.literal(if is_float { "0.0" } else { "0" }, kind)
    }

    fn int(self, value: i64) -> Value {
        integer(self.builder(), value, "i64")
    }

    fn boolean(self, value: bool) -> Value {
        integer(self.builder(), value.into(), "i1")
    }

    fn add(self, a: Value, b: Value) -> Value {
        self.builder().apply("arith.addi", &[a, b])
    }

    fn sub(self, a: Value, b: Value) -> Value {
        self.builder().apply("arith.subi", &[a, b])
    }

    fn mul(self, a: Value, b: Value) -> Value {
        self.builder().apply("arith.muli", &[a, b])
    }

    /// An integer, by way of an instruction that does nothing and that LLVM can neither see through nor move.
    fn opaque(self, value: Value) -> Value {
        let asm = self.builder().op("llvm.inline_asm", &[value]);
        asm.string("asm_string", "").string("constraints", "=r,0").flag("has_side_effects", true).value(value.kind())
    }

    /// The product of i64s, kept within [`SATURATED`].
    fn saturating_product(self, factors: impl IntoIterator<Item = Value>) -> Value {
        let product = factors.into_iter().reduce(|a, b| {
            let [a, b, least, greatest] =
                [a, b, self.int(-SATURATED), self.int(SATURATED)].map(|value| self.cast("arith.extsi", value, "i128"));
            self.cast("arith.trunci", self.min(self.max(self.mul(a, b), least), greatest), "i64")
        });
        product.unwrap_or_else(|| self.int(1))
    }

    fn min(self, a: Value, b: Value) -> Value {
        self.builder().apply("arith.minsi", &[a, b])
    }

    fn max(self, a: Value, b: Value) -> Value {
        self.builder().apply("arith.maxsi", &[a, b])
    }

    fn and(self, a: Value, b: Value) -> Value {
        self.builder().apply("arith.andi", &[a, b])
    }

    fn or(self, a: Value, b: Value) -> Value {
        self.builder().apply("arith.ori", &[a, b])
    }

    fn not(self, a: Value) -> Value {
        self.builder().apply("arith.xori", &[a, self.boolean(true)])
    }

    fn all(self, conditions: impl IntoIterator<Item = Value>) -> Value {
        conditions.into_iter().reduce(|a, b| self.and(a, b)).unwrap_or_else(|| self.boolean(true))
    }

    fn select(self, condition: Value, a: Value, b: Value) -> Value {
        self.builder().apply("arith.select", &[condition, a, b])
    }

    /// Compares scalars or vectors.
    fn compare(self, predicate: Predicate, a: Value, b: Value) -> Value {
        let result = a.kind().lanes().map_or("i1".into(), |lanes| format!("vector<{lanes}xi1>"));
        let predicate = self.builder().integer_attr(predicate as i64, self.builder().kind("i64"));
        self.builder().op("arith.cmpi", &[a, b]).attr("predicate", predicate).typed(result)
    }

    fn cast(self, name: &str, value: Value, to: impl Display) -> Value {
        self.builder().op(name, &[value]).typed(to)
    }

    /// An `scf.if` with no results and no else.
    fn when(self, condition: Value, then: impl FnOnce(Builder)) {
        let b = self.builder();
        let inner = b.inside(b.op("scf.if", &[condition]).region(&[]).empty_region().build().body());
        then(inner);
        inner.op("scf.yield", &[]).build();
    }

    /// An `scf.if` whose branches `fill` builds, the true one first.
    fn choose(self, condition: Value, results: &[Type], mut fill: impl FnMut(Builder, bool) -> Vec<Value>) -> Op {
        let b = self.builder();
        let op = b.op("scf.if", &[condition]).results(results).region(&[]).region(&[]).build();
        for (region, taken) in [true, false].into_iter().enumerate() {
            let inner = b.inside(op.blocks(region)[0]);
            inner.op("scf.yield", &fill(inner, taken)).build();
        }
        op
    }

    /// `condition && rest`, where `rest` runs only if the condition holds.
    fn and_then(self, condition: Value, rest: impl FnOnce(Builder) -> Value) -> Value {
        let mut rest = Some(rest);
        let branch = |inner: Builder, _| vec![rest.take().map_or_else(|| inner.boolean(false), |rest| rest(inner))];
        self.choose(condition, &[condition.kind()], branch).result()
    }

    /// An `scf.for` from `first` up to but not including `end`, which carries values round.
    fn repeat(
        self,
        [first, end, step]: [Value; 3],
        carried: &[Value],
        body: impl FnOnce(Builder, Value, Vec<Value>) -> Vec<Value>,
    ) -> Op {
        let b = self.builder();
        let kinds: Vec<_> = std::iter::once(&first).chain(carried).map(|value| value.kind()).collect();
        let op = b.op("scf.for", &[&[first, end, step], carried].concat()).results(&kinds[1..]).region(&kinds).build();
        let (inner, arguments) = (b.inside(op.body()), op.body().arguments());
        inner.op("scf.yield", &body(inner, arguments[0], arguments[1..].to_vec())).build();
        op
    }
}

impl Arith for Builder {
    fn builder(self) -> Builder {
        self
    }
}
