//! Overlaps the filling of shared tiles with the sums over them, and takes the tests out of those sums.
//!
//!   before: for K { tile = a[K]; barrier; r += tile; barrier }
//!   after:  for K { tile[K % 2] = next; barrier; next = a[K + 1]; r += tile[K % 2] }
//!
//! `next` is in registers, and nothing waits for it until the next iteration. With no room for two tiles, the second
//! barrier stays. Reading ahead is safe because the loop writes only registers, whose elements nothing else in it reads.
//!
//! For the same reason a thread may update all its registers, wanted or not: only the wanted ones are stored. So a
//! test is needed only where a wanted element's own sum starts or ends inside the tile.

use crate::layout::bytes_of;
use crate::nest::{Nest, in_sequence};
use crate::region::with_box;
use crate::registers::Kernels;
use hedra_gpu_map::SHARED_BYTES;
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Access, Instruction, Loop, Operand, Operation, Role, Scalar, Scop, Statement, Storage};
use std::ops::Range;

impl Nest {
    fn writes_only(&self, scop: &Scop, storage: Storage) -> bool {
        let is_harmless = |step: &Instruction| {
            !step.has_effect() || step.access().is_some_and(|access| scop.arrays[&access.array()].storage == storage)
        };
        self.statement.body.iter().all(is_harmless)
    }
}

/// `tile_loop` is the last of the loops at `held`, across which its accumulators are in registers. A barrier follows it.
pub fn pipeline(kernels: &mut Kernels, tile_loop: &mut Loop, held: Range<usize>) -> Option<()> {
    let (scop, depth) = (&mut kernels.scop, held.end - 1);
    let mut fills: Vec<_> = tile_loop.body.iter().map(Nest::of).collect::<Option<_>>()?;
    let sum = fills.pop().filter(|sum| sum.writes_only(scop, Storage::Thread))?;
    let tile_of = |fill: &Nest| match &fill.statement.touches()[..] {
        [load, store] if fill.statement.order.is_none() && !load.conditional => Some(store.array.clone()),
        _ => None,
    };
    let tiles: Vec<_> = fills.iter().map(tile_of).collect::<Option<_>>()?;
    let users = |tile: &String| scop.statements().iter().filter(|statement| statement.uses(tile)).count();
    if tiles.is_empty() || tiles.iter().any(|tile| scop.arrays[tile].storage != Storage::Block || users(tile) > 2) {
        return None;
    }
    // A skipped iteration would let a buffer be filled again while it is read.
    let doubled = 2 * tiles.iter().map(|tile| bytes_of(&scop.arrays[tile])).sum::<i64>() <= SHARED_BYTES
        && crate::region::values(&tile_loop.body, depth + 1, &scop.assumed).piece_count() == 1;
    let (mut sums, mut end) = (widened(scop, &sum, held).unwrap_or(vec![sum]), 0);
    for tile in &tiles {
        if doubled {
            scop.arrays[tile].sizes.insert(0, Some(2));
            fills.iter_mut().chain(&mut sums).for_each(|user| alternate(&mut user.statement, tile, depth));
        }
        kernels.overlay.insert(tile.clone(), end);
        end += bytes_of(&scop.arrays[tile]);
    }
    let ahead = |fill: &mut Nest| {
        let mut fetch = fill.split_off_load(scop);
        fetch.statement.time[depth] = fetch.statement.time[depth].offset(-1);
        fetch.node(false)
    };
    let fetches: Vec<_> = fills.iter_mut().map(ahead).collect();
    tile_loop.body = in_sequence(fills, true).chain(fetches).chain(in_sequence(sums, !doubled)).collect();
    Some(())
}

fn alternate(statement: &mut Statement, tile: &str, depth: usize) {
    let turn = statement.time[depth].modulo(2).to_map();
    for access in statement.body.iter_mut().filter_map(Instruction::access_mut).filter(|access| access.array() == tile)
    {
        access.element = turn.flat_range_product(&access.element).named(Dim::Out, tile);
    }
}

