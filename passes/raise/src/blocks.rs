//! memset, memcpy and memmove as loops, over the elements and rows that other accesses give their arrays.

use crate::nest::{Kind, Nest, NodeId, Target};
use crate::polynomial::{Factors, Polynomial};
use crate::{Raised, refuse};
use hedra_poly::{Declined, Predicate, Scalar};
use std::collections::BTreeSet;

pub const MOST_LOOPS: usize = 3;

#[derive(Clone, PartialEq)]
pub struct Shape {
    element: Scalar,
    /// The sizes of the inner loops, from the innermost. The outermost takes the rest of the length.
    rows: Vec<Size>,
}

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Constant(i64),
    /// The factor at this position in what is left of the length.
    Factor(usize),
}

/// `length / size` and `size`, if the length is one term that it divides.
fn divide(length: &Polynomial, size: Size) -> Option<[Polynomial; 2]> {
    let [(factors, coefficient)] = length.terms().collect::<Vec<_>>()[..] else { return None };
    match size {
        Size::Constant(by) => Some([length.divide_exactly(by)?, Polynomial::constant(by)]),
        Size::Factor(position) => {
            let mut rest = factors.clone();
            let atom = (position < rest.len()).then(|| rest.remove(position))?;
            Some([Polynomial::term(rest, coefficient), Polynomial::atom(atom)])
        }
    }
}

impl Nest {
    pub fn block_operation(&mut self, kind: &str, [to, from, length]: [NodeId; 3]) -> Raised<()> {
        let shape = self
            .lessons
            .block_shapes
            .get(self.blocks.len())
            .cloned()
            .unwrap_or(Shape { element: Scalar::Int(8), rows: Vec::new() });
        let start = self.nodes.len();
        if self.places[self.here].repeat.is_some() {
            return self.unsupported(format_args!("a mem{kind} in a loop whose length depends on data"));
        }
        let Some((bytes, mut counts)) = self.counts(length, &shape) else {
            return refuse(self.location, Declined::DataDependentExit);
        };
        // An overlapping move must run away from its target. Different arrays are tested not to overlap.
        let mut backwards = false;
        if kind == "move"
            && let (Some(to), Some(from)) = (self.address(to), self.address(from))
            && self.base_of(&to) == self.base_of(&from)
        {
            let Some(distance) = to.sub(&from).and_then(|distance| distance.as_constant()) else {
                return self.unsupported("a memmove by a distance that is not constant");
            };
            backwards = distance > 0;
        }
        let [zero, one, size] = [0, 1, shape.element.bytes()].map(|value| self.int(value, Scalar::I64));
        counts.reverse();
        self.in_loops(&counts, |nest, counters| {
            let mut index = zero;
            for (level, (&count, &counter)) in counts.iter().zip(counters).enumerate() {
                let left = nest.exact("arith.subi", count, counter);
                let position = if backwards { nest.exact("arith.subi", left, one) } else { counter };
                let row = if level == 0 { zero } else { nest.exact("arith.muli", index, count) };
                index = nest.exact("arith.addi", row, position);
            }
            let value = if kind == "set" {
                let bits = Scalar::Int(shape.element.bits());
                let byte =
                    if bits == Scalar::Int(8) { from } else { nest.op("arith.extui", None, &[from], bits, false) };
                let ones = nest.int(0x0101_0101_0101_0101, bits);
                nest.binary("arith.muli", byte, ones)
            } else {
                let source = nest.offset(from, index, size);
                nest.load(source, shape.element, false)?
            };
            let target = nest.offset(to, index, size);
            nest.store(value, target)
        })?;
        self.blocks.push((start..self.nodes.len(), bytes));
        Ok(())
    }

    /// Reads `body` inside loops that count up from zero, outermost first.
    pub fn in_loops(&mut self, counts: &[NodeId], body: impl FnOnce(&mut Self, &[NodeId]) -> Raised<()>) -> Raised<()> {
        let (outside, zero) = (self.here, self.int(0, Scalar::I64));
        let (mut counters, mut open) = (Vec::new(), Vec::new());
        for &count in counts {
            let counter = self.open_loop(Some((zero, 1)), true).expect("a constant is affine");
            let continues = self.compare(Predicate::Lt, counter, count);
            open.push(self.branch(continues));
            self.here = open[open.len() - 1][0];
            counters.push(counter);
        }
        body(self, &counters)?;
        open.into_iter().rev().try_for_each(|[body, exit]| self.close_loop(body, &[exit]).map(drop))?;
        self.here = outside;
        Ok(())
    }

