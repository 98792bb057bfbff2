//! Conditions as sets, and as assumptions.

use crate::facts::MOST_PIECES;
use crate::integers::LEAST_UNWRAPPED_BITS;
use crate::nest::{Kind, Nest, NodeId};
use crate::polynomial::Polynomial;
use hedra_isl::Set;
use hedra_poly::Predicate;

impl Nest {
    /// Assumes that a condition has the value `wanted` here. Unlike a branch's, it may compare flat subscripts.
    pub fn assume_that(&mut self, condition: NodeId, wanted: bool) -> Option<()> {
        use Predicate::*;
        if let Some(set) = self.condition(condition) {
            self.never_in(&if wanted { set.complement() } else { set });
            return Some(());
        }
        let (predicate, [small, large]) =
            self.ordering(condition, wanted).filter(|(found, _)| !matches!(found, Eq | Ne))?;
        self.commit(condition, |nest| {
            let view = if matches!(predicate, Lt | Le) { Self::signed } else { Self::unsigned };
            let room = view(nest, large)?
                .sub(&view(nest, small)?)
                .and_then(|room| room.sub(&Polynomial::constant(matches!(predicate, Lt | Below).into())))?;
            nest.need_not_negative(room);
            Some(())
        })
    }

    pub fn truth(&mut self, node: NodeId) -> Option<Set> {
        let derived = self.gather(|nest| {
            nest.derive_truth(node).map(|set| set.coalesce()).filter(|set| set.piece_count() <= MOST_PIECES)
        });
        match derived {
            Some((set, needs)) => {
                self.facts.pending.extend(needs);
                Some(set)
            }
            None => {
                let flag = self.opaque_integer(node)?.polynomial;
                // True is -1 as a signed bit.
                Some(self.affine(&flag)?.nonneg_set().complement())
            }
        }
    }

    fn derive_truth(&mut self, node: NodeId) -> Option<Set> {
        let operands = self.nodes[node].operands.clone();
        let (name, predicate) = match self.nodes[node].kind.clone() {
            Kind::Int(value) => return Some(if value == 0 { self.space.empty() } else { self.space.clone() }),
            Kind::Pure { name, predicate, .. } => (name, predicate),
            _ => return None,
        };
        match name.strip_prefix("arith.")? {
            "cmpi" => self.comparison(Predicate::from_code(predicate?)?, operands[0], operands[1]),
            "andi" => Some(self.truth(operands[0])?.intersect(&self.truth(operands[1])?)),
            "ori" => Some(self.truth(operands[0])?.union(&self.truth(operands[1])?)),
            "xori" => {
                let (a, b) = (self.truth(operands[0])?, self.truth(operands[1])?);
                Some(a.subtract(&b).union(&b.subtract(&a)))
            }
            "select" => {
                let chosen = self.truth(operands[0])?;
                Some(self.truth(operands[1])?.intersect(&chosen).union(&self.truth(operands[2])?.subtract(&chosen)))
            }
            "trunci" => {
                let value = self.integer(operands[0])?.polynomial;
                Some(self.affine(&value)?.modulo(2).non_zero_set())
            }
            _ => None,
        }
    }

    fn comparison(&mut self, predicate: Predicate, a: NodeId, b: NodeId) -> Option<Set> {
        use Predicate::*;
        if let (Lt, Some(0), Kind::Pure { name, .. }) = (predicate, self.as_int(b), &self.nodes[a].kind)
            && name == "arith.xori"
        {
            let sides = self.nodes[a].operands.clone();
            let (left, right) = (self.view(sides[0], true)?.nonneg_set(), self.view(sides[1], true)?.nonneg_set());
            return Some(left.subtract(&right).union(&right.subtract(&left)));
        }
        let (a, b) = if matches!(predicate, Gt | Ge | Above | AboveOrEq) { (b, a) } else { (a, b) };
        let unsigned = matches!(predicate, Below | BelowOrEq | Above | AboveOrEq);
        let (left, right) = if self.nodes[a].is_pointer || self.nodes[b].is_pointer {
            // Pointers into one object do not wrap, so their distance decides. Two fixed ones may be unrelated.
            let distance = self.integer(a)?.polynomial.sub(&self.integer(b)?.polynomial)?;
            let unrelated =
                distance.atoms().any(|atom| self.is_base(atom)) && !distance.atoms().any(|atom| self.atom_varies(atom));
            (self.affine(&(!unrelated).then_some(distance)?)?, self.space.constant(0))
        } else if unsigned {
            // A negative value is a huge one. Range tests such as (unsigned) (i - 1) < n rely on that.
            let (left, right) = (self.view(a, true)?, self.view(b, true)?);
            let ordered = if matches!(predicate, Below | Above) { left.lt_set(&right) } else { left.le_set(&right) };
            let (small, large) = (left.nonneg_set(), right.nonneg_set().complement());
            let (limit, is_byte) = (self.signed(b)?, self.nodes[b].scalar.bits() < LEAST_UNWRAPPED_BITS);
            if is_byte || limit.as_constant().is_some() || self.as_int(a).is_some() && self.varies(&right) {
                return Some(small.intersect(&large.union(&ordered)).union(&large.intersect(&ordered)));
            }
            // Any other limit is assumed to be in the lower half of its range.
            self.need_not_negative(limit);
            return Some(small.intersect(&ordered));
        } else {
            (self.view(a, true)?, self.view(b, true)?)
        };
        Some(match predicate {
            Eq => left.eq_set(&right),
            Ne => left.ne_set(&right),
            Lt | Gt | Below | Above => left.lt_set(&right),
            _ => left.le_set(&right),
        })
    }
}
