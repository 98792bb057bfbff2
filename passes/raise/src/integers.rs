//! Integer operations as polynomials.

use crate::facts::{Atom, Int, Need};
use crate::nest::{Kind, Nest, NodeId};
use crate::polynomial::{Polynomial, gcd};
use hedra_isl::{PwAff, Set};
use hedra_poly::Scalar;

/// Narrower integers are often meant to wrap, so they are not assumed to stay in a range.
pub const LEAST_UNWRAPPED_BITS: u32 = 16;

const MAX_PEELED_OFFSET: i64 = 4;

impl Nest {
    pub fn integer(&mut self, node: NodeId) -> Option<Int> {
        if !self.facts.integers.contains_key(&node) {
            let found = self
                .gather(|nest| nest.derive_integer(node))
                .or_else(|| Some((self.opaque_integer(node)?, Vec::new())));
            self.facts.integers.insert(node, found);
        }
        let (int, needs) = self.facts.integers[&node].clone()?;
        for need in needs {
            let same = |known: &Need| {
                (&known.polynomial, known.least, known.greatest) == (&need.polynomial, need.least, need.greatest)
            };
            if !self.facts.pending.iter().any(|known| same(known) && known.within.is_equal(&need.within)) {
                self.facts.pending.push(need);
            }
        }
        Some(int)
    }

    pub fn opaque_integer(&mut self, node: NodeId) -> Option<Int> {
        if let Some(entry) = self.table_entry(node).cloned() {
            let (atom, _) = self.facts.atoms.insert_full(format!("{entry:?}"), Atom::Row(entry));
            return Some(Int { polynomial: Polynomial::atom(atom), exact: false });
        } else if self.nodes[node].scalar.is_float() || !self.is_fixed(node) {
            return None;
        } else if !self.nodes[node].is_pointer {
            return Some(Int { polynomial: self.parameter(node), exact: true });
        }
        let node = self.fix(node);
        Some(Int {
            polynomial: Polynomial::atom(self.facts.atoms.insert_full(node.to_string(), Atom::Base(node)).0),
            exact: false,
        })
    }

    /// The value of `int`, which is in `least..least + 2^bits` modulo 2^bits.
    fn in_range(&mut self, int: Int, bits: u32, least: i64) -> Option<Polynomial> {
        let greatest = if bits < 63 { least + ((1 << bits) - 1) } else { 1 << 62 };
        if let Some(value) = int.polynomial.as_constant() {
            let wrapped = if bits < 63 { (value - least).rem_euclid(1 << bits) + least } else { value };
            return (wrapped >= least).then(|| Polynomial::constant(wrapped));
        } else if int.exact && least < 0 {
            return Some(int.polynomial);
        } else if bits < LEAST_UNWRAPPED_BITS {
            let function = self.affine(&int.polynomial)?;
            return Some(self.function_atom(function.offset(-least).modulo(1 << bits).offset(least)));
        }
        let (mut polynomial, greatest) = (int.polynomial, if int.exact { i64::MAX } else { greatest });
        if !int.exact && bits < 63 {
            // LLVM widens `i - 1` to `(i + 0xffffffff) & 0xffffffff`.
            let constant = polynomial.constant_term();
            let nearest_to_zero = constant << (64 - bits) >> (64 - bits);
            polynomial = polynomial.add(&Polynomial::constant(nearest_to_zero.checked_sub(constant)?))?;
        }
        self.facts.pending.push(Need { polynomial: polynomial.clone(), least, greatest, within: self.space.clone() });
        Some(polynomial)
    }

    pub fn signed(&mut self, node: NodeId) -> Option<Polynomial> {
        let (int, bits) = (self.integer(node)?, self.nodes[node].scalar.bits());
        self.in_range(int, bits, -(1 << (bits - 1).min(62)))
    }

    pub fn unsigned(&mut self, node: NodeId) -> Option<Polynomial> {
        let int = self.integer(node)?;
        self.in_range(int, self.nodes[node].scalar.bits(), 0)
    }

    pub fn view(&mut self, node: NodeId, signed: bool) -> Option<PwAff> {
        let value = if signed { self.signed(node) } else { self.unsigned(node) }?;
        self.affine(&value)
    }

    pub fn multiply(&mut self, a: Polynomial, b: Polynomial) -> Option<Polynomial> {
        if a.as_constant().is_some() || b.as_constant().is_some() {
            return a.mul(&b);
        }
        let varies = [&a, &b].map(|side| side.atoms().any(|atom| self.atom_varies(atom)));
        // A fixed sum stays one factor, so that the pitch in i * (n + 2) is seen whole. A sum of a descriptor's strides,
        // as on a diagonal, does not.
        let mut whole = |side: Polynomial, varies: bool| match side.terms().count() {
            2.. if !varies
                && !side.terms().all(|(factors, by)| by == 1 && self.place_in_descriptor(factors).is_some()) =>
            {
                // LLVM distributes an element's size over the sum.
                let common = side.terms().fold(0, |common, (_, by)| gcd(common, by.abs()));
                let function = self.affine(&side.divide_exactly(common)?)?;
                self.function_atom(function).scale(common)
            }
            _ => Some(side),
        };
        if varies == [true; 2] { None } else { whole(a, varies[0])?.mul(&whole(b, varies[1])?) }
    }

