//! Stages a sum's operands in shared memory.
//!
//! A tile has a row for each step of the sum, so a thread reads its own run of a row in one access. It is filled along
//! the operand's memory. If that is down the tile's columns, padding spreads the writes over the banks.

use crate::kernel::{below, rebuild, threads};
use crate::plan::{Axis, Sum};
use crate::{Mapper, VECTOR_BYTES};
use hedra_isl::PwAff;
use hedra_poly::{Loop, Node, Role, Statement, Storage, add_array, statements_mut};
use hedra_stage::Request;

/// What shared memory serves at once.
const LINE_BYTES: i64 = 128;

impl Mapper<'_> {
    /// Fills shared tiles at the start of `tile_loop`, the last of `scope` loops, for the operands that allow it.
    pub fn share(&mut self, tile_loop: &mut Loop, scope: usize, sum: &Sum, axes: &[Axis], old_time: &[PwAff]) {
        let reader = statements_mut(&mut tile_loop.body).swap_remove(0);
        let (original, mut fills) = (reader.clone(), Vec::new());
        for operand in &sum.operands {
            let across = axes.iter().find(|axis| Some(axis.level) == operand.across);
            let shape: Vec<_> =
                [(sum.level, sum.tile)].into_iter().chain(across.map(|axis| (axis.level, axis.tile()))).collect();
            let request = Request {
                load: operand.load,
                scope,
                dimensions: shape.iter().map(|&(level, size)| old_time[level].modulo(size)).collect(),
                sizes: Some(shape.iter().map(|&(_, size)| size).collect()),
                padding: across.filter(|_| operand.along_memory).map_or(0, |axis| axis.run),
                storage: Storage::Block,
                neighbours: &[&original],
            };
            let Ok(staging) = hedra_stage::plan(&original, request, self.assumed) else { continue };
            let source = original.body[operand.load].access().map(|access| access.array()).unwrap_or_default();
            let name = add_array(self.arrays, &format!("{source}_tile"), staging.buffer.clone());
            let mut order: Vec<_> = shape.iter().map(|&(_, size)| size).enumerate().collect();
            if operand.along_memory {
                order.reverse();
            }
            // A run that does not start where a wide access may would be several strided ones.
            let (load, along) = (&original.body[operand.load], &old_time[shape[order[order.len() - 1].0].0]);
            let widest = VECTOR_BYTES / load.kind.bytes().max(4);
            let column = load.access().and_then(|access| access.element.outputs().pop());
            let is_aligned = column.is_some_and(|column| column.sub(along).modulo(widest).as_constant() == Some(0));
            let run = if axes.len() == 2 && is_aligned { widest } else { 1 };
            fills.push(fill_together(staging.apply(reader, &name), &order, sum.fillers, run));
        }
        reader.remove_dead_code();
        if let Some(last) = fills.last_mut() {
            // Once before the tiles are read, and once before they are filled again.
            last.barrier = true;
            below(tile_loop, 1).barrier = true;
        }
        tile_loop.body.splice(..0, fills.into_iter().map(Node::Loop));
    }
}

/// Shares out the filling of a tile. `order` has its dimensions and their sizes; neighbouring threads differ in the last,
/// where each takes a `run` of elements if there are enough.
pub fn fill_together(mut fill: Statement, order: &[(usize, i64)], mut available: i64, run: i64) -> Loop {
    let scope = fill.time.len();
    fill.time.extend((scope..fill.domain.rank()).map(|position| fill.domain.coordinate(position)));
    let elements: i64 = order.iter().map(|&(_, size)| size).product();
    let mut runs = (1..=run)
        .rev()
        .filter(|run| order[order.len() - 1].1 % run == 0 && elements >= run * available)
        .take(1)
        .collect::<Vec<_>>();
    let axis = |&(dimension, size): &(usize, i64)| {
        let run = runs.pop().unwrap_or(1);
        // A thread's runs share one pointer if they lie in one row.
        let most = if run > 1 { (available * size / elements).max(LINE_BYTES / VECTOR_BYTES) } else { available };
        let threads = 1 << available.min(most).min(size / run).ilog2();
        available /= threads;
        Axis { level: scope + dimension, threads, registers: (size / run + threads - 1) / threads * run, run }
    };
    let mut axes: Vec<_> = order.iter().rev().map(axis).collect();
    axes.reverse();
    rebuild(vec![Node::Statement(fill)], scope..scope + order.len(), &threads(&axes, [], Role::Vector))
}