/// The sum over whole boxes of threads and registers: with no test for the tiles that allow it, and else with a select.
fn widened(scop: &Scop, sum: &Nest, held: Range<usize>) -> Option<Vec<Nest>> {
    let (statement, inner, depth) = (&sum.statement, sum.loops.len(), held.end - 1);
    // A loop that data ends might not end on what an unwanted register holds.
    let (accumulator, store) = statement.update().filter(|_| !statement.has_loop())?;
    let steps = depth + 1 + sum.loops.iter().position(|inner| inner.role == Role::Sequential)?;
    let instance = statement.schedule(statement.time.len()).intersect_params(&scop.assumed).reverse();
    let (points, instance) =
        (instance.domain().detect_equalities().coalesce(), instance.detect_equalities().coalesce());
    let everywhere = |output: PwAff| output.pieces().into_iter().next().map(|(_, function)| function);
    let outputs: Vec<_> = instance.outputs().into_iter().map(everywhere).collect::<Option<_>>()?;
    let extended = Map::from_outputs(&points, &outputs).named(Dim::Out, &statement.name());
    if !instance.is_subset(&extended) {
        return None;
    }

    let shadow = |set: &Set| set.project_out(Dim::Out, depth + 1, inner).remove_divs().coalesce();
    let boxes = |tiles: &Set| with_box(tiles, sum.loops.iter().flat_map(|inner| inner.extent));
    let tiles = shadow(&points);
    let wanted = points.eliminate(Dim::Out, held.start, held.len()).eliminate(Dim::Out, steps, 1).remove_divs();
    let wanted = wanted.intersect(&boxes(&tiles)).coalesce();
    let cut = shadow(&wanted.subtract(&points)).intersect(&tiles);

    let time: Vec<_> = (0..points.rank()).map(|position| points.coordinate(position)).collect();
    let mut flat = Statement { domain: boxes(&tiles), time, order: None, ..statement.reindexed(&extended) };
    let own = sum.loops.iter().zip(&flat.time[depth + 1..]).filter(|(inner, _)| inner.role == Role::Unrolled);
    let register = Map::from_outputs(&points, own.map(|(_, value)| value));
    for (position, step) in flat.body.iter_mut().enumerate() {
        let Some(access) = step.access_mut() else { continue };
        let (name, is_register) = (access.array(), position == accumulator || position == store);
        *access = Access::new(if is_register { register.named(Dim::Out, &name) } else { access.element.clone() });
        let array = Some(&scop.arrays[&name]).filter(|array| is_register || array.storage == Storage::Block)?;
        let slots = with_box(&Set::new("{ [] }"), array.sizes.iter().flatten().copied()).named(&name);
        flat.domain.is_subset(&access.element.intersect_range(&slots).domain()).then_some(())?;
    }

    let plain = Statement { domain: boxes(&tiles.subtract(&cut).coalesce()), ..flat.clone() };
    let (kind, result) = (flat.body[store].kind, flat.body[store].inputs().next()?);
    flat.body.truncate(store + 1);
    flat.body[store].operands[0] = Operand::Local(store + 2);
    let test = [
        Instruction::new(Operation::Value(points.gist(&wanted).indicator_function()), &[], Scalar::I64),
        Instruction::new(Operation::pure("arith.trunci"), &[store], Scalar::BOOL),
        Instruction::new(Operation::pure("arith.select"), &[store + 1, result, accumulator], kind),
    ];
    flat.body.splice(store..store, test);
    let some_thread =
        points.eliminate(Dim::Out, depth + 1, steps - depth - 1).eliminate(Dim::Out, steps + 1, depth + inner - steps);
    let tested = Statement { domain: boxes(&cut.coalesce()).intersect(&some_thread.remove_divs().hull()), ..flat };
    let nests = [plain, tested].map(|statement| Nest { loops: sum.loops.clone(), statement });
    Some(nests.into_iter().filter(|nest| !nest.statement.domain.is_empty()).collect::<Vec<_>>())
        .filter(|all| !all.is_empty())
}