    fn derive_integer(&mut self, node: NodeId) -> Option<Int> {
        let (operands, bits) = (self.nodes[node].operands.clone(), self.nodes[node].scalar.bits());
        let exactly = |polynomial| Some(Int { polynomial, exact: true });
        let (name, exact) = match self.nodes[node].kind.clone() {
            Kind::Int(value) => return exactly(Polynomial::constant(Some(value).filter(|&value| value != i64::MIN)?)),
            Kind::Value(function) => return exactly(self.function_atom(function)),
            Kind::Pure { name, exact, .. } if bits > 1 => (name, exact),
            _ => return None,
        };
        let constant = operands.get(1).and_then(|&operand| self.as_int(operand));
        let power = constant.filter(|shift| (0..i64::from(bits).min(62)).contains(shift)).map(|shift| 1i64 << shift);
        let signed = name.ends_with("si");
        match name.strip_prefix("arith.")? {
            operation @ ("addi" | "subi" | "muli") => {
                let (a, b) = (self.integer(operands[0])?, self.integer(operands[1])?);
                let polynomial = match operation {
                    "addi" => a.polynomial.add(&b.polynomial),
                    "subi" => a.polynomial.sub(&b.polynomial),
                    _ => self.multiply(a.polynomial, b.polynomial),
                }?;
                Some(Int { polynomial, exact: exact && a.exact && b.exact })
            }
            "shli" => {
                let a = self.integer(operands[0])?;
                Some(Int { polynomial: a.polynomial.scale(power?)?, exact: exact && a.exact })
            }
            "xori" if constant == Some(-1) => {
                let a = self.integer(operands[0])?;
                Some(Int { polynomial: Polynomial::constant(-1).sub(&a.polynomial)?, ..a })
            }
            // LLVM writes (t + 1) % 2 as (t & 1) ^ 1.
            "xori" if constant == Some(1) => {
                let a = self.integer(operands[0])?;
                let x = self.affine(&a.polynomial)?;
                let (is_bit, flipped) = (x.is_equal(&x.modulo(2)), x.offset(1).modulo(2));
                let value = if is_bit { flipped } else { x.sub(&x.modulo(2)).add(&flipped) };
                Some(Int { polynomial: self.function_atom(value), ..a })
            }
            "trunci" => self.integer(operands[0]).map(|a| Int { exact: exact && a.exact, ..a }),
            "extsi" | "extui" if self.nodes[operands[0]].scalar == Scalar::BOOL => {
                let indicator = self.truth(operands[0])?.indicator_function();
                exactly(self.function_atom(indicator.scale(if signed { -1 } else { 1 })))
            }
            "extsi" => exactly(self.signed(operands[0])?),
            "extui" => exactly(self.unsigned(operands[0])?),
            "remsi" | "remui" if constant.is_none() => self.periodic(node, signed),
            "andi" => self.masked(operands[0], constant?, bits),
            operation @ ("shrsi" | "shrui" | "divsi" | "divui" | "remsi" | "remui" | "floordivsi" | "ceildivsi") => {
                let by = if operation.starts_with("shr") { power } else { constant }.filter(|&by| by > 0)?;
                let value = if signed { self.signed(operands[0]) } else { self.unsigned(operands[0]) }?;
                let exact = signed || by > 1;
                if let Some(polynomial) = value.divide_exactly(by).filter(|_| !operation.starts_with("rem")) {
                    return Some(Int { polynomial, exact });
                }
                let value = self.affine(&value)?;
                let result = match operation {
                    "divsi" => value.tdiv_q(&self.space.constant(by)),
                    "remsi" => value.tdiv_r(&self.space.constant(by)),
                    "remui" => value.modulo(by),
                    "ceildivsi" => value.offset(by - 1).floor_div(by),
                    _ => value.floor_div(by),
                };
                Some(Int { polynomial: self.function_atom(result), exact })
            }
            operation @ ("minsi" | "maxsi" | "minui" | "maxui") => {
                let (a, b) = (self.view(operands[0], signed)?, self.view(operands[1], signed)?);
                let result = if operation.starts_with("min") { a.min(&b) } else { a.max(&b) };
                Some(Int { polynomial: self.function_atom(result), exact: signed })
            }
            "select" => self.extent_if_not_empty(&operands).or_else(|| self.selected(node)),
            _ => None,
        }
    }

