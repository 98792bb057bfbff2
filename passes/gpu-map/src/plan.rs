//! Decides which loop of a band takes which axis, and which operands go through shared memory.

use crate::levels::Level;
use crate::{AXES, Mapper, SHARED_BYTES, VECTOR_BYTES};
use hedra_deps::{Movement, movements, span, strides};
use hedra_isl::Set;
use hedra_poly::reduction::WARP;
use hedra_poly::{Loop, Node, Statement, Touch};

/// The threads that fill a tile for a few sums. Each sum is one chain, so a block has few and there are many blocks.
pub const FILLERS: i64 = 256;
const CHAINS: i64 = 16;
/// A shorter sum gets no tiles.
const LEAST_TILE: i64 = 8;

/// A parallel loop. A block takes `threads * registers` of its iterations, and deals them out `run` at a time.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub level: usize,
    pub threads: i64,
    pub registers: i64,
    pub run: i64,
}

/// A load whose elements a block's threads fetch together.
#[derive(Debug)]
pub struct Operand {
    pub load: usize,
    /// The axis that it moves along, besides the sum.
    pub across: Option<usize>,
    /// Whether its elements are side by side along the sum.
    pub along_memory: bool,
}

/// The innermost loop of a single statement, which the block's threads go through a tile at a time.
#[derive(Debug)]
pub struct Sum {
    pub level: usize,
    pub tile: i64,
    pub operands: Vec<Operand>,
    /// The threads that fill the tiles.
    pub fillers: i64,
    /// If the sum may be reordered, the threads that share it. There are then no shared tiles.
    pub lanes: Option<i64>,
}

#[derive(Debug)]
pub struct Plan {
    /// From z to x.
    pub axes: Vec<Axis>,
    /// The number of loops in the band. Those with no axis run inside each thread.
    pub parallel: usize,
    pub sum: Option<Sum>,
    /// Whether one block runs all of it.
    pub in_block: bool,
}

impl Axis {
    pub fn tile(self) -> i64 {
        self.threads * self.registers
    }
}

/// Axes for `levels`. The sizes are for x and then y.
pub fn axes(levels: &[usize], threads: [i64; 2], registers: [i64; 2], run: i64) -> Vec<Axis> {
    let axis = |(&level, from_x): (&usize, usize)| {
        let [threads, registers] = [threads, registers].map(|sizes| sizes.get(from_x).copied().unwrap_or(1));
        Axis { level, threads, registers, run: (1..=run).rfind(|run| registers % run == 0).unwrap_or(1) }
    };
    levels.iter().zip((0..levels.len()).rev()).map(axis).collect()
}

/// Whether no counter's bounds depend on another.
fn is_box(points: &Set) -> bool {
    points.slabs().fold(points.universe(), |all, slab| all.intersect(&slab)).is_subset(points)
}

