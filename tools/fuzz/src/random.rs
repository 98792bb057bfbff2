//! Seeded random choices.

use fastrand::Rng;

/// Consecutive seeds give unrelated sequences.
pub fn create_rng(seed: u64) -> Rng {
    Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

pub fn choose<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
