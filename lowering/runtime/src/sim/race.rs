//! Shadow memory that finds races.
//!
//! Each turn of a thread, from one barrier to the next, takes one tick of a clock. An earlier access is unordered
//! with the present one if it came from an earlier block of this launch, or from another turn since the last
//! barrier. Both are ranges of ticks, so one tick for writes and one for reads says all that matters about a cell.
//! A shuffle orders no access, and a thread keeps its tick across one.

use super::violation;
use crate::device::Result;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
#[allow(dead_code, reason = "generated code makes these")]
pub enum Access {
    Read,
    Write,
    /// Ordered with other atomics, and a write to everything else.
    Atomic,
}

/// The present tick, and the first of the present launch, block and stretch between barriers.
/// The last of those is no thread's, and stands for several.
#[derive(Default)]
pub struct Clock {
    pub launch: u64,
    pub block: u64,
    pub phase: u64,
    pub now: u64,
}

impl Clock {
    /// Who made the access at `tick`, if nothing orders it before the present.
    fn rival(&self, tick: u64) -> Option<&'static str> {
        if (self.launch..self.block).contains(&tick) {
            Some("another block")
        } else {
            (tick >= self.phase && tick != self.now).then_some("another thread, with no barrier between")
        }
    }
}

const PAGE_BYTES: usize = 16 << 10;

/// The shadow of a buffer. Only the pages that are accessed take room.
#[derive(Default)]
pub struct Shadow(Vec<Page>);

/// For each cell, a tick for each kind of [`Access`]. A cell is as wide as the narrowest access so far.
#[derive(Default)]
struct Page {
    cells: Vec<[u64; 3]>,
    width: usize,
}

impl Shadow {
    /// Records an access to a buffer of `length` bytes. Its size is a power of two that divides its offset.
    pub fn record(&mut self, bytes: Range<usize>, length: usize, access: Access, clock: &Clock) -> Result {
        self.0.resize_with(length.div_ceil(PAGE_BYTES), Page::default);
        self.0[bytes.start / PAGE_BYTES].record(bytes, length.min(PAGE_BYTES), access, clock)
    }
}

impl Page {
    fn record(&mut self, bytes: Range<usize>, length: usize, access: Access, clock: &Clock) -> Result {
        let (size, start) = (bytes.len(), bytes.start % PAGE_BYTES);
        if self.cells.is_empty() {
            (self.cells, self.width) = (vec![[0; 3]; length.div_ceil(size)], size);
        } else if size < self.width {
            self.cells = self.cells.iter().flat_map(|&cell| std::iter::repeat_n(cell, self.width / size)).collect();
            self.width = size;
        }
        let shift = self.width.trailing_zeros();
        for cell in &mut self.cells[start >> shift..(start + size) >> shift] {
            for (earlier, verb) in [(Access::Read, "read"), (Access::Write, "written"), (Access::Atomic, "updated")] {
                let conflicts = earlier != access || access == Access::Write;
                if conflicts && let Some(rival) = clock.rival(cell[earlier as usize]) {
                    return violation(format!("race at offset {}, which was {verb} by {rival}", bytes.start));
                }
            }
            // A rival's tick stays a rival for at least as long as the present tick would be one.
            let tick = &mut cell[access as usize];
            *tick = if clock.rival(*tick).is_none() { clock.now } else { clock.phase.min(*tick) };
        }
        Ok(())
    }
}
