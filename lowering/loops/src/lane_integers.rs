//! Evaluates isl's expressions across the lanes of a vector loop.

use crate::Emitter;
use crate::lanes::Lanes;
use hedra_bridge::{Builder, Value};
use hedra_isl::{Expr, Operator};
use hedra_poly::{Arith, Predicate, Scalar};

/// Below this, the sum of two remainders fits an i32.
const MAX_DIVISOR: i64 = 1 << 30;

impl Emitter<'_> {
    /// The value of an expression: a vector if it differs between lanes.
    pub(crate) fn integer(&self, b: Builder, expr: &Expr) -> Value {
        let Some(lanes) = self.lanes.filter(|lanes| expr.uses(lanes.depth)) else {
            return self.bindings.value(b, expr);
        };
        if let Some(slope) = expr.slope(lanes.depth) {
            let steps = b.mul(lanes.numbers(b, Scalar::I64), lanes.spread(b, b.int(slope)));
            return b.add(lanes.spread(b, self.bindings.value(b, expr)), steps);
        }
        let evaluate = |operand| lanes.spread(b, self.integer(b, operand));
        let Expr::Op(operator, operands) = expr else { unreachable!("a counter has a slope") };
        match (operator, &operands[..]) {
            (Operator::Add, [left, right]) => b.add(evaluate(left), evaluate(right)),
            (Operator::Sub, [left, right]) => b.sub(evaluate(left), evaluate(right)),
            (Operator::Select, [condition, then, otherwise]) => {
                b.select(self.test_lanes(b, lanes, condition), evaluate(then), evaluate(otherwise))
            }
            (Operator::Rem, [dividend, Expr::Int(divisor @ 1..MAX_DIVISOR)])
                if let Some(slope) = dividend.slope(lanes.depth) =>
            {
                compute_remainders(b, lanes, self.bindings.value(b, dividend), slope, *divisor)
            }
            _ => lanes.gather(b, |lane| self.in_lane(b, lanes, lane).bindings.value(b, expr)),
        }
    }

    /// Yields the truth of `expr` in each lane.
    fn test_lanes(&self, b: Builder, lanes: Lanes, expr: &Expr) -> Value {
        let evaluate = |operand| lanes.spread(b, self.integer(b, operand));
        let test = |operand| self.test_lanes(b, lanes, operand);
        let (predicate, sides) = match expr {
            Expr::Op(Operator::And, sides) => return b.and(test(&sides[0]), test(&sides[1])),
            Expr::Op(Operator::Or, sides) => return b.or(test(&sides[0]), test(&sides[1])),
            Expr::Op(Operator::Eq, sides) => (Predicate::Eq, sides),
            Expr::Op(Operator::Le, sides) => (Predicate::Le, sides),
            Expr::Op(Operator::Lt, sides) => (Predicate::Lt, sides),
            Expr::Op(Operator::Ge, sides) => (Predicate::Ge, sides),
            Expr::Op(Operator::Gt, sides) => (Predicate::Gt, sides),
            _ => return b.compare(Predicate::Ne, evaluate(expr), lanes.spread(b, b.int(0))),
        };
        b.compare(predicate, evaluate(&sides[0]), evaluate(&sides[1]))
    }
}

/// Yields the non-negative remainder of `first + slope * lane` by `divisor` in each lane, with one scalar division.
fn compute_remainders(b: Builder, lanes: Lanes, first: Value, slope: i64, divisor: i64) -> Value {
    let offsets: Vec<_> =
        (0..lanes.count).map(|lane| (i128::from(slope) * i128::from(lane)).rem_euclid(divisor.into())).collect();
    let offsets = b.literal(format_args!("{offsets:?}"), b.kind(lanes.of("i32")));
    let (divisor, zero) = (b.int(divisor), b.int(0));
    let signed = b.apply("arith.remsi", &[first, divisor]);
    let remainder = b.select(b.compare(Predicate::Lt, signed, zero), b.add(signed, divisor), signed);
    let [remainders, divisors] = [remainder, divisor].map(|it| lanes.spread(b, b.cast("arith.trunci", it, "i32")));
    // A sum that is less than `divisor` wraps around to a larger unsigned value.
    let sums = b.add(remainders, offsets);
    b.cast("arith.extui", b.apply("arith.minui", &[sums, b.sub(sums, divisors)]), lanes.of(Scalar::I64))
}
