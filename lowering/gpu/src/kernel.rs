//! One `gpu.launch` for a nest of block loops, or for a resident loop around several.
//!
//! Perfectly nested block loops take the grid's axes, the innermost on x. What exceeds a grid takes more launches.
//! In a resident kernel they share x, and blocks stride over them. Thread loops take the digits of the thread's number.
//! All threads run the loops between block and thread loops together; what lies in no thread loop, the first runs.

use crate::grid::Grid;
use crate::layout::{self, ALIGNMENT, band, is_block_nest, is_thread_nest, outermost};
use crate::region::{Region, Scope, with_box};
use crate::registers::Kernels;
use crate::{copies, start, steady};
use hedra_bridge::{Builder, Op, Value};
use hedra_gpu_map::AXES;
use hedra_isl::Set;
use hedra_loops::Placement;
use hedra_poly::{Arith, Node, Predicate, Role, Scalar, Storage, memory};
use indexmap::IndexMap;

/// The most blocks on x, y and z.
const GRID_LIMITS: [i64; AXES] = [i32::MAX as i64, 65535, 65535];
/// The gpu dialect has no barrier for a whole grid, so a fence with this scope stands for one.
const GRID_SCOPE: &str = "hedra.grid";

pub fn is_grid_barrier(op: Op) -> bool {
    op.is("llvm.fence") && op.text("syncscope").is_some_and(|scope| scope == GRID_SCOPE)
}

fn block_barrier(b: Builder) {
    b.op("gpu.barrier", &[]).build();
}

fn grid_barrier(b: Builder) {
    const SEQUENTIALLY_CONSISTENT: i64 = 7;
    block_barrier(b);
    b.op("llvm.fence", &[]).string("syncscope", GRID_SCOPE).parsed("ordering", SEQUENTIALLY_CONSISTENT).build();
    block_barrier(b);
}

/// What a thread knows of its launch.
pub struct Thread<'a> {
    pub kernels: &'a Kernels,
    /// The arrays in global memory, as the kernel's arguments give them.
    globals: &'a IndexMap<String, Placement>,
    /// An i32.
    number: Value,
    block_size: i64,
    /// The block's index on each axis, and the grid's size on x.
    block: [Value; AXES],
    blocks: Value,
}

/// `region` holds one kernel.
pub fn launch(b: Builder, kernels: &Kernels, scope: Scope, region: &Region, max_grid: i64) {
    let limit = |axis: usize| b.int(GRID_LIMITS[axis].min(max_grid));
    let mut boxes = outermost(&region.nodes, 0, is_block_nest)
        .into_iter()
        .map(|(nest, depth)| Grid::of(b, &scope.bindings, region, nest, depth));
    match &region.nodes[0] {
        Node::Loop(resident) if resident.role == Role::Resident => {
            let most = boxes.fold(b.int(0), |most, tiles| b.max(most, b.saturating_product(tiles.counts())));
            let inner = region.inner(&resident.body, &with_box(&Set::new("{ [] }"), [1]));
            launch_grid(b, kernels, &scope, region, &[b.min(most, limit(0))], &|b, scope, thread| {
                let share = |b, scope, nest: &Region| thread.resident_blocks(b, &scope, nest);
                inner.emit_around(b, &inner.scope(scope, &[b.int(0)]), &is_block_nest, &share, Some(grid_barrier));
            });
        }
        _ => {
            let tiles = boxes.next().expect("a kernel has block loops");
            // The loops that a grid has no axis for share its last one.
            let (stacked, own) = tiles.axes.split_at(tiles.axes.len().saturating_sub(AXES - 1));
            let stack =
                (stacked.len() > 1).then(|| [b.int(0), b.saturating_product(stacked.iter().map(|axis| axis[1]))]);
            let axes = stack.map_or(tiles.axes.clone(), |stack| [&[stack], own].concat());
            let range = |(&[first, count], axis): (&[Value; 2], usize)| [first, b.add(first, count), limit(axis)];
            let ranges: Vec<_> = axes.iter().zip((0..axes.len()).rev()).map(range).collect();
            nested_loops(b, &ranges, &[], &|b, firsts| {
                let sizes = firsts.iter().zip(&ranges).map(|(&first, &[_, end, most])| b.min(b.sub(end, first), most));
                launch_grid(b, kernels, &scope, region, &sizes.rev().collect::<Vec<_>>(), &|b, scope, thread| {
                    let offsets = thread.block[..firsts.len()].iter().rev();
                    let mut counters: Vec<_> =
                        firsts.iter().zip(offsets).map(|(&first, &by)| b.add(first, by)).collect();
                    if stack.is_some() {
                        counters.splice(..1, nth_tile(b, counters[0], stacked));
                    }
                    thread.tile(b, scope, region, &tiles, &counters);
                });
            });
        }
    }
}

