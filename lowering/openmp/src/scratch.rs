//! Memory for the nest's own arrays: scalars on the stack, and the rest in one block from the heap.

use hedra_bridge::{Builder, Value};
use hedra_loops::{Footprint, Placement, call};
use hedra_poly::{Arith, Predicate, SATURATED, Scalar, Scop, Storage, memory};
use indexmap::IndexMap;

const ALIGNMENT: i64 = 64;
/// The tiles and partial results of one thread fit in this. More must not exceed the memory that the original accesses.
const TILE_BYTES_PER_THREAD: i64 = 16 << 20;

struct Slice {
    name: String,
    start: Value,
    /// The bytes from one thread's copy to the next.
    per_thread: Value,
    place: Box<dyn Fn(Builder, Value) -> Placement>,
}

pub struct Scratch {
    slices: Vec<Slice>,
}

impl Scratch {
    /// Builds `body` for when the memory can be had, and yields whether it could.
    pub fn provide(
        b: Builder,
        scop: &Scop,
        footprints: &IndexMap<String, Footprint>,
        team_size: Value,
        body: impl FnOnce(Builder, &Self),
    ) -> Value {
        let threaded = crate::has_parallel_loop(scop);
        let (mut on_stack, mut on_heap, mut total) = (Vec::new(), Vec::new(), b.int(0));
        for (name, array) in scop.arrays.iter().filter(|(_, array)| array.storage != Storage::Program) {
            let (size, place) = Placement::dense(b, array, footprints.get(name));
            let (name, size, place) = (name.clone(), size.value(b), Box::new(place));
            let private = threaded && array.storage == Storage::Thread;
            if array.rank() == 0 && !private {
                on_stack.push(Slice { name, start: memory::local(b, array.element, 1), per_thread: b.int(0), place });
                continue;
            }
            on_heap.push(Slice { name, start: total, per_thread: if private { size } else { b.int(0) }, place });
            let count = private.then_some(team_size);
            total = b.add(total, b.saturating_product([size].into_iter().chain(count)));
        }
        if on_heap.is_empty() {
            body(b, &Self { slices: on_stack });
            return b.boolean(true);
        }
        let program_arrays = footprints.iter().filter(|(name, _)| scop.arrays[*name].storage == Storage::Program);
        let limit = program_arrays.fold(b.mul(team_size, b.int(TILE_BYTES_PER_THREAD)), |sum, (name, footprint)| {
            b.add(sum, footprint.bytes(b, scop.arrays[name].element))
        });
        b.and_then(b.compare(Predicate::Lt, total, b.min(limit, b.int(SATURATED))), |b| {
            // glibc's aligned_alloc gives a large block back to the system at each free, and malloc soon stops that.
            let block = call(b, "malloc", &[b.add(total, b.int(ALIGNMENT))], Some(b.kind("!llvm.ptr"))).result();
            let address = b.cast("llvm.ptrtoint", block, "i64");
            let (granted, skipped) =
                (b.compare(Predicate::Ne, address, b.int(0)), b.and(b.sub(b.int(0), address), b.int(ALIGNMENT - 1)));
            b.when(granted, |b| {
                let placed = on_heap.into_iter().map(|slice| Slice {
                    start: memory::advance(b, block, b.add(skipped, slice.start), Scalar::Int(8)),
                    ..slice
                });
                body(b, &Self { slices: placed.chain(on_stack).collect() });
                call(b, "free", &[block], None);
            });
            granted
        })
    }

    /// Where one thread finds the arrays.
    pub fn placements(&self, b: Builder, thread: Value) -> Vec<(String, Placement)> {
        let place = |slice: &Slice| {
            (slice.place)(b, memory::advance(b, slice.start, b.mul(thread, slice.per_thread), Scalar::Int(8)))
        };
        self.slices.iter().map(|slice| (slice.name.clone(), place(slice))).collect()
    }
}