    /// The length in bytes, and the trip counts from the innermost loop. Assumes that they are whole and not negative.
    fn counts(&mut self, length: NodeId, shape: &Shape) -> Option<(Polynomial, Vec<NodeId>)> {
        let bytes = self.commit(length, |nest| nest.unsigned(length))?;
        let (zero, mut counts) = (self.int(0, Scalar::I64), Vec::new());
        let Some(mut rest) = bytes.divide_exactly(shape.element.bytes()) else {
            let [length, size] = [self.polynomial_node(&bytes), self.int(shape.element.bytes(), Scalar::I64)];
            let part = self.binary("arith.remsi", length, size);
            let whole = self.compare(Predicate::Eq, part, zero);
            return self.assume_that(whole, true).map(|()| (bytes, vec![self.binary("arith.divsi", length, size)]));
        };
        for &size in &shape.rows {
            let Some([quotient, count]) = divide(&rest, size) else { break };
            counts.push(self.polynomial_node(&count));
            let positive = self.compare(Predicate::Ge, counts[counts.len() - 1], zero);
            self.assume_that(positive, true)?;
            rest = quotient;
        }
        counts.extend((rest.as_constant() != Some(1) || counts.is_empty()).then(|| self.polynomial_node(&rest)));
        Some((bytes, counts))
    }

    pub fn block_shapes(&self) -> Vec<Shape> {
        let address = |node: NodeId| match &self.nodes[node].kind {
            Kind::Load(Target::Memory { address, .. }) | Kind::Store(Target::Memory { address, .. }) => Some(address),
            _ => None,
        };
        let array = |node: NodeId| address(node).and_then(|address| self.base_of(address));
        let shape = |(block, length): &(std::ops::Range<NodeId>, Polynomial)| {
            let arrays: Vec<_> = block.clone().filter_map(array).collect();
            let plain = (0..self.nodes.len()).filter(|node| !self.blocks.iter().any(|(other, _)| other.contains(node)));
            let others: Vec<_> = plain.filter(|&node| array(node).is_some_and(|base| arrays.contains(&base))).collect();
            let element = others.first().map_or(Scalar::Int(8), |&node| self.nodes[node].scalar);
            let terms = others.iter().filter_map(|&node| address(node)).flat_map(Polynomial::terms);
            let strides =
                terms.filter(|(factors, _)| factors.iter().any(|&atom| self.atom_varies(atom) && !self.is_base(atom)));
            let fixed = |factors: &Factors| {
                factors.iter().copied().filter(|&atom| !self.atom_varies(atom)).collect::<Factors>()
            };
            let strides: BTreeSet<_> =
                strides.map(|(factors, bytes)| (factors.len(), bytes.abs(), fixed(factors))).collect();
            Shape {
                element,
                rows: rows(
                    length,
                    element,
                    strides.into_iter().map(|(_, bytes, factors)| Polynomial::term(factors, bytes)),
                ),
            }
        };
        self.blocks.iter().map(shape).collect()
    }
}

/// The sizes that lead from one of the rising `strides` to the next, as far as they divide `length`.
fn rows(length: &Polynomial, element: Scalar, strides: impl Iterator<Item = Polynomial>) -> Vec<Size> {
    const LEAST_ROW: i64 = 5;
    let (mut rows, mut inner) = (Vec::new(), Polynomial::constant(element.bytes()));
    let Some(mut rest) = length.divide_exactly(element.bytes()) else { return rows };
    for stride in strides {
        let coefficient = |term: &Polynomial| term.terms().next().map_or(1, |(_, coefficient)| coefficient);
        let constant =
            Some(coefficient(&stride) / coefficient(&inner)).filter(|&ratio| ratio >= LEAST_ROW).map(Size::Constant);
        let mut sizes = constant.into_iter().chain((0..rest.atoms().count()).map(Size::Factor));
        let found = sizes.find_map(|size| {
            divide(&rest, size)
                .filter(|[_, count]| inner.mul(count).as_ref() == Some(&stride))
                .map(|[quotient, _]| (size, quotient))
        });
        if let Some((size, quotient)) = found.filter(|_| rows.len() + 1 < MOST_LOOPS) {
            rows.push(size);
            (rest, inner) = (quotient, stride);
        }
    }
    rows
}
