//! Recovers array shapes from the strides in addresses.
//!
//!   before: a + 8*n*i + 8*j - 8
//!   after:  a[i, j - 1], with strides 8*n and 8
//!
//! Any split is right as long as different subscripts mean different bytes, which the nest's guard tests.

use crate::arrays::Use;
use crate::nest::Nest;
use crate::polynomial::{Factors, Polynomial, gcd};
use crate::{Raised, refuse};
use hedra_isl::{Dim, PwAff, Set};
use hedra_poly::Declined;
use std::collections::BTreeMap;

/// A constant stride this many times the one before it starts a new dimension.
const NEW_DIMENSION: i64 = 5;

#[derive(Clone)]
pub struct Dimension {
    pub factors: Factors,
    pub bytes: i64,
}

fn is_nearly_multiple(bytes: i64, stride: i64) -> bool {
    let remainder = bytes.rem_euclid(stride);
    remainder.min(stride - remainder) < stride / NEW_DIMENSION / 2
}

/// `factors` without `divisor`, if that is part of it.
fn without(factors: &[usize], divisor: &[usize]) -> Option<Factors> {
    divisor.iter().try_fold(factors.to_vec(), |mut rest, atom| {
        rest.remove(rest.iter().position(|factor| factor == atom)?);
        Some(rest)
    })
}

impl Nest {
    /// The dimensions of an array, from the innermost. Fills in the subscripts of its uses.
    pub fn shape(&mut self, uses: &mut [Use], element_bytes: i64) -> Raised<Vec<Dimension>> {
        self.expand_diagonals(uses);
        let mut dimensions = self.dimensions(uses, element_bytes);
        for access in uses.iter_mut() {
            let Some(subscripts) = self.subscripts(&access.offset, &dimensions) else {
                return refuse(
                    self.nodes[access.node].location,
                    Declined::Unsupported("an offset of part of an element".into()),
                );
            };
            access.subscripts = subscripts;
            self.borrow_from_outer(access, &dimensions);
        }
        for inner in (0..dimensions.len() - 1).rev() {
            let Some(ratio) = self.ratio(&dimensions, inner).and_then(|ratio| ratio.as_constant()) else { continue };
            if self.always_spans(uses, inner, ratio) {
                for access in uses.iter_mut() {
                    let outer = access.subscripts.remove(inner + 1);
                    access.subscripts[inner] = access.subscripts[inner].add(&outer.scale(ratio));
                }
                dimensions.remove(inner + 1);
            }
        }
        Ok(dimensions)
    }

    pub fn dimensions(&self, uses: &[Use], element_bytes: i64) -> Vec<Dimension> {
        // For each product of fixed atoms: its coefficients, and the deepest loop that moves along it.
        let mut strides: BTreeMap<Factors, (Vec<i64>, usize)> =
            BTreeMap::from([(Vec::new(), (vec![element_bytes], 0))]);
        for (factors, coefficient) in uses.iter().flat_map(|access| access.offset.terms()) {
            let (varying, fixed): (Factors, Factors) = factors.iter().partition(|&&atom| self.atom_varies(atom));
            let Some(function) = varying.first().and_then(|&atom| self.function_of(atom)) else { continue };
            let level = (0..self.space.rank()).rfind(|&level| function.involves_dims(Dim::In, level, 1)).unwrap_or(0);
            let (coefficients, deepest) = strides.entry(fixed).or_default();
            coefficients.push(coefficient.abs());
            *deepest = level.max(*deepest);
        }
        let mut strides: Vec<_> = strides.into_iter().collect();
        strides.sort_by_cached_key(|(factors, (coefficients, deepest))| {
            (
                factors.len(),
                self.place_in_descriptor(factors).filter(|_| coefficients[0] == 1),
                std::cmp::Reverse(*deepest),
            )
        });
        let mut dimensions: Vec<Dimension> = Vec::new();
        for (factors, (mut coefficients, _)) in strides {
            coefficients.sort();
            for cluster in coefficients.chunk_by(|small, large| large / NEW_DIMENSION < *small) {
                // The stride of a diagonal is a little off that of the rows, which is the commonest.
                let usual = cluster
                    .iter()
                    .copied()
                    .max_by_key(|&bytes| (cluster.iter().filter(|&&other| other == bytes).count(), -bytes));
                let usual = usual.expect("a cluster is not empty");
                let bytes = cluster
                    .iter()
                    .filter(|&&bytes| !is_nearly_multiple(bytes, usual))
                    .fold(usual, |all, &bytes| gcd(all, bytes));
                dimensions.push(Dimension { factors: factors.clone(), bytes });
            }
        }
        dimensions
    }