/// `sizes` are the grid's, from x on.
fn launch_grid(
    b: Builder,
    kernels: &Kernels,
    scope: &Scope,
    region: &Region,
    sizes: &[Value],
    emit_body: &dyn Fn(Builder, &Scope, &Thread),
) {
    let (scop, kernel, index, mut scope) = (&kernels.scop, &region.nodes[0], b.kind("index"), scope.clone());
    let grid: [_; AXES] = std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or_else(|| b.int(1)));
    let (block_size, (offsets, bytes)) = (layout::block_size(kernel), layout::shared_memory(kernels, kernel));
    let shared = format!("memref<{}xi{}, #gpu.address_space<workgroup>>", bytes / ALIGNMENT, 8 * ALIGNMENT);
    let arguments: Vec<_> = [index; 4 * AXES].into_iter().chain((bytes > 0).then(|| b.kind(shared))).collect();
    let block = [block_size, 1, 1].map(|threads| b.literal(threads, index));
    let sizes = [grid.map(|count| b.cast("arith.index_cast", count, index)), block];
    let launch = b.op("gpu.launch", sizes.as_flattened()).segments(&[0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0]);
    let launch = launch.parsed("workgroup_attributions", u8::from(bytes > 0)).region(&arguments).build();

    let (b, body) = (b.inside(launch.body()), launch.body());
    let globals = scope.arrays.clone();
    scope.arrays.values_mut().for_each(|placement| *placement = placement.with_known_alignment(b, b.int(0)));
    for (name, offset) in offsets {
        let first = memory::advance(b, start(b, body.argument(4 * AXES)), b.int(offset), Scalar::Int(8));
        scope.arrays.insert(name.clone(), Placement::packed(b, &scop.arrays[&name], None).1(b, first));
    }
    for (name, array) in layout::own_arrays(scop, kernel, Storage::Thread) {
        let first = memory::local(b, array.element, layout::bytes_of(array) / array.element.bytes());
        scope.arrays.insert(name.clone(), Placement::packed(b, array, None).1(b, first));
    }
    let register = |number: usize, kind| b.cast("arith.index_cast", body.argument(number), kind);
    let (block, blocks) = ([0, 1, 2].map(|axis| register(axis, "i64")), register(2 * AXES, "i64"));
    emit_body(
        b,
        &scope,
        &Thread { kernels, globals: &globals, number: register(AXES, "i32"), block_size, block, blocks },
    );
    b.op("gpu.terminator", &[]).build();
    copies::keep_apart(launch, &Vec::from_iter(globals.values().map(|placement| placement.origin)));
}

pub fn nested_loops(b: Builder, ranges: &[[Value; 3]], counters: &[Value], body: &dyn Fn(Builder, &[Value])) {
    let Some((&range, rest)) = ranges.split_first() else { return body(b, counters) };
    b.repeat(range, &[], |b, counter, _| {
        nested_loops(b, rest, &[counters, &[counter]].concat(), body);
        Vec::new()
    });
}

/// The digits of `number`, outermost first, where each has its own base. `number` is less than their product.
fn digits(b: Builder, mut number: Value, bases: &[Value]) -> Vec<Value> {
    let mut digits = Vec::new();
    for &base in bases.iter().skip(1).rev() {
        digits.insert(0, b.apply("arith.remui", &[number, base]));
        number = b.apply("arith.divui", &[number, base]);
    }
    bases.first().map(|_| number).into_iter().chain(digits).collect()
}