impl Mapper<'_> {
    /// Plans the kernel for `band`, whose first `parallel` loops carry no dependence.
    pub fn plan(&self, band: &Loop, depth: usize, parallel: usize, level: Level) -> Plan {
        let (statements, in_block) = (band.statements(), level == Level::Block);
        let mut levels: Vec<_> = (depth..depth + parallel).collect();
        levels.sort_by_cached_key(|&level| {
            statements.iter().map(|statement| self.coalescing(statement, level)).sum::<i64>()
        });
        if let ([statement], [others @ .., _, x]) = (&statements[..], &levels[..])
            && !others.is_empty()
            && statement.time.len() > depth + parallel
        {
            // The loop along which the most operands of x repeat makes the other side of a product.
            let along_x = movements(statement, *x, self.arrays);
            levels[..parallel - 1].sort_by_cached_key(|&level| {
                let pairs = movements(statement, level, self.arrays).into_iter().zip(&along_x);
                pairs.filter(|&(own, &x)| own == Movement::Still && x != Movement::Still).count()
            });
        }
        if in_block {
            levels.drain(..parallel.saturating_sub(AXES));
        }
        let reduction = self.reduction(band, depth + parallel, &levels, in_block);
        if let Some((axes, sum)) = reduction.or_else(|| self.sum(band, depth + parallel, &levels, in_block)) {
            return Plan { axes, parallel, sum: Some(sum), in_block };
        }
        let [x, y] = if in_block { [WARP, FILLERS / WARP] } else { self.sizes.block };
        let is_map = band.loops().len() == parallel;
        let copies = if is_map { self.sizes.copies } else { 1 };
        // A loop that stays within a tile needs no more threads than that has places.
        let at_most = |most: i64, level: usize| {
            let spans = statements.iter().map(|it| span(it, depth, &it.time[level], self.assumed).unwrap_or(most));
            (spans.fold(y, i64::max).min(most) as u64).next_power_of_two().min(most as u64) as i64
        };
        let axes = match levels.len() {
            0 => Vec::new(),
            1 if in_block => axes(&levels, [at_most(x * y, levels[0]), 1], [1, 1], 1),
            2.. if in_block => axes(&levels, [x, y], [1, at_most(y * copies, levels[levels.len() - 2]) / y], 1),
            1 if is_map => axes(&levels, [x * y, 1], [copies, 1], 1),
            // Long lines are few, so small blocks reach more of the chip.
            1 => axes(&levels, [x.min(WARP), 1], [1, 1], 1),
            _ => {
                // Narrow elements go to a thread in words, which it loads and stores as one.
                let stores = statements.iter().flat_map(|statement| &statement.body).filter(|step| step.is_store());
                let run = stores.map(|step| 4 / step.kind.bytes()).min().filter(|_| is_map).unwrap_or(1).max(1);
                // A thread asks for its operands together only if it has all its iterations.
                let others = &mut levels[..parallel - 1];
                others.sort_by_cached_key(|&level| at_most(y * copies, level));
                let copies = at_most(y * copies, others[parallel - 2]) / y;
                let mut axes = axes(&levels, [x, y], [run, copies], 1);
                axes.last_mut().into_iter().for_each(|x| x.run = run);
                axes
            }
        };
        Plan { axes, parallel, sum: None, in_block }
    }

    /// How well a statement's accesses coalesce if neighbouring threads differ in the loop at `level`.
    fn coalescing(&self, statement: &Statement, level: usize) -> i64 {
        let score = |(stride, touch): (Option<i64>, Touch)| match stride.map(i64::abs) {
            Some(0) => 0,
            Some(1) => 2 + 4 * i64::from(touch.writes),
            Some(..=8) => -1,
            _ => -2,
        };
        let scores = strides(statement, level, self.arrays).into_iter().zip(statement.touches()).map(score);
        scores.sum::<i64>() << (2 * statement.time.len()).min(40)
    }

    /// Shared tiles pay for the loads of an update that move along a long inner loop: either threads read the same
    /// elements, or there are too few sums to keep memory busy. The loops from `inner` on are sequential.
    fn sum(&self, band: &Loop, inner: usize, levels: &[usize], in_block: bool) -> Option<(Vec<Axis>, Sum)> {
        let [Node::Statement(statement)] = &band.chain().pop()?.body[..] else { return None };
        let level = Some(statement.time.len() - 1).filter(|&level| level >= inner)?;
        let (_, store) = statement.update().filter(|_| !statement.has_loop())?;
        let threads = &levels[levels.len().saturating_sub(2)..];
        let across: Vec<_> = threads.iter().map(|&level| movements(statement, level, self.arrays)).collect();
        let (along, touches) = (movements(statement, level, self.arrays), statement.touches());
        if touches.iter().zip(&along).any(|(touch, &along)| touch.position == store && along != Movement::Still) {
            return None;
        }
        let operand = |(number, touch): (usize, &Touch)| {
            let mut moving = threads.iter().zip(&across).filter(|(_, moves)| moves[number] != Movement::Still);
            let (first, second) = (moving.next(), moving.next());
            let along_memory =
                along[number] == Movement::Unit && first.is_some_and(|(_, moves)| moves[number] != Movement::Unit);
            let operand = Operand { load: touch.position, across: first.map(|(&level, _)| level), along_memory };
            (along[number] != Movement::Still && second.is_none() && !touch.conditional).then_some(operand)
        };
        let operands: Vec<_> = touches.iter().enumerate().filter_map(operand).collect();
        let bytes = statement.body.iter().map(|step| step.kind.bytes()).max()?.max(4);
        let slides =
            across.last().is_some_and(|x| x.iter().zip(&along).any(|both| both == (&Movement::Unit, &Movement::Unit)));
        let (run, one) = (VECTOR_BYTES / bytes, [1, 1]);
        let (axes, tile, fillers) = match threads.len() {
            2 if in_block => (axes(levels, [16, 16], [(self.sizes.element_tile / 16).max(1); 2], run), 32, FILLERS),
            // A filter has few taps and few kinds, and long rows.
            2 if slides && self.sizes.product_block.is_none() => {
                (axes(levels, [WARP, 4], self.sizes.registers.unwrap_or([4, 8]), run), LEAST_TILE, 4 * WARP)
            }
            2 => {
                let is_plain = operands.len() <= 2 && statement.body.len() <= 10;
                // 64 doubles leave too few registers for the tests along a triangle's edge.
                let fits = is_plain && (bytes < 8 || is_box(&statement.domain));
                let fills_box = || touches.iter().all(|touch| !touch.writes || is_box(&touch.elements.range()));
                let registers = match self.sizes.registers {
                    Some(asked) => asked,
                    None if fits => [8, 8],
                    // Only the sum ends at such an edge. Fewer rows keep its tiles clear of bank conflicts.
                    None if is_plain && fills_box() => [8, 4],
                    None => [4, 8],
                };
                let block =
                    self.sizes.product_block.unwrap_or([16, if fits || bytes == 8 && !is_plain { 8 } else { 16 }]);
                (axes(levels, block, registers, run), LEAST_TILE, block[0] * block[1])
            }
            1 if operands.iter().all(|operand| operand.across.is_none()) => {
                (axes(levels, [2 * WARP, 1], one, 1), 2 * WARP, 2 * WARP)
            }
            1 => (axes(levels, [if in_block { WARP } else { CHAINS }, 1], one, 1), FILLERS, FILLERS),
            _ => (Vec::new(), 4 * FILLERS, FILLERS),
        };
        let width = |operand: &Operand| {
            axes.iter().find(|axis| Some(axis.level) == operand.across).map_or(1, |axis| axis.tile() + run)
        };
        let room = SHARED_BYTES / (bytes * operands.iter().map(width).sum::<i64>()).max(1);
        let trips = span(statement, level, &statement.time[level], self.assumed).unwrap_or(i64::MAX);
        let wanted = self.sizes.tile.unwrap_or(tile);
        let tile = std::iter::successors(Some(wanted), |&tile| (tile > LEAST_TILE).then_some(tile / 2))
            .find(|&tile| tile <= room && tile <= trips)?;
        // Within a tile of elements, a short sum is not worth its barriers.
        let pays = !operands.is_empty() && (!in_block || trips > self.sizes.element_tile);
        pays.then_some((axes, Sum { level, tile, operands, fillers, lanes: None }))
    }
}