    /// `x % n` as the neighbour on a ring of `n` cells: `x` is assumed to be less than one turn back or three on.
    fn periodic(&mut self, node: NodeId, signed: bool) -> Option<Int> {
        let [value, divisor] = self.nodes[node].operands[..] else { return None };
        // The last operand of the select that makes a divisor harmless is the program's.
        let modulus = self.signed(*self.nodes[divisor].operands.last()?)?;
        let (turn, domain) =
            (self.affine(&modulus)?.drop_unused_params(), self.place_of(node).domain.drop_unused_params());
        let bounds_a_loop = turn.domain().parameter_names().iter().all(|name| domain.parameter_names().contains(name));
        let value = if signed { self.signed(value) } else { self.unsigned(value) }?;
        let is_cyclic = bounds_a_loop && value.atoms().any(|atom| self.atom_varies(atom));
        // An iteration that LLVM has peeled leaves `2 % n` or `(n - 2) % n`.
        let offsets = [value.as_constant(), value.sub(&modulus)?.as_constant()];
        let is_peeled = offsets.into_iter().flatten().any(|offset| offset.abs() <= MAX_PEELED_OFFSET);
        if self.varies(&turn) || !(is_cyclic || is_peeled) {
            return None;
        }
        let function = self.affine(&value)?;
        let least = if signed { Polynomial::constant(1).sub(&modulus)? } else { Polynomial::default() };
        for polynomial in [value.sub(&least)?, modulus.scale(3)?.sub(&value)?.sub(&Polynomial::constant(1))?] {
            self.need_not_negative(polynomial);
        }
        let (first, third) = (function.lt_set(&turn), turn.scale(2).le_set(&function));
        let cases = [first.clone(), first.union(&third).complement(), third.subtract(&first)];
        let pieces = cases.iter().zip(0..).map(|(case, turns)| function.sub(&turn.scale(turns)).intersect_domain(case));
        Some(Int { polynomial: self.function_atom(pieces.reduce(|all, piece| all.union_add(&piece))?), exact: true })
    }

    /// `x & mask`, for a mask of one run of ones.
    fn masked(&mut self, x: NodeId, mask: i64, bits: u32) -> Option<Int> {
        let (low, int) = (mask.trailing_zeros(), self.integer(x)?);
        let high = low + mask.checked_shr(low)?.trailing_ones();
        if low >= 31 || (mask > 0 && mask >> high != 0) || (mask < 0 && high < 64) {
            return None;
        }
        let exact = mask > 0 || int.exact;
        let kept = match high {
            _ if high >= bits => int.polynomial,
            31.. => self.in_range(Int { exact: false, ..int }, high, 0)?,
            _ => self.affine(&int.polynomial).map(|function| self.function_atom(function.modulo(1 << high)))?,
        };
        let polynomial = if low == 0 {
            kept
        } else {
            self.affine(&kept).and_then(|all| self.function_atom(all.floor_div(1 << low)).scale(1 << low))?
        };
        Some(Int { polynomial, exact })
    }

    /// Whether `polynomial` is 0 on all of `points`.
    fn vanishes_on(&self, polynomial: &Polynomial, points: &Set) -> bool {
        let is_zero = |&atom: &usize| self.function_of(atom).is_some_and(|it| it.non_zero_set().is_disjoint(points));
        polynomial.terms().all(|(factors, _)| factors.iter().any(is_zero))
    }

    fn selected(&mut self, node: NodeId) -> Option<Int> {
        let (operands, domain) = (self.nodes[node].operands.clone(), self.place_of(node).domain.clone());
        let chosen = self.truth(operands[0])?;
        let mut side = |operand, within: &Set| {
            let (int, needs) = self.gather(|nest| nest.integer(operand))?;
            self.facts
                .pending
                .extend(needs.into_iter().map(|need| Need { within: need.within.intersect(within), ..need }));
            Some(int)
        };
        let (a, b) = (side(operands[1], &chosen)?, side(operands[2], &chosen.complement())?);
        let difference =
            a.polynomial.sub(&b.polynomial).filter(|difference| !difference.atoms().any(|atom| self.is_base(atom)))?;
        let Some(step) = self.affine(&difference) else {
            // GVN turns `i * n` after a test of `i > 0` into `i > 0 ? i * n : 0`.
            let exact = a.exact && b.exact;
            let sides = [(a, domain.subtract(&chosen)), (b, domain.intersect(&chosen))];
            let (general, _) = sides.into_iter().find(|(_, other_side)| self.vanishes_on(&difference, other_side))?;
            return Some(Int { exact, ..general });
        };
        let step = step.intersect_domain(&chosen);
        let step = step.union_add(&self.space.constant(0).intersect_domain(&chosen.complement()));
        // In `j + 1 - (j + 1 < n ? 0 : n)`, a term `n` of its own would be taken for a step to another row.
        let is_size = !b.polynomial.atoms().any(|atom| self.atom_varies(atom) || self.is_base(atom));
        let polynomial = match self.varies(&step) && is_size && a.polynomial.as_constant() == Some(0) {
            true => self.affine(&b.polynomial).map(|size| self.function_atom(size.add(&step)))?,
            false => b.polynomial.add(&self.function_atom(step))?,
        };
        Some(Int { polynomial, exact: a.exact && b.exact })
    }
}
