//! The addresses of a nest function as polynomials in its values, and whether two accesses may overlap.

use hedra_llvm_api::{Block, Builder, NO_NAME, Value};
use hedra_raise::polynomial::{Polynomial, gcd};
use indexmap::IndexSet;
use llvm_sys::LLVMOpcode::*;
use llvm_sys::LLVMTypeKind::{LLVMIntegerTypeKind, LLVMPointerTypeKind};
use llvm_sys::core::*;

/// Deeper operands are atoms.
const MAX_EXPRESSION_DEPTH: usize = 12;

/// An atom stands for a pointer, or for an integer that is sign-extended to 64 bits.
#[derive(Default)]
pub struct Addresses {
    atoms: IndexSet<Value>,
}

/// What an address is derived from.
#[derive(PartialEq)]
enum Base {
    /// An argument, or memory that the nest allocates.
    Direct(Value),
    /// A pointer that is loaded from another base, at a constant offset or from a table.
    Loaded(Box<Base>, Option<i64>),
}

fn is_pointer(value: Value) -> bool {
    unsafe { LLVMGetTypeKind(value.kind()) == LLVMPointerTypeKind }
}

fn get_bit_width(value: Value) -> u32 {
    unsafe { if LLVMGetTypeKind(value.kind()) == LLVMIntegerTypeKind { LLVMGetIntTypeWidth(value.kind()) } else { 64 } }
}

impl Addresses {
    /// `value` must be a pointer or an integer. Addresses are chains of GEPs with one index into arrays of bytes.
    pub fn expand(&mut self, value: Value) -> Polynomial {
        self.expand_to_depth(value, MAX_EXPRESSION_DEPTH)
    }

    fn expand_to_depth(&mut self, value: Value, depth: usize) -> Polynomial {
        let expanded = value.as_int().map(Polynomial::constant).or_else(|| {
            (depth > 0 && value.is(LLVMIsAInstruction)).then_some(())?;
            let (opcode, operands) = (value.opcode(), value.operands());
            let mut expand_operand = |index: usize| self.expand_to_depth(operands[index], depth - 1);
            let is_exact = || get_bit_width(value) == 64 || unsafe { LLVMGetNSW(value.0) } != 0;
            match opcode {
                LLVMGetElementPtr => {
                    let size = unsafe { LLVMGetArrayLength2(LLVMGetGEPSourceElementType(value.0)) };
                    expand_operand(0).add(&expand_operand(1).scale(size.try_into().ok()?)?)
                }
                LLVMSExt => Some(expand_operand(0)),
                LLVMZExt if unsafe { LLVMGetNNeg(value.0) } != 0 => Some(expand_operand(0)),
                LLVMOr if unsafe { LLVMGetIsDisjoint(value.0) } != 0 => expand_operand(0).add(&expand_operand(1)),
                LLVMAdd if is_exact() => expand_operand(0).add(&expand_operand(1)),
                LLVMSub if is_exact() => expand_operand(0).sub(&expand_operand(1)),
                LLVMMul if is_exact() => expand_operand(0).mul(&expand_operand(1)),
                LLVMShl if is_exact() => {
                    expand_operand(0).scale(1 << operands[1].as_int().filter(|n| (0..62).contains(n))?)
                }
                _ => None,
            }
        });
        expanded.unwrap_or_else(|| Polynomial::atom(self.atoms.insert_full(value).0))
    }

    pub fn get_atoms(&self, polynomial: &Polynomial) -> Vec<Value> {
        polynomial.atoms().map(|atom| self.atoms[atom]).collect()
    }

    /// Replaces each atom for which `replace` gives a polynomial.
    pub fn substitute(
        &mut self,
        polynomial: &Polynomial,
        replace: impl Fn(&mut Self, Value) -> Option<Polynomial>,
    ) -> Option<Polynomial> {
        polynomial.terms().try_fold(Polynomial::default(), |sum, (factors, coefficient)| {
            sum.add(&factors.iter().try_fold(Polynomial::constant(coefficient), |product, &atom| {
                product.mul(&replace(self, self.atoms[atom]).unwrap_or_else(|| Polynomial::atom(atom)))
            })?)
        })
    }

    /// The same address at the end of `predecessor`: each phi of `block` takes its value from there.
    pub fn translate_through_phis(
        &mut self,
        address: &Polynomial,
        block: Block,
        predecessor: Block,
    ) -> Option<Polynomial> {
        self.substitute(address, |addresses, atom| {
            let incoming = (atom.is(LLVMIsAPHINode) && atom.block() == block).then(|| atom.incoming())?;
            Some(addresses.expand(incoming.into_iter().find(|&(_, from)| from == predecessor)?.0))
        })
    }

