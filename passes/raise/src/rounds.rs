//! Counters in a loop that data ends: how fast values move, and how many rounds are left at most.

use crate::data_loops::DataLoop;
use crate::facts::Need;
use crate::nest::{Kind, Nest, NodeId, Target};
use crate::polynomial::Polynomial;
use hedra_poly::{Predicate, Scalar};
use indexmap::IndexSet;

/// Stands for more rounds, or a larger index, than a nest may have.
pub const FAR: i64 = 1 << 40;

/// An exit that tests a counter.
pub struct Count {
    /// The condition, and its value while the loop goes on.
    pub test: (NodeId, bool),
    /// How often, from this round on, the test will pass.
    pub passes: NodeId,
    /// A counter that the test keeps from wrapping, and the extension that therefore keeps its slope.
    pub unwrapped: Option<(NodeId, &'static str)>,
}

impl Nest {
    /// `node` and what its value comes from, as far back as `first`.
    pub fn sources(&self, node: NodeId, first: NodeId) -> IndexSet<NodeId> {
        let (mut cone, mut visited) = (IndexSet::from([node]), 0);
        while let Some(&next) = cone.get_index(visited) {
            match &self.nodes[next].kind {
                _ if next < first => {}
                Kind::Load(Target::Memory { node, .. }) => drop(cone.insert(*node)),
                _ => cone.extend(&self.nodes[next].operands),
            }
            visited += 1;
        }
        cone.into_iter().filter(|&source| source >= first).collect()
    }

    /// What `node` gains in each round of the loop at `open`, if that is fixed, and whether it never wraps.
    pub fn slope(
        &mut self,
        node: NodeId,
        (open, inner): (NodeId, &DataLoop),
        unwrapped: Option<(NodeId, &str)>,
    ) -> Option<(Polynomial, bool)> {
        let moves = |&source: &NodeId| matches!(self.nodes[source].kind, Kind::Repeat | Kind::Carried);
        if !self.sources(node, open).iter().any(moves) {
            return Some((Polynomial::default(), true));
        }
        let Kind::Pure { name, exact, .. } = self.nodes[node].kind.clone() else {
            return inner.carried.get(&node)?.clone();
        };
        let operands = self.nodes[node].operands.clone();
        let mut slope = |position: usize| self.slope(operands[position], (open, inner), unwrapped);
        let (gain, is_exact) = match name.strip_prefix("arith.")? {
            "addi" => slope(0).zip(slope(1)).and_then(|(a, b)| Some((a.0.add(&b.0)?, a.1 && b.1)))?,
            "subi" => slope(0).zip(slope(1)).and_then(|(a, b)| Some((a.0.sub(&b.0)?, a.1 && b.1)))?,
            "trunci" => slope(0)?,
            "extsi" | "extui" => {
                let (gain, is_exact) = slope(0)?;
                let keeps = (is_exact && name == "arith.extsi") || unwrapped == Some((operands[0], &name));
                return keeps.then_some((gain, true));
            }
            "shli" => {
                let (gain, is_exact) = slope(0)?;
                (gain.scale(1 << self.as_int(operands[1]).filter(|by| (0..62).contains(by))?)?, is_exact)
            }
            "muli" => {
                let (a, b) = (slope(0)?, slope(1)?);
                let ((gain, is_exact), factor) =
                    if a.0.as_constant() == Some(0) { (b, operands[0]) } else { (a, operands[1]) };
                let factor = self.commit(factor, |nest| nest.signed(factor))?;
                (self.multiply(gain, factor)?, is_exact)
            }
            _ => return None,
        };
        Some((gain, is_exact && exact))
    }

    /// The first part of `goes_on` that compares a counter with a limit.
    pub fn count(&mut self, goes_on: NodeId, within: (NodeId, &DataLoop)) -> Option<Count> {
        self.conjuncts(goes_on, true).into_iter().find_map(|test| self.count_by(test, within))
    }

    fn count_by(&mut self, test: (NodeId, bool), within: (NodeId, &DataLoop)) -> Option<Count> {
        use Predicate::*;
        let (predicate, mut sides) = self.ordering(test.0, test.1).filter(|&(predicate, _)| predicate != Eq)?;
        let (low, high) = (self.slope(sides[0], within, None)?, self.slope(sides[1], within, None)?);
        let rises = high.0.as_constant() == Some(0);
        let mut speed = low.0.sub(&high.0).filter(|_| rises || low.0.as_constant() == Some(0))?;
        if predicate == Ne && speed.as_constant()? < 0 {
            (speed, sides) = (speed.scale(-1)?, [sides[1], sides[0]]);
        }
        let (inclusive, unsigned) = (matches!(predicate, Le | BelowOrEq), matches!(predicate, Below | BelowOrEq));
        let meets_limit = speed.as_constant() == Some(1) && !inclusive;
        let never_wraps = (low.1 && high.1 && (rises || !unsigned)) || self.nodes[sides[0]].is_pointer;
        if !(meets_limit || never_wraps) || speed.as_constant().is_some_and(|speed| speed < 1) {
            return None;
        }
        let need = Need { polynomial: speed.clone(), least: 1, greatest: i64::MAX, within: self.space.clone() };
        self.facts.needs.push((self.here, need));

        let scalar = self.nodes[sides[0]].scalar;
        let [zero, one, far] = [0, 1, FAR].map(|value| self.int(value, Scalar::I64));
        let mut distance = self.binary("arith.subi", sides[1], sides[0]);
        if scalar != Scalar::I64 {
            distance = self.op("arith.extui", None, &[distance], Scalar::I64, false);
        }
        distance = self.binary("arith.minui", distance, far);
        if unsigned && !meets_limit {
            // The counter could step over a limit near the top of its range.
            let origin = self.int(0, scalar);
            let is_high = self.compare(Lt, sides[1], origin);
            distance = self.select(is_high, far, distance);
        }
        let mut passes = if inclusive { distance } else { self.binary("arith.subi", distance, one) };
        if speed.as_constant() != Some(1) {
            let speed = self.polynomial_node(&speed);
            passes = self.binary("arith.divui", passes, speed);
        }
        passes = self.binary("arith.addi", passes, one);
        passes = if test.1 { self.select(test.0, passes, zero) } else { self.select(test.0, zero, passes) };
        let extension = if unsigned { "arith.extui" } else { "arith.extsi" };
        let unwrapped = (meets_limit && predicate != Ne).then_some((sides[usize::from(!rises)], extension));
        Some(Count { test, passes, unwrapped })
    }
}
