//! Tiles a dynamic program or an in-place sweep, whose only parallel work lies along diagonals.
//!
//!   before: for d { for i { a[i][d - i] = f(a[i - 1][d - i], a[i][d - i - 1]) } }
//!   after:  for I + J { block I { for i + j { thread i%32 { .. } barrier } } }
//!
//! The loops are skewed until they may be permuted, and then both the tiles and the points of one diagonal are
//! independent. A diagonal crosses the rows, but the lowering keeps a tile in shared memory.

use crate::kernel::{Level, below, digit, level, rebuild, tiles};
use crate::lines::fixed;
use crate::{AXES, Mapper};
use hedra_deps::Dependences;
use hedra_isl::PwAff;
use hedra_poly::{Loop, Node, Role, Statement, into_statements};
use hedra_schedule::{Goal, row_at, schedule};

impl Mapper<'_> {
    /// Whether `outer` is a sequential loop that the scheduler made, by adding up several of the program's.
    pub fn is_diagonal(&self, outer: &Loop, depth: usize) -> bool {
        let is_sum = |statement: &&Statement| {
            let value = &statement.time[depth];
            let is_own = |counter: &PwAff| fixed(counter.sub(value), statement).is_some();
            !statement.order.iter().flat_map(|order| order.outputs()).any(|counter| is_own(&counter))
        };
        outer.statements().iter().any(is_sum) && self.parallel_loops(outer, depth) == 0
    }

    pub fn wavefront(&self, outer: &Loop, depth: usize) -> Option<Node> {
        self.is_diagonal(outer, depth).then_some(())?;
        let nodes = schedule(into_statements(outer.body.clone(), depth), self.assumed, Goal::Tiles);
        let [Node::Loop(band)] = &nodes[..] else { return None };
        let (chain, all) = (band.chain(), band.statements());
        let (rows, dependences) = (depth..depth + chain.len(), Dependences::between(&all, depth, self.assumed));
        let is_permutable = rows.clone().all(|level| dependences.allows(&row_at(&all, level)));
        ((2..=AXES + 1).contains(&chain.len()) && band.loops().len() == chain.len() && is_permutable).then_some(())?;

        // Threads take the other loops, and all are busy only once a diagonal is inside the last.
        let side = self.sizes.element_tile;
        let sizes: Vec<_> = [&[side, 2 * side][..], &[8, side, 2 * side], &[4, 8, 8, side]][chain.len() - 2].into();
        let sum = |part: fn(&PwAff, i64) -> PwAff| -> Level {
            let sizes = sizes.clone();
            level(Role::Sequential, None, None, move |time| {
                let terms = time[depth..].iter().zip(&sizes).map(|(value, &size)| part(value, size));
                terms.reduce(|all, term| all.add(&term)).expect("a band has loops")
            })
        };
        let axes = || rows.clone().zip(&sizes).take(sizes.len() - 1);
        let mut levels = vec![sum(PwAff::floor_div)];
        levels.extend(axes().map(|(row, &size)| tiles(Role::Block, row, size)));
        levels.push(sum(PwAff::modulo));
        levels.extend(axes().map(|(row, &size)| digit(Role::Thread, row, 1, size)));
        let mut tiled = rebuild(chain[chain.len() - 1].body.clone(), rows, &levels);
        below(&mut tiled, sizes.len() + 1).barrier = true;
        Some(Node::Loop(tiled))
    }
}
