//! Builds a kernel's loops from its plan.
//!
//!   block i/64, j/128 { for k/8 holds {
//!     thread .. { a_tile = a }  thread .. { b_tile = b } barrier
//!     thread i/2%8, j/2%16 { for k%8 { unrolled i%64/16, i%2, j%128/32, j%2 { c[i][j] += a_tile * b_tile } } } barrier } }
//!
//! Parallel loops may sink through any loop, so each element still sees its updates in their order.

use crate::plan::{Axis, Plan};
use crate::{Mapper, reduction};
use hedra_deps::{Movement, movements, span};
use hedra_isl::PwAff;
use hedra_poly::{Loop, Node, Role, Statement, statements_mut};

/// The iterations whose operands a thread asks for at once.
const STRIP: i64 = 16;

/// A loop with no body yet, and its value as a function of the old loops' values.
pub type Level = (Loop, Box<dyn Fn(&[PwAff]) -> PwAff>);

pub fn level(role: Role, tile: Option<i64>, extent: Option<i64>, value: impl Fn(&[PwAff]) -> PwAff + 'static) -> Level {
    (Loop { role, tile, extent, ..Loop::sequential(Vec::new()) }, Box::new(value))
}

pub fn kept(old: usize) -> Level {
    level(Role::Sequential, None, None, move |time| time[old].clone())
}

pub fn tiles(role: Role, old: usize, size: i64) -> Level {
    level(role, Some(size), None, move |time| time[old].floor_div(size))
}

/// The loop that counts `extent` steps of `step` iterations each, again and again.
pub fn digit(role: Role, old: usize, step: i64, extent: i64) -> Level {
    level(role, None, Some(extent), move |time| time[old].floor_div(step).modulo(extent))
}

/// The thread loops for `axes`, the loops in `between`, and then each thread's own iterations within a tile.
pub fn threads(axes: &[Axis], between: impl IntoIterator<Item = Level>, copies: Role) -> Vec<Level> {
    let own = axes.iter().flat_map(|axis| {
        let digits = [(axis.threads * axis.run, axis.registers / axis.run), (1, axis.run)].into_iter();
        digits.filter(|&(_, extent)| extent > 1).map(move |(step, extent)| digit(copies, axis.level, step, extent))
    });
    axes.iter().map(|axis| digit(Role::Thread, axis.level, axis.run, axis.threads)).chain(between).chain(own).collect()
}

/// Puts `body`, whose statements have times for the loops in `replaced`, in `levels` instead.
pub fn rebuild(mut body: Vec<Node>, replaced: std::ops::Range<usize>, levels: &[Level]) -> Loop {
    for statement in statements_mut(&mut body) {
        let values: Vec<_> = levels.iter().map(|(_, value)| value(&statement.time)).collect();
        statement.time.splice(replaced.clone(), values);
    }
    levels[0].0.around(levels[1..].iter().rev().fold(body, |body, (outer, _)| vec![Node::Loop(outer.around(body))]))
}

/// The loop this many levels down a perfect nest.
pub fn below(outer: &mut Loop, levels: usize) -> &mut Loop {
    (0..levels).fold(outer, |outer, _| match &mut outer.body[..] {
        [Node::Loop(inner)] => inner,
        _ => unreachable!("the nest is perfect"),
    })
}

impl Mapper<'_> {
    pub fn kernel(&mut self, band: &Loop, depth: usize, plan: &Plan) -> Node {
        let end = plan.sum.as_ref().map_or(depth + plan.parallel, |sum| sum.level + 1);
        let (body, statements) = (band.chain()[end - depth - 1].body.clone(), band.statements());
        let on_threads = &plan.axes[plan.axes.len().saturating_sub(2)..];
        let others = (depth..end).filter(|&old| plan.axes.iter().all(|axis| axis.level != old));
        let has_one_tile = |axis: &Axis| {
            statements.iter().all(|statement| {
                span(statement, depth, &statement.time[axis.level].floor_div(axis.tile()), self.assumed) == Some(1)
            })
        };
        let role = if plan.in_block { Role::Sequential } else { Role::Block };
        let tiled = plan.axes.iter().filter(|axis| !(plan.in_block && has_one_tile(axis)));
        let mut levels: Vec<_> = tiled.map(|axis| tiles(role, axis.level, axis.tile())).collect();
        let Some(sum) = &plan.sum else {
            levels.extend(threads(on_threads, others.map(kept), Role::Vector));
            let mut copies = 1;
            for (own, _) in levels.iter_mut().rev().filter(|(own, _)| own.role == Role::Vector) {
                copies *= own.extent.unwrap_or(1);
                own.role = if copies > STRIP.max(self.sizes.copies) { Role::Sequential } else { own.role };
            }
            let mut kernel = rebuild(body, depth..end, &levels);
            let innermost = below(&mut kernel, levels.len() - 1);
            self.tune_inner_loops(&mut innermost.body, depth + levels.len(), plan.axes.len() == 1);
            return Node::Loop(kernel);
        };
        if let Some(lanes) = sum.lanes {
            levels.extend(others.filter(|&old| old < depth + plan.parallel).map(kept));
            levels.extend(reduction::levels(on_threads, depth + plan.parallel, sum, lanes));
            return Node::Loop(rebuild(body, depth..end, &levels));
        }
        levels.extend(others.filter(|&old| old != sum.level).map(kept));
        let summing = levels.len() - (sum.level - depth - plan.parallel);
        levels.push(tiles(Role::Sequential, sum.level, sum.tile));
        let together = levels.len();
        let (old, tile) = (sum.level, sum.tile);
        let steps = level(Role::Sequential, None, None, move |time| time[old].modulo(tile));
        levels.extend(on_threads.is_empty().then(|| digit(Role::Thread, old, 1, 1)));
        levels.extend(threads(on_threads, [steps], Role::Unrolled));
        let mut kernel = rebuild(body, depth..end, &levels);
        (summing..together).find(|&at| {
            let outer = below(&mut kernel, at);
            hedra_stage::hold(outer, depth + at, self.assumed);
            outer.holds
        });
        let tile_loop = below(&mut kernel, together - 1);
        below(tile_loop, 1 + on_threads.len().max(1)).extent = Some(tile);
        self.share(tile_loop, depth + together, sum, on_threads, &statements[0].time);
        Node::Loop(kernel)
    }

    /// Holds accumulators across the outermost perfect nests that allow it. Where there are `few_threads` to hide the
    /// latency of memory, a long recurrence is unrolled in strips instead.
    pub fn tune_inner_loops(&self, nodes: &mut [Node], depth: usize, few_threads: bool) {
        for node in nodes {
            let Node::Loop(outer) = node else { continue };
            let is_long_line = |statement: &&Statement| {
                let mut accesses = statement.touches().into_iter().zip(movements(statement, depth, self.arrays));
                accesses.any(|(touch, movement)| touch.writes && movement != Movement::Still)
                    && span(statement, depth, &statement.time[depth], self.assumed).is_none_or(|span| span > 4 * STRIP)
            };
            if few_threads && outer.loops().len() == 1 && outer.statements().iter().any(is_long_line) {
                let levels = [tiles(Role::Sequential, depth, STRIP), digit(Role::Unrolled, depth, 1, STRIP)];
                *outer = rebuild(std::mem::take(&mut outer.body), depth..depth + 1, &levels);
                continue;
            }
            hedra_stage::hold(outer, depth, self.assumed);
            if !outer.holds {
                self.tune_inner_loops(&mut outer.body, depth + 1, few_threads);
            }
        }
    }
}
