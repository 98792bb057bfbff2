//! A halo is loaded from at most one period away, so smaller tori are left to the CPU.

use super::{Grid, Isolated};
use hedra_bridge::Pass;
use hedra_isl::{Set, attempt};
use hedra_poly::{BUDGET, Node, Scop, Target, transform};

/// For one, two and three dimensions, a period that holds the usual halo.
const LEAST_PERIOD: [i64; 3] = [64, 16, 4];

pub static ASSUME_PERIODS: Pass = Pass {
    name: "poly-gpu-assume-periods",
    summary: "Leave a stencil that wraps around to the CPU if a halo would wrap more than once",
    options: &[],
    run: |root, _| {
        transform(root, Some(Target::Gpu), "poly-gpu-assume-periods", |scop| {
            scop.assumed = assume(scop, &scop.body, 0, scop.assumed.clone());
        })
    },
};

/// Narrows `assumed` for the time loops among and under `nodes`, which are inside `depth` loops.
fn assume(scop: &Scop, nodes: &[Node], depth: usize, assumed: Set) -> Set {
    nodes.iter().fold(assumed, |assumed, node| {
        let Node::Loop(time) = node else { return assumed };
        let large = || {
            let alone = Isolated::new(time, depth, &scop.arrays, &assumed)?;
            let grid = Grid::find(&alone.time.statements(), &alone.arrays, &alone.assumed)?;
            grid.periods.iter().any(Option::is_some).then_some(())?;
            let needed = alone.always(&grid.holding(|_| LEAST_PERIOD[grid.rank() - 1]));
            Some(assumed.intersect(&needed).coalesce()).filter(|large| !large.is_empty())
        };
        attempt(BUDGET / 4, large).ok().flatten().unwrap_or_else(|| assume(scop, &time.body, depth + 1, assumed))
    })
}
