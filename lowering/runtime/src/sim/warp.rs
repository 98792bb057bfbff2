//! Counts what a warp's accesses would cost: 32-byte sectors in global memory, bank conflicts in shared memory.
//!
//! The nth time that each thread of a warp reaches an instruction counts as one access of the warp. Instructions
//! that are side by side and aligned in every thread count as one of up to 16 bytes, which is what LLVM makes of them.

use crate::stats::{self, Count};
use std::collections::{BTreeMap, BTreeSet};

pub const WARP: usize = 32;
const SECTOR_BYTES: u64 = 32;
const WIDEST: u64 = 16;
const BANKS: usize = 32;
const BANK_BYTES: u64 = 4;

/// An instruction, by its number in the kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub number: u32,
    pub shared: bool,
    pub size: u64,
}

#[derive(Default)]
struct Visits {
    by_this_thread: usize,
    addresses: Vec<BTreeSet<u64>>,
}

#[derive(Default)]
pub struct Warp(BTreeMap<Site, Visits>);

#[derive(Default, PartialEq, Debug)]
pub struct Cost {
    pub sectors: usize,
    pub bytes_used: usize,
    pub bank_conflicts: usize,
}

impl Warp {
    pub fn record(&mut self, site: Site, address: u64) {
        let visits = self.0.entry(site).or_default();
        if visits.by_this_thread == visits.addresses.len() {
            visits.addresses.push(BTreeSet::new());
        }
        visits.addresses[visits.by_this_thread].insert(address);
        visits.by_this_thread += 1;
    }

    pub fn next_thread(&mut self) {
        self.0.values_mut().for_each(|visits| visits.by_this_thread = 0);
    }

    /// Joins instructions of `size` bytes in pairs.
    fn join(&mut self, size: u64) {
        let lowest = |visits: &Visits| visits.addresses.first()?.first().copied();
        let sites = self.0.iter().filter(|(site, _)| site.size == size);
        let mut by_start = BTreeMap::<_, Vec<_>>::new();
        sites.for_each(|(&site, visits)| by_start.entry((site.shared, lowest(visits))).or_default().push(site));
        for (&(shared, start), firsts) in &by_start {
            let seconds = by_start.get(&(shared, start.map(|start| start + size))).into_iter().flatten();
            for (first, second) in firsts.iter().zip(seconds) {
                let (Some(own), Some(other)) = (self.0.get(first), self.0.get(second)) else { continue };
                let follows = |(own, other): (&BTreeSet<u64>, &BTreeSet<u64>)| {
                    own.iter().all(|start| start % (2 * size) == 0)
                        && own.iter().map(|start| start + size).eq(other.iter().copied())
                };
                if own.addresses.len() == other.addresses.len()
                    && own.addresses.iter().zip(&other.addresses).all(follows)
                {
                    self.0.remove(second);
                    let joined = self.0.remove(first).unwrap_or_default();
                    self.0.insert(Site { size: 2 * size, ..*first }, joined);
                }
            }
        }
    }

    /// The cost of all that was recorded, which is then forgotten.
    pub fn take_cost(&mut self) -> Cost {
        let mut cost = Cost::default();
        (0..WIDEST.ilog2()).for_each(|power| self.join(1 << power));
        for (site, visits) in std::mem::take(&mut self.0) {
            for addresses in visits.addresses {
                let units = |width| -> BTreeSet<u64> {
                    addresses.iter().flat_map(|start| start / width..(start + site.size).div_ceil(width)).collect()
                };
                if site.shared {
                    let (words, mut banks) = (units(BANK_BYTES), [0; BANKS]);
                    words.iter().for_each(|&word| banks[word as usize % BANKS] += 1);
                    cost.bank_conflicts += banks.into_iter().fold(0, usize::max) - words.len().div_ceil(BANKS);
                } else {
                    cost.sectors += units(SECTOR_BYTES).len();
                    cost.bytes_used += addresses.len() * site.size as usize;
                }
            }
        }
        cost
    }
}

impl Cost {
    pub fn publish(self) {
        stats::add(Count::Sectors, self.sectors);
        stats::add(Count::SectorBytesUsed, self.bytes_used);
        stats::add(Count::BankConflicts, self.bank_conflicts);
    }
}
