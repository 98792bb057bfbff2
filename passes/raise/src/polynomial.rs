//! Polynomials with integer coefficients over numbered atoms. Arithmetic that would overflow gives `None`.

use std::collections::BTreeMap;

/// The atoms that a term multiplies, sorted.
pub type Factors = Vec<usize>;

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Debug)]
pub struct Polynomial(BTreeMap<Factors, i64>);

impl Polynomial {
    pub fn term(factors: Factors, coefficient: i64) -> Self {
        Self((coefficient != 0).then_some((factors, coefficient)).into_iter().collect())
    }

    pub fn constant(value: i64) -> Self {
        Self::term(Vec::new(), value)
    }

    pub fn atom(atom: usize) -> Self {
        Self::term(vec![atom], 1)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Factors, i64)> {
        self.0.iter().map(|(factors, &coefficient)| (factors, coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = usize> {
        self.0.keys().flatten().copied()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.atoms().next().is_none().then(|| self.0.values().sum())
    }

    pub fn constant_term(&self) -> i64 {
        self.0.get(&Vec::new()).copied().unwrap_or(0)
    }

    /// The same with a number in place of an atom.
    pub fn with_value(&self, atom: usize, value: i64) -> Option<Self> {
        self.terms().try_fold(Self::default(), |sum, (factors, coefficient)| {
            let (replaced, kept): (Factors, Factors) = factors.iter().partition(|&&factor| factor == atom);
            sum.add(&Self::term(kept, coefficient.checked_mul(value.checked_pow(replaced.len() as u32)?)?))
        })
    }

    pub fn add(&self, other: &Self) -> Option<Self> {
        let mut sum = self.0.clone();
        for (factors, coefficient) in other.terms() {
            let entry = sum.entry(factors.clone()).or_default();
            *entry = entry.checked_add(coefficient).filter(|&sum| sum != i64::MIN)?;
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Some(Self(sum))
    }

    pub fn sub(&self, other: &Self) -> Option<Self> {
        self.add(&other.scale(-1)?)
    }

    pub fn scale(&self, by: i64) -> Option<Self> {
        self.mul(&Self::constant(by))
    }

    pub fn mul(&self, other: &Self) -> Option<Self> {
        let mut pairs = self.terms().flat_map(|left| other.terms().map(move |right| (left, right)));
        pairs.try_fold(Self::default(), |sum, ((left, a), (right, b))| {
            let mut factors = [left.as_slice(), right].concat();
            factors.sort();
            sum.add(&Self::term(factors, a.checked_mul(b)?))
        })
    }

    /// The quotient, if `by` divides every coefficient.
    pub fn divide_exactly(&self, by: i64) -> Option<Self> {
        let quotient = |(factors, coefficient): (&Factors, i64)| {
            (coefficient % by == 0).then(|| (factors.clone(), coefficient / by))
        };
        self.terms().map(quotient).collect::<Option<_>>().map(Self)
    }
}
