//! Shares a sum whose order does not matter among threads: a warp for each row, or a block for a single sum.
//!
//!   before: for i, k { y[i] += a[i][k] }
//!   after:  block i/8 { thread i%8 { thread k%32 combines { for k/128 { unrolled k/32%4 { y[i] += a[i][k] } } } } }
//!
//! Neighbouring threads read neighbouring elements, so no shared tile is needed. Which thread takes which term
//! depends on the counters alone, and so the result repeats from run to run.

use crate::kernel::{Level, digit, kept, threads, tiles};
use crate::plan::{Axis, FILLERS, Sum, axes};
use crate::{MOST_THREADS, Mapper};
use hedra_deps::{Movement, movements, span};
use hedra_poly::reduction::WARP;
use hedra_poly::{Loop, Node, Role, Statement};

impl Mapper<'_> {
    /// Plans `band` as a reduction over the loops from `inner` on, for each iteration of the loops at `rows`.
    pub fn reduction(&self, band: &Loop, inner: usize, rows: &[usize], in_block: bool) -> Option<(Vec<Axis>, Sum)> {
        let [Node::Statement(statement)] = &band.chain().pop()?.body[..] else { return None };
        let level = Some(statement.time.len() - 1).filter(|&level| level >= inner)?;
        let (load, store, _) = statement.commuting_update()?;
        let trips = span(statement, level, &statement.time[level], self.assumed).unwrap_or(i64::MAX);
        let pays = trips > if in_block { self.sizes.element_tile.max(WARP) } else { WARP }
            && (rows.is_empty() || self.walks_own_row(statement, level, rows));
        if !pays || !self.has_one_accumulator(statement, inner, [load, store]) {
            return None;
        }
        // Inside other loops, the block is one of many that all have its size.
        let most = if inner == 1 { MOST_THREADS } else { FILLERS };
        let lanes = if rows.is_empty() { (trips / self.sizes.copies).clamp(WARP, most) / WARP * WARP } else { WARP };
        let sum = Sum { level, tile: lanes * self.sizes.copies, operands: Vec::new(), fillers: 0, lanes: Some(lanes) };
        Some((axes(rows, [FILLERS / WARP, 1], [1, 1], 1), sum))
    }

    /// Whether an operand lies along memory at `level`, and no two sums share it. A product's operands are shared.
    fn walks_own_row(&self, statement: &Statement, level: usize, rows: &[usize]) -> bool {
        let across: Vec<_> = rows.iter().map(|&row| movements(statement, row, self.arrays)).collect();
        let mut along = movements(statement, level, self.arrays).into_iter().enumerate();
        along.any(|(touch, along)| along == Movement::Unit && across.iter().all(|moves| moves[touch] == Movement::Far))
    }

    /// Whether the loops from `inner` on update one element, and read it in no other way.
    fn has_one_accumulator(&self, statement: &Statement, inner: usize, update: [usize; 2]) -> bool {
        let instances = statement.schedule(inner).intersect_params(self.assumed).reverse();
        let (own, others): (Vec<_>, Vec<_>) =
            statement.touches().into_iter().partition(|touch| update.contains(&touch.position));
        let element = instances.then(&own[0].elements);
        let mut rivals = others.iter().filter(|touch| touch.array == own[0].array);
        element.is_single_valued() && rivals.all(|touch| instances.then(&touch.elements).is_disjoint(&element))
    }
}

/// The loops of a block: threads for the last of `rows`, `lanes` threads for each sum, and each one's own terms.
pub fn levels(rows: &[Axis], inner: usize, sum: &Sum, lanes: i64) -> Vec<Level> {
    let mut shared = digit(Role::Thread, sum.level, 1, lanes);
    shared.0.combines = true;
    let own = [tiles(Role::Sequential, sum.level, sum.tile), digit(Role::Unrolled, sum.level, lanes, sum.tile / lanes)];
    let inside = [shared].into_iter().chain((inner..sum.level).map(kept)).chain(own);
    threads(&rows[rows.len().saturating_sub(1)..], inside, Role::Unrolled)
}
