//! Gives each block many of a histogram's updates, so that it pays to count them in shared memory first.
//!
//!   before: for i, j { atomic h[x[i][j]] += 1 }
//!   after:  block i/16, j/256 { thread i%4, j%64 combines { for i/4%4 { unrolled j/64%4 { atomic h[..] += 1 } } } }
//!
//! A histogram with too many bins for that, or an unknown number, is mapped like any other band.

use crate::kernel::{digit, kept, rebuild, tiles};
use crate::plan::FILLERS;
use crate::{AXES, Mapper, SHARED_BYTES};
use hedra_deps::{Movement, movements, span};
use hedra_poly::{Loop, Node, Role};

/// A block makes this many updates for each bin that it clears and hands on, and no fewer than the second in all.
const UPDATES_FOR_A_BIN: i64 = 16;
const LEAST_UPDATES: i64 = 4096;
/// The threads along a row, and the elements that each asks for at once.
const WIDTH: i64 = 64;
const COPIES: i64 = 4;
/// A loop that is no longer than this runs inside each thread.
const SHORT: i64 = 8;

impl Mapper<'_> {
    /// The kernel for `band`, whose first `parallel` loops carry no dependence.
    pub fn histogram(&self, band: &Loop, depth: usize, parallel: usize) -> Option<Node> {
        let body = &band.chain().pop()?.body;
        let [Node::Statement(statement)] = &body[..] else { return None };
        let ((store, _), touches) = (statement.atomic_update()?, statement.touches());
        let target = touches.iter().position(|touch| touch.position == store)?;
        let (bins, all) = (&self.arrays[&touches[target].array], depth..statement.time.len());
        if parallel < all.len() || bins.has_open_cells() || bins.cell * bins.element.bytes() > SHARED_BYTES {
            return None;
        }
        let moves = |level| movements(statement, level, self.arrays);
        let trips = |&level: &usize| span(statement, level, &statement.time[level], self.assumed).unwrap_or(i64::MAX);
        // The loops that stay in one cell.
        let within: Vec<_> = all.clone().filter(|&level| moves(level)[target] == Movement::Still).collect();
        (within.iter().map(trips).fold(1, i64::saturating_mul) > bins.cell).then_some(())?;
        let (short, mut long): (Vec<usize>, Vec<_>) = within.iter().partition(|level| trips(level) <= SHORT);
        long.sort_by_cached_key(|&level| moves(level).into_iter().filter(|&by| by == Movement::Unit).count());
        let (x, y) = (long.pop()?, long.pop());

        let width = if y.is_some() { WIDTH } else { FILLERS };
        let steps = (UPDATES_FOR_A_BIN * bins.cell).max(LEAST_UPDATES) / (FILLERS * COPIES);
        // The loop that a thread steps along, and the iterations of it that the block takes in one step.
        let (along, step) = y.map_or((x, width * COPIES), |y| (y, FILLERS / width));
        let mut outer: Vec<_> = all.clone().filter(|&at| at != x && at != along && !short.contains(&at)).collect();
        outer.sort_by_key(|level| std::cmp::Reverse(trips(level)));
        let in_turn = outer.split_off(outer.len().min(AXES - 1 - y.iter().len()));
        let mut lanes = digit(Role::Thread, x, 1, width);
        lanes.0.combines = true;

        let mut levels: Vec<_> = outer.into_iter().map(|level| tiles(Role::Block, level, 1)).collect();
        levels.push(tiles(Role::Block, along, step * steps));
        levels.extend(y.map(|_| tiles(Role::Block, x, width * COPIES)));
        levels.extend(in_turn.into_iter().map(kept));
        levels.extend(y.map(|y| digit(Role::Thread, y, 1, step)));
        levels.extend([lanes, digit(Role::Sequential, along, step, steps), digit(Role::Unrolled, x, width, COPIES)]);
        levels.extend(short.into_iter().map(kept));
        Some(Node::Loop(rebuild(body.clone(), all, &levels)))
    }
}
