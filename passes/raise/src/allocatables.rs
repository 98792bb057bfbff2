//! Fortran's assignment to a whole allocatable, as loops. It is assumed to have the source's shape already.

use crate::Raised;
use crate::arrays::Use;
use crate::facts::Int;
use crate::nest::{Kind, Nest, NodeId};
use crate::polynomial::Polynomial;
use hedra_bridge::Op;
use hedra_isl::Set;
use hedra_poly::{Predicate, Scalar, libm};

/// The offsets in a descriptor of its attribute and of its first dimension's fields, and the bytes of a dimension.
const ATTRIBUTE: i64 = 22;
const LOWER_BOUND: i64 = 24;
const EXTENT: i64 = 32;
const DIMENSION: i64 = 24;
const ALLOCATABLE: i64 = 2;

/// The rank, if `op` calls [`libm::ASSIGN`].
pub fn assigned_rank(op: Op) -> Option<usize> {
    op.text("callee")?.strip_prefix(libm::ASSIGN)?.parse().ok()
}

impl Nest {
    /// flang's `any extent is 0 ? 0 : this extent`, given as a select's operands. The array is assumed not to be empty.
    pub fn extent_if_not_empty(&mut self, operands: &[NodeId]) -> Option<Int> {
        let is_extent = |nest: &Self, node: NodeId| {
            let found = &nest.nodes[node];
            matches!(found.kind, Kind::Load(_))
                && found.scalar == Scalar::I64
                && !found.is_pointer
                && nest.is_fixed(node)
        };
        (self.as_int(operands[1]) == Some(0) && is_extent(self, operands[2])).then_some(())?;
        let mut extents = Vec::new();
        for (test, wanted) in self.conjuncts(operands[0], false) {
            let (Predicate::Ne, [extent, zero]) = self.ordering(test, wanted)? else { return None };
            (is_extent(self, extent) && self.as_int(zero) == Some(0)).then_some(())?;
            extents.push(self.signed(extent)?.sub(&Polynomial::constant(1))?);
        }
        extents.into_iter().for_each(|spare| self.need_not_negative(spare));
        self.integer(operands[2])
    }

    pub fn assign_allocatable(&mut self, operands: &[NodeId]) -> Raised<()> {
        let &[descriptor, from, size, ref dimensions @ ..] = operands else {
            return self.unsupported("this assignment");
        };
        let element = Scalar::Int(8 * self.as_int(size).unwrap_or(0) as u32);
        let field = |nest: &mut Self, offset: i64, scalar| {
            let [bytes, one] = [offset, 1].map(|value| nest.int(value, Scalar::I64));
            let address = nest.offset(descriptor, bytes, one);
            nest.load(address, scalar, offset == 0)
        };
        let (to, attribute) = (field(self, 0, Scalar::I64)?, field(self, ATTRIBUTE, Scalar::Int(8))?);
        let (null, allocatable) = (self.int(0, Scalar::I64), self.int(ALLOCATABLE, Scalar::Int(8)));
        let mut needs =
            vec![self.compare(Predicate::Ne, to, null), self.compare(Predicate::Eq, attribute, allocatable)];
        // An allocatable is contiguous. Its strides are made of its own extents, as in every other access to it.
        let (mut counts, mut strides, mut stride) = (Vec::new(), Vec::new(), size);
        for (at, dimension) in (0..).zip(dimensions.chunks(3)) {
            let &[lower, count, apart] = dimension else { return self.unsupported("this assignment") };
            // Two arrays that are copied whole nearly always have the same bounds, which lines up their subscripts.
            if self.as_int(lower).is_none() {
                let own = field(self, LOWER_BOUND + at * DIMENSION, Scalar::I64)?;
                needs.push(self.compare(Predicate::Eq, own, lower));
            }
            let extent = field(self, EXTENT + at * DIMENSION, Scalar::I64)?;
            needs.push(self.compare(Predicate::Eq, extent, count));
            counts.push(count);
            strides.push([stride, apart]);
            stride = self.exact("arith.muli", stride, extent);
        }
        let bases = [to, from].map(|node| self.address(node).and_then(|address| self.base_of(&address)));
        if bases[0] == bases[1] || self.places[self.here].guard.is_some() || self.places[self.here].repeat.is_some() {
            return self.unsupported("an assignment to an allocatable from itself, or under a condition on data");
        } else if needs.into_iter().any(|need| self.assume_that(need, true).is_none()) {
            return self.unsupported("an assignment that may change an allocatable's shape");
        }
        counts.reverse();
        self.in_loops(&counts, |nest, counters| {
            let [target, source] = [(to, 0), (from, 1)].map(|(start, side)| {
                let steps = counters.iter().rev().zip(&strides);
                steps.fold(start, |address, (&counter, strides)| nest.offset(address, counter, strides[side]))
            });
            let value = nest.load(source, element, false)?;
            nest.store(value, target)?;
            nest.assigned.insert(nest.nodes.len() - 1);
            Ok(())
        })
    }

    /// Other accesses to an array that is assigned to are assumed to stay inside it. Those that start where it does, and
    /// have an unrelated size, are assumed to end there too: flang takes the shape of `a + b` from either side.
    pub fn assume_conforming(&self, uses: &[Use], assumed: &mut Set) {
        let Some(whole) = uses.iter().find(|access| self.assigned.contains(&access.node)) else { return };
        for (access, at) in uses.iter().flat_map(|access| (0..whole.subscripts.len()).map(move |at| (access, at))) {
            let [own, all] =
                [access, whole].map(|it| it.domain.apply(&it.subscripts[at].to_map()).intersect_params(assumed));
            let is_related = own.is_subset(&all);
            *assumed = assumed.subtract(&own.subtract(&all).params()).coalesce();
            if own.is_bounded() && all.is_bounded() && own.dim_min(0).non_zero_set().is_empty() {
                let beyond = own.dim_max(0).sub(&all.dim_max(0));
                if beyond.bounds().0.is_none() && !is_related {
                    *assumed = assumed.subtract(&beyond.non_zero_set()).coalesce();
                }
            }
        }
    }
}
