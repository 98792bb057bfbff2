//! The sizes at which a program is called.

use super::signature::{Extent, Layout, Signature};
use crate::random::choose;
use crate::settings::{BuildMode, Settings, Target};
use fastrand::Rng;
use std::fmt;

/// The limit on the elements of all arrays together.
const MAX_ELEMENT_COUNT: u64 = 5_000_000;

#[derive(Clone, Copy)]
pub struct Call {
    pub sizes: [u64; 3],
    pub repetitions: u64,
}

/// The CALL argument of harness.c.
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [n, m, p] = self.sizes;
        write!(f, "{n},{m},{p},{}", self.repetitions)
    }
}

/// About `extent / divisor` iterations.
pub struct TripCount {
    pub extent: Extent,
    pub divisor: u64,
}

pub struct Workload<'a> {
    pub signature: &'a Signature,
    pub statement_domains: Vec<Vec<TripCount>>,
}

impl Workload<'_> {
    pub fn generate_calls(&self, rng: &mut Rng, settings: &Settings) -> Vec<Call> {
        if settings.campaign.timing {
            let instance_count = choose(rng, &[4, 60, 1_000, 10_000, 40_000, 150_000, 600_000, 1_500_000, 4_000_000]);
            let is_extreme = rng.u8(..4) > 0;
            return vec![Call { sizes: self.generate_sizes(rng, instance_count, is_extreme), repetitions: 1 << 20 }];
        }
        let mut calls: Vec<_> = [0, 4, 30, 200, 1_000, 5_000]
            .map(|instance_count| {
                let is_extreme = rng.u8(..3) == 0;
                Call { sizes: self.generate_sizes(rng, instance_count, is_extreme), repetitions: 1 }
            })
            .into();
        // A variable-length array type must not have a zero extent.
        let index = rng.usize(..3);
        if self.signature.layout != Layout::VariableLength && self.signature.literal_sizes[index].is_none() {
            calls[1].sizes[index] = 0;
        }
        // By default, new code runs from 32,768 statement instances, and threads from 524,288.
        let (instance_count, repetitions) = match (settings.campaign.target, settings.mode) {
            (Target::Sim, _) => return calls,
            (Target::Cpu, BuildMode::Forced) => (40_000, 1),
            (Target::Cpu, _) => (choose(rng, &[50_000, 80_000, 150_000, 700_000]), 3),
        };
        let is_extreme = rng.u8(..8) == 0;
        calls.push(Call { sizes: self.generate_sizes(rng, instance_count, is_extreme), repetitions });
        calls
    }

    fn count_instances(&self, sizes: [u64; 3]) -> u64 {
        let count_iterations = |count: &TripCount| count.extent.evaluate(sizes).div_ceil(count.divisor);
        self.statement_domains.iter().map(|domain| domain.iter().map(count_iterations).product::<u64>()).sum()
    }

    fn count_elements(&self, sizes: [u64; 3]) -> u64 {
        let shapes = self.signature.arrays.iter().map(|array| &array.shape);
        shapes.map(|shape| shape.iter().map(|extent| extent.evaluate(sizes)).product::<u64>()).sum()
    }

    /// Increases sizes at random until there are `instance_count` statement instances, or memory limits them.
    /// With `is_extreme`, some sizes stay between 1 and 3.
    fn generate_sizes(&self, rng: &mut Rng, instance_count: u64, is_extreme: bool) -> [u64; 3] {
        let literals = self.signature.literal_sizes;
        let mut sizes = literals.map(|literal| literal.unwrap_or(1));
        let is_used = |index| self.statement_domains.iter().flatten().any(|count| count.extent == Extent::Size(index));
        let mut growing: Vec<_> = (0..3).filter(|&index| literals[index].is_none() && is_used(index)).collect();
        if is_extreme && growing.len() > 1 {
            rng.shuffle(&mut growing);
            for index in growing.split_off(rng.usize(1..growing.len())) {
                sizes[index] = choose(rng, &[1, 1, 2, 3, 3]);
            }
        }
        while !growing.is_empty() && self.count_instances(sizes) < instance_count {
            let (mut larger, index) = (sizes, choose(rng, &growing));
            larger[index] += 1 + rng.u64(..=larger[index] / 3);
            if self.count_elements(larger) > MAX_ELEMENT_COUNT {
                break;
            }
            sizes = larger;
        }
        sizes
    }
}