/// The counters of the tile with this `number`, for axes that each have a first value and a count.
fn nth_tile(b: Builder, number: Value, axes: &[[Value; 2]]) -> Vec<Value> {
    let offsets = digits(b, number, &axes.iter().map(|&[_, count]| count).collect::<Vec<_>>());
    offsets.into_iter().zip(axes).map(|(offset, &[first, _])| b.add(first, offset)).collect()
}

impl Thread<'_> {
    /// The same values, for code whose addresses and tests LLVM must not work out earlier and keep in registers.
    pub fn afresh(&self, b: Builder, scope: &Scope) -> (Self, Scope) {
        let (mut scope, zero) = (scope.clone(), b.cast("arith.extui", b.opaque(b.zero(self.number.kind())), "i64"));
        scope.bindings.parameters.values_mut().for_each(|value| *value = b.add(*value, zero));
        scope.arrays.extend(self.globals.iter().map(|(name, it)| (name.clone(), it.with_known_alignment(b, zero))));
        (Self { number: b.opaque(self.number), ..*self }, scope)
    }

    fn resident_blocks(&self, b: Builder, scope: &Scope, region: &Region) {
        let tiles = Grid::of(b, &scope.bindings, region, &region.nodes[0], 0);
        let count = tiles.counts().into_iter().fold(b.int(1), |count, extent| b.mul(count, extent));
        nested_loops(b, &[[self.block[0], count, self.blocks]], &[], &|b, number| {
            let (thread, scope) = self.afresh(b, scope);
            thread.tile(b, &scope, region, &tiles, &nth_tile(b, number[0], &tiles.axes));
        });
    }

    /// One iteration of the block loops that `region` starts with.
    fn tile(&self, b: Builder, scope: &Scope, region: &Region, tiles: &Grid, counters: &[Value]) {
        let body = &band(&region.nodes[0], Role::Block)[counters.len() - 1].body;
        let inner = region.inner(body, &tiles.known);
        self.together(b, &inner.scope(scope, counters), &inner);
    }

    /// The loops that all of a block's threads run.
    pub fn together(&self, b: Builder, scope: &Scope, region: &Region) {
        let emit_part = |b, scope, part: &Region| match is_thread_nest(&part.nodes[0]) {
            true => self.share(b, &scope, part),
            false => steady::emit(b, self, &scope, part),
        };
        let is_part = |node: &Node| is_thread_nest(node) || steady::suits(&self.kernels.scop, node);
        region.emit_around(b, scope, &is_part, &emit_part, Some(block_barrier));
    }

    /// Whether `nest` stores a tile of accumulators. Its tests and addresses are those of the nest that loaded them, and
    /// would take registers all through the sum if LLVM could tell.
    fn drains_registers(&self, nest: &Node) -> bool {
        let storages = nest.statements().into_iter().flat_map(|statement| statement.touches());
        let storages: Vec<_> = storages.map(|touch| self.kernels.scop.arrays[&touch.array].storage).collect();
        matches!(storages[..], [Storage::Thread, Storage::Program | Storage::Nest])
    }

    /// This thread's share of a thread nest.
    fn share(&self, b: Builder, scope: &Scope, region: &Region) {
        let (loops, extents) = (band(&region.nodes[0], Role::Thread), layout::thread_extents(&region.nodes[0]));
        let (int, used) = (|value| b.literal(value, self.number.kind()), extents.iter().product());
        let body = loops.last().map_or(&region.nodes, |innermost| &innermost.body);
        let inner = region.inner(body, &with_box(&Set::new("{ [] }"), extents.iter().copied()));
        let bases: Vec<_> = extents.iter().map(|&extent| int(extent)).collect();
        let fresh = self.drains_registers(&region.nodes[0]).then(|| self.afresh(b, scope));
        let (number, scope) = fresh.as_ref().map_or((self.number, scope), |(thread, scope)| (thread.number, scope));
        let counters: Vec<_> =
            digits(b, number, &bases).into_iter().map(|digit| b.cast("arith.extui", digit, "i64")).collect();
        let takes_part = (used < self.block_size).then(|| b.compare(Predicate::Below, self.number, int(used)));
        b.when(b.all(takes_part), |b| copies::emit(b, &self.kernels.scop, &inner.scope(scope, &counters), &inner));
    }
}
