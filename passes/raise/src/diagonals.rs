//! Finds the diagonals of flat arrays, which LLVM has rewritten with a stride of their own.
//!
//!   before: a + 8*(n + 1)*j, beside a + 8*n*i + 8*k
//!   after:  a + 8*n*j + 8*j
//!
//! Two strides so close could never be two dimensions: the rows would run into each other.

use crate::arrays::Use;
use crate::nest::Nest;
use crate::polynomial::Polynomial;
use std::collections::BTreeMap;

impl Nest {
    /// Writes each stride that is one more or less than the pitch of the rows in terms of that pitch.
    pub fn expand_diagonals(&self, uses: &mut [Use]) -> Option<()> {
        // For each stride, how many other terms move in the addresses that have it. On a diagonal there are none.
        let mut strides = BTreeMap::<usize, usize>::new();
        for access in uses.iter() {
            let moves = |factors: &[usize]| factors.iter().any(|&atom| self.atom_varies(atom));
            let moving: Vec<_> = access.offset.terms().filter(|(factors, _)| moves(factors)).collect();
            for &atom in moving.iter().flat_map(|(factors, _)| *factors).filter(|&&atom| !self.atom_varies(atom)) {
                *strides.entry(atom).or_default() += moving.len() - 1;
            }
        }
        for (&diagonal, &weight) in &strides {
            let distance = |pitch| self.function_of(diagonal)?.sub(&self.function_of(pitch)?).as_constant();
            let mut pitches = strides.iter().filter(|&(_, &other)| other > weight);
            let near = pitches.find_map(|(&pitch, _)| Some((pitch, distance(pitch).filter(|by| by.abs() == 1)?)));
            let Some((pitch, by)) = near else { continue };
            let expanded = Polynomial::atom(pitch).add(&Polynomial::constant(by))?;
            let factor = |&atom: &usize| if atom == diagonal { expanded.clone() } else { Polynomial::atom(atom) };
            for access in uses.iter_mut() {
                let offset = access.offset.terms().try_fold(Polynomial::default(), |sum, (factors, coefficient)| {
                    let start = Polynomial::constant(coefficient);
                    sum.add(&factors.iter().try_fold(start, |product, atom| product.mul(&factor(atom)))?)
                });
                access.offset = offset?;
            }
        }
        Some(())
    }
}
