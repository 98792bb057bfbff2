//! Evaluates isl's expressions in 64-bit arith ops, and notices if one could overflow.

use crate::{Arith, Predicate};
use hedra_bridge::{Builder, Value};
use hedra_isl::{Expr, Operator};
use indexmap::IndexMap;
use std::cell::Cell;
use std::rc::Rc;

/// A nest runs only if no parameter is larger than this in magnitude.
pub const PARAMETER_LIMIT: i64 = 1 << 32;

/// Leaves room for the steps and lane offsets that lowering adds.
const SAFE: f64 = (1u64 << 60) as f64;

/// The values of parameters and loop counters.
#[derive(Clone)]
pub struct Bindings {
    pub parameters: IndexMap<String, Value>,
    /// By depth, each with a bound on its magnitude.
    counters: IndexMap<usize, (Value, f64)>,
    overflowed: Rc<Cell<bool>>,
}

impl Bindings {
    pub fn new(parameters: IndexMap<String, Value>) -> Self {
        Self { parameters, counters: IndexMap::new(), overflowed: Rc::default() }
    }

    /// Whether each parameter is within [`PARAMETER_LIMIT`], as evaluation assumes.
    pub fn within_limit(&self, b: Builder) -> Value {
        let within =
            |&value| b.compare(Predicate::BelowOrEq, b.add(value, b.int(PARAMETER_LIMIT)), b.int(2 * PARAMETER_LIMIT));
        b.all(self.parameters.values().map(within))
    }

    /// Whether an expression evaluated with these bindings, or a copy of them, could overflow.
    pub fn overflowed(&self) -> bool {
        self.overflowed.get()
    }

    /// Gives the counter at `depth` a value that lies between `first` and `last`.
    pub fn bind(&mut self, depth: usize, value: Value, first: &Expr, last: &Expr) {
        let magnitude = self.magnitude(first).max(self.magnitude(last));
        self.counters.insert(depth, (value, magnitude));
    }

    fn magnitude(&self, expr: &Expr) -> f64 {
        let magnitude = match expr {
            Expr::Int(value) => value.unsigned_abs() as f64,
            Expr::Parameter(_) => PARAMETER_LIMIT as f64,
            Expr::Counter(depth) => self.counters[depth].1,
            Expr::Op(operator, operands) => {
                let parts: Vec<_> = operands.iter().map(|operand| self.magnitude(operand)).collect();
                match operator {
                    Operator::Add | Operator::Sub => parts.iter().sum(),
                    Operator::Mul => parts.iter().product(),
                    Operator::Div | Operator::FloorDiv => parts[0] / parts[1] + 1.0,
                    Operator::Rem => parts[1],
                    _ => parts.into_iter().fold(0.0, f64::max),
                }
            }
        };
        self.overflowed.set(self.overflowed() || magnitude > SAFE);
        magnitude
    }

    /// The value of an expression, as an i64.
    pub fn value(&self, b: Builder, expr: &Expr) -> Value {
        self.magnitude(expr);
        self.integer(b, expr)
    }

    /// The truth of an expression, as an i1.
    pub fn test(&self, b: Builder, expr: &Expr) -> Value {
        self.magnitude(expr);
        self.truth(b, expr)
    }

    fn integer(&self, b: Builder, expr: &Expr) -> Value {
        let (operator, operands) = match expr {
            Expr::Int(value) => return b.int(*value),
            Expr::Parameter(name) => return self.parameters[name],
            Expr::Counter(depth) => return self.counters[depth].0,
            Expr::Op(operator, operands) => (operator, operands),
        };
        let operand = |position: usize| self.integer(b, &operands[position]);
        let name = match (operator, operands.last()) {
            (Operator::Neg, _) => return b.sub(b.int(0), operand(0)),
            (Operator::Select, _) => return b.select(self.truth(b, &operands[0]), operand(1), operand(2)),
            (Operator::Div | Operator::FloorDiv, Some(&Expr::Int(by))) if by.count_ones() == 1 => {
                return b.apply("arith.shrsi", &[operand(0), b.int(by.ilog2().into())]);
            }
            (Operator::Rem, Some(&Expr::Int(by))) if by.count_ones() == 1 => return b.and(operand(0), b.int(by - 1)),
            (Operator::FloorDiv, Some(&Expr::Int(by))) => {
                let value = operand(0);
                let negative = b.compare(Predicate::Lt, value, b.int(0));
                return b.apply("arith.divsi", &[b.select(negative, b.sub(value, b.int(by - 1)), value), b.int(by)]);
            }
            (Operator::Max, _) => "arith.maxsi",
            (Operator::Min, _) => "arith.minsi",
            (Operator::Add, _) => "arith.addi",
            (Operator::Sub, _) => "arith.subi",
            (Operator::Mul, _) => "arith.muli",
            (Operator::Div, _) => "arith.divsi",
            (Operator::Rem, _) => "arith.remsi",
            _ => return b.cast("arith.extui", self.truth(b, expr), "i64"),
        };
        (1..operands.len()).fold(operand(0), |result, position| b.apply(name, &[result, operand(position)]))
    }

    fn truth(&self, b: Builder, expr: &Expr) -> Value {
        let compare =
            |predicate, sides: &[Expr]| b.compare(predicate, self.integer(b, &sides[0]), self.integer(b, &sides[1]));
        match expr {
            Expr::Int(value) => b.boolean(*value != 0),
            Expr::Op(Operator::And, sides) => b.and(self.truth(b, &sides[0]), self.truth(b, &sides[1])),
            Expr::Op(Operator::Or, sides) => b.or(self.truth(b, &sides[0]), self.truth(b, &sides[1])),
            Expr::Op(Operator::Eq, sides) => compare(Predicate::Eq, sides),
            Expr::Op(Operator::Le, sides) => compare(Predicate::Le, sides),
            Expr::Op(Operator::Lt, sides) => compare(Predicate::Lt, sides),
            Expr::Op(Operator::Ge, sides) => compare(Predicate::Ge, sides),
            Expr::Op(Operator::Gt, sides) => compare(Predicate::Gt, sides),
            _ => b.compare(Predicate::Ne, self.integer(b, expr), b.int(0)),
        }
    }
}