    /// Builds `address` at the builder's position, if it is one pointer plus integers.
    pub fn build(&self, builder: &Builder, address: &Polynomial) -> Option<Value> {
        let has_pointer = |(factors, _): &(&Vec<usize>, i64)| factors.iter().any(|&atom| is_pointer(self.atoms[atom]));
        let (pointers, offsets): (Vec<_>, Vec<_>) = address.terms().partition(has_pointer);
        let [(factors, 1)] = pointers[..] else { return None };
        let (base, b) = ((factors.len() == 1).then(|| self.atoms[factors[0]])?, builder.0);
        unsafe {
            let context = LLVMGetTypeContext(base.kind());
            let (word, byte) = (LLVMInt64TypeInContext(context), LLVMInt8TypeInContext(context));
            let add_term = |pointer, (factors, coefficient): (&Vec<usize>, i64)| {
                let factors = factors.iter().map(|&atom| LLVMBuildSExtOrBitCast(b, self.atoms[atom].0, word, NO_NAME));
                let coefficient = LLVMConstInt(word, coefficient as u64, 1);
                let mut term = factors.fold(coefficient, |product, factor| LLVMBuildMul(b, factor, product, NO_NAME));
                LLVMBuildGEP2(b, LLVMArrayType2(byte, 1), pointer, &mut term, 1, NO_NAME)
            };
            Some(Value(offsets.into_iter().fold(base.0, add_term)))
        }
    }

    fn find_base(&mut self, address: &Polynomial) -> Option<Base> {
        let (mut pending, mut visited_count) = (IndexSet::<_>::from_iter(self.get_atoms(address)), 0);
        let mut roots = Vec::new();
        while let Some(&atom) = pending.get_index(visited_count) {
            if atom.is(LLVMIsAPtrToIntInst) {
                return None;
            } else if is_pointer(atom) && atom.is(LLVMIsAPHINode) {
                for (incoming, _) in atom.incoming() {
                    let incoming = self.expand(incoming);
                    pending.extend(self.get_atoms(&incoming));
                }
            } else if is_pointer(atom) {
                roots.push(atom);
            }
            visited_count += 1;
        }
        let [root] = roots[..] else { return None };
        if !root.is(LLVMIsALoadInst) {
            let is_direct = [LLVMIsAArgument, LLVMIsAAllocaInst, LLVMIsACallInst].into_iter().any(|test| root.is(test));
            return is_direct.then_some(Base::Direct(root));
        }
        let source = self.expand(root.operands()[0]);
        // A linked list has no base.
        let atoms =
            Some(self.get_atoms(&source)).filter(|it| !it.iter().any(|&it| is_pointer(it) && it.is(LLVMIsAPHINode)))?;
        Some(Base::Loaded(self.find_base(&source)?.into(), (atoms.len() == 1).then(|| source.constant_term())))
    }

    /// Whether two accesses, each an address and a size in bytes, may overlap in a nest whose guard has passed. The
    /// guard tests that arrays with different bases are disjoint. `moves_pointers` is whether the nest stores any.
    pub fn may_overlap(&mut self, accesses: [(&Polynomial, i64); 2], moves_pointers: bool) -> bool {
        fn are_distinct(first: &Base, second: &Base) -> bool {
            match (first, second) {
                (Base::Loaded(first, first_offset), Base::Loaded(second, second_offset)) => {
                    are_distinct(first, second)
                        || (first == second && first_offset.zip(*second_offset).is_some_and(|(a, b)| a != b))
                }
                _ => first != second,
            }
        }
        let [(first, first_size), (second, second_size)] = accesses;
        let distance = second.sub(first).filter(|distance| !self.get_atoms(distance).into_iter().any(is_pointer));
        if let Some(distance) = distance {
            let variable_terms = distance.terms().filter(|(factors, _)| !factors.is_empty());
            let (period, offset) =
                (variable_terms.fold(0, |common, (_, n)| gcd(common, n.abs())), distance.constant_term());
            return match period {
                0 => -second_size < offset && offset < first_size,
                _ => !(first_size..=period - second_size).contains(&offset.rem_euclid(period)),
            };
        }
        let is_stable = |base: &Base| !moves_pointers || matches!(base, Base::Direct(_));
        let [first, second] = [first, second].map(|address| self.find_base(address).filter(is_stable));
        !first.zip(second).is_some_and(|(first, second)| are_distinct(&first, &second))
    }
}
