//! Copies inside the device, joined into as few calls of the driver as their pattern allows.

/// The most copies that one row of an array is looked for in, such as a border, the interior and another border.
const LONGEST_PERIOD: usize = 8;
/// CUDA's limit.
const MOST_PITCH: u64 = i32::MAX as u64;

/// `count` rows of `bytes` each. Every pair is for the source and then the target.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Rows {
    pub allocations: [u64; 2],
    pub starts: [u64; 2],
    pub pitches: [u64; 2],
    pub bytes: usize,
    pub count: usize,
}

impl Rows {
    pub fn one(allocations: [u64; 2], starts: [u64; 2], bytes: usize) -> Self {
        Self { allocations, starts, pitches: [bytes as u64; 2], bytes, count: 1 }
    }

    pub fn starts_of(&self, row: usize) -> [u64; 2] {
        [0, 1].map(|side| self.starts[side] + row as u64 * self.pitches[side])
    }

    /// With `next` as one more row, if it continues the pattern.
    fn and(&self, next: &Self) -> Option<Self> {
        let distances = [0, 1].map(|side| next.starts[side].wrapping_sub(self.starts[side]));
        let grown = Self { pitches: if self.count == 1 { distances } else { self.pitches }, ..*self };
        let fits = (self.allocations, self.bytes) == (next.allocations, next.bytes)
            && grown.pitches.iter().all(|pitch| (self.bytes as u64..=MOST_PITCH).contains(pitch))
            && grown.starts_of(self.count) == next.starts;
        fits.then_some(Self { count: self.count + 1, ..grown })
    }
}

/// The first `period` copies, each with as many later rows as all of them have.
fn repeated(copies: &[Rows], period: usize) -> Vec<Rows> {
    let mut group = copies[..period].to_vec();
    for next in copies[period..].chunks_exact(period) {
        let Some(grown) = group.iter().zip(next).map(|(rows, next)| rows.and(next)).collect() else { break };
        group = grown;
    }
    group
}

/// `copies` have one row each.
pub fn join(mut copies: Vec<Rows>) -> Vec<Rows> {
    copies.dedup_by(|next, last| {
        let continues = last.allocations == next.allocations && last.starts_of(1) == next.starts;
        continues.then(|| *last = Rows::one(last.allocations, last.starts, last.bytes + next.bytes)).is_some()
    });
    let (mut rest, mut joined) = (&copies[..], Vec::new());
    while let Some(group) =
        (1..=LONGEST_PERIOD.min(rest.len())).rev().map(|period| repeated(rest, period)).max_by_key(|all| all[0].count)
    {
        rest = &rest[group.len() * group[0].count..];
        joined.extend(group);
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interior_and_its_borders_take_three_copies() {
        let row = |i: u64| {
            let piece = |source, from, to, bytes| Rows::one([source, 9], [from, i * 96 + to], bytes);
            [piece(1, i * 16, 0, 8), piece(2, i * 64, 8, 64), piece(1, i * 16 + 8, 72, 8)]
        };
        let joined = join((0..50).flat_map(row).collect());
        let shapes: Vec<_> = joined.iter().map(|rows| (rows.starts, rows.pitches, rows.bytes, rows.count)).collect();
        assert_eq!(shapes, [([0, 0], [16, 96], 8, 50), ([0, 8], [64, 96], 64, 50), ([8, 72], [16, 96], 8, 50)]);
    }

    #[test]
    fn rows_that_meet_are_one_copy_and_rows_that_go_backwards_stay_apart() {
        let row = |i: u64| Rows::one([1, 2], [i * 8, 800 + i * 8], 8);
        assert_eq!(join((0..9).map(row).collect()), [Rows::one([1, 2], [0, 800], 72)]);
        assert_eq!(join((0..9).rev().map(row).collect()).len(), 9);
    }
}