    fn subscripts(&mut self, offset: &Polynomial, dimensions: &[Dimension]) -> Option<Vec<PwAff>> {
        let mut subscripts = vec![Polynomial::default(); dimensions.len()];
        for (factors, mut coefficient) in offset.terms() {
            for (dimension, subscript) in dimensions.iter().zip(&mut subscripts).rev() {
                let Some(rest) = without(factors, &dimension.factors) else { continue };
                let varies = rest.iter().any(|&atom| self.atom_varies(atom));
                // A fixed offset is shared out among the dimensions, each taking its nearest multiple.
                let count = match coefficient % dimension.bytes {
                    0 if !varies || rest.len() == 1 => coefficient / dimension.bytes,
                    _ if rest.is_empty() || (rest.len() == 1 && is_nearly_multiple(coefficient, dimension.bytes)) => {
                        coefficient.checked_add(dimension.bytes / 2)?.div_euclid(dimension.bytes)
                    }
                    _ => 0,
                };
                coefficient -= count * dimension.bytes;
                *subscript = subscript.add(&Polynomial::term(rest, count))?;
            }
            if coefficient != 0 {
                return None;
            }
        }
        subscripts.iter().map(|subscript| self.affine(subscript)).collect()
    }

    /// How many steps of dimension `inner` make one of the next, if that is affine.
    fn ratio(&self, dimensions: &[Dimension], inner: usize) -> Option<PwAff> {
        let (small, large) = (&dimensions[inner], &dimensions[inner + 1]);
        let factor = match without(&large.factors, &small.factors)?[..] {
            [] => self.space.constant(1),
            [atom] => self.function_of(atom)?,
            _ => return None,
        };
        (large.bytes % small.bytes == 0).then(|| factor.scale(large.bytes / small.bytes))
    }

    /// The guard tests no array of the nest's own, so its rows are assumed not to run into each other.
    pub fn assume_inside_rows(&self, uses: &[Use], dimensions: &[Dimension], assumed: &mut Set) -> Option<()> {
        for inner in 0..dimensions.len().saturating_sub(1) {
            let ratio = self.ratio(dimensions, inner)?;
            for Use { subscripts, domain, .. } in uses {
                let inside = subscripts[inner].nonneg_set().intersect(&subscripts[inner].lt_set(&ratio));
                *assumed = assumed.subtract(&domain.subtract(&inside).params()).coalesce();
            }
        }
        Some(())
    }

    /// Turns a[i + 1, -1 - j] into a[i, n - 1 - j].
    fn borrow_from_outer(&self, access: &mut Use, dimensions: &[Dimension]) {
        for inner in 0..dimensions.len() - 1 {
            let Some(ratio) = self.ratio(dimensions, inner) else { continue };
            if access.subscripts[inner].nonneg_set().is_disjoint(&access.domain) {
                access.subscripts[inner] = access.subscripts[inner].add(&ratio);
                access.subscripts[inner + 1] = access.subscripts[inner + 1].offset(-1);
            }
        }
    }

    /// Whether the subscripts of a dimension reach into the next row at every size.
    fn always_spans(&self, uses: &[Use], dimension: usize, ratio: i64) -> bool {
        let values =
            uses.iter().map(|access| access.subscripts[dimension].to_map().intersect_domain(&access.domain).range());
        let Some(values) = values.reduce(|all, some| all.union(&some)) else { return false };
        values.params().is_subset(&values.to_all(&values).deltas().lower_bound(Dim::Out, 0, ratio).params())
    }
}
