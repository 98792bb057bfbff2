//! Lets a block work in shared memory on the parts of arrays that its threads would not access along rows, or that it
//! goes over again and again.
//!
//!   before: thread i, j { a[i][j] += b[j][i] }
//!   after:  thread j, i { box[j][i] = b[j][i] }  barrier  thread i, j { a[i][j] += box[j][i] }
//!
//! Exactly the elements that a run of nodes reads are loaded before it, and those that it writes are stored after it.
//! So no instance changes its order or its values. An array with no box of constant size gets another chance inside
//! each loop that the threads run together.

mod boxes;
mod places;
mod uses;

use crate::layout::{self, band, bytes_of, own_arrays};
use crate::nest::{Nest, in_sequence};
use crate::region::values;
use crate::registers::Kernels;
use boxes::Boxes;
use hedra_gpu_map::SHARED_BYTES;
use hedra_isl::{Dim, Map, attempt};
use hedra_poly::{Access, Array, Loop, Node, Role, Storage, free_name, statements, statements_mut};
use hedra_stage::copy;
use places::Places;
use uses::Use;

/// A block of fewer threads gets this many, to keep more loads in flight.
const LEAST_THREADS: i64 = 128;
/// The isl operations that one array may take.
const BUDGET: u64 = 3_000_000;

/// The shared memory of one kernel that boxes may take, and the threads that fill them.
#[derive(Clone, Copy)]
struct Room {
    start: i64,
    end: i64,
    threads: i64,
}

/// An array's buffer, its copies, and what each access becomes.
struct Cached {
    name: String,
    buffer: Array,
    loads: Vec<Nest>,
    stores: Vec<Nest>,
    /// By the statement's number in the run, and the position in that.
    accesses: Vec<(usize, usize, Map)>,
}

/// Caches in every kernel among `nodes`, which are inside `depth` loops of the host.
pub fn in_kernels(kernels: &mut Kernels, nodes: &mut [Node], depth: usize) {
    for node in nodes {
        if crate::is_kernel(node) {
            let own = own_arrays(&kernels.scop, node, Storage::Block).into_iter();
            let lasting =
                own.filter(|(name, _)| !kernels.overlay.contains_key(*name)).map(|(_, array)| bytes_of(array));
            let threads = layout::block_size(node).max(LEAST_THREADS);
            let room = Room { start: 0, end: SHARED_BYTES - lasting.sum::<i64>(), threads };
            in_blocks(kernels, node, depth, room);
        } else if let Node::Loop(outer) = node {
            in_kernels(kernels, &mut outer.body, depth + 1);
        }
    }
}

fn in_blocks(kernels: &mut Kernels, node: &mut Node, depth: usize, room: Room) {
    let is_last = band(node, Role::Block).len() == 1;
    let Node::Loop(outer) = node else { return };
    if is_last {
        in_runs(kernels, outer, depth + 1, room);
    } else {
        outer.body.iter_mut().for_each(|inner| in_blocks(kernels, inner, depth + 1, room));
    }
}

/// All of a block's threads run `outer`, the last of `scope` loops. Returns whether it now needs a barrier before it.
fn in_runs(kernels: &mut Kernels, outer: &mut Loop, scope: usize, room: Room) -> bool {
    let mut copies = false;
    let is_open = |node: &Node| {
        let is_outer_box = |name: &String| kernels.overlay.get(name).is_some_and(|&offset| offset < room.start);
        let is_histogram = matches!(node.statements()[..], [only] if only.atomic_update().is_some());
        let own = own_arrays(&kernels.scop, node, Storage::Block);
        matches!(node, Node::Loop(_)) && (is_histogram || own.iter().all(|(name, _)| is_outer_box(name)))
    };
    let nodes: Vec<_> = std::mem::take(&mut outer.body).into_iter().map(|node| (is_open(&node), node)).collect();
    for run in nodes.chunk_by(|a, b| a.0 && b.0) {
        let (is_open, mut run, mut room) = (run[0].0, Vec::from_iter(run.iter().map(|(_, node)| node.clone())), room);
        if !is_open {
            outer.body.append(&mut run);
            continue;
        }
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for array in uses::candidates(&kernels.scop, &run) {
            let Ok(Some(mut cached)) = attempt(BUDGET, || cache(kernels, &run, &array, scope, room)) else { continue };
            let mut all = statements_mut(&mut run);
            for (statement, position, element) in cached.accesses {
                let access = all[statement].body[position].access_mut().expect("a use is an access");
                *access = Access { held: access.held, ..Access::new(element) };
            }
            kernels.overlay.insert(cached.name.clone(), room.start);
            room.start += bytes_of(&cached.buffer);
            kernels.scop.arrays.insert(cached.name, cached.buffer);
            loads.append(&mut cached.loads);
            stores.append(&mut cached.stores);
        }
        let mut shares = !(loads.is_empty() && stores.is_empty());
        for at in 0..run.len() {
            if let (false, Node::Loop(together)) = (layout::is_thread_nest(&run[at]), &mut run[at])
                && in_runs(kernels, together, scope + 1, room)
            {
                meet_after(run[..at].last_mut());
                shares = true;
            }
        }
        if shares {
            // The nodes before and after may use the same memory, and other threads now move a thread's elements.
            [outer.body.last_mut(), run.last_mut()].into_iter().for_each(meet_after);
        }
        copies |= shares;
        let unrolled = loads.iter_mut().filter(|load| load.loops.iter().all(|inner| inner.role.is_concurrent()));
        let fetches = unrolled.map(|load| load.split_off_load(&mut kernels.scop)).collect();
        outer.body.extend(in_sequence(fetches, false).chain(in_sequence(loads, true)));
        outer.body.extend(run.into_iter().chain(in_sequence(stores, true)));
    }
    copies
}

fn meet_after(node: Option<&mut Node>) {
    if let Some(Node::Loop(last)) = node {
        last.barrier = true;
    }
}

fn cache(kernels: &Kernels, run: &[Node], array: &str, scope: usize, room: Room) -> Option<Cached> {
    let (scop, kind) = (&kernels.scop, kernels.scop.arrays[array].element);
    let uses = uses::of(scop, run, array, scope)?;
    let (boxes, places) = Boxes::around(&uses, kind, room.end - room.start)?;
    let buffer = Array::allocated(Storage::Block, kind, vec![Some(boxes.elements())]);
    let name = free_name(&scop.arrays, &format!("{array}_box"));

    let mut cached = Cached { name, buffer, loads: Vec::new(), stores: Vec::new(), accesses: Vec::new() };
    let (location, anywhere) = (statements(run)[0].location, values(run, scope, &scop.assumed));
    for (each, parts) in uses.iter().zip(&places).filter(|(_, parts)| !parts.is_empty()) {
        let slots = parts.iter().map(|(window, instances)| match parts.len() {
            1 => boxes.slot(*window, &each.located),
            _ => boxes.slot(*window, &each.located.intersect_domain(instances)),
        });
        let slot = slots.reduce(|all, some| all.union(&some))?.gist_domain(&each.statement.domain);
        cached.accesses.push((each.number, each.position, slot.named(Dim::Out, &cached.name)));
    }
    for (window, loads) in (0..boxes.windows.len()).flat_map(|window| [(window, true), (window, false)]) {
        let moved = |narrow: &dyn Fn(&Use, Map) -> Map| {
            let users = uses.iter().zip(&places).filter(|(each, _)| each.writes != loads);
            let parts = users
                .flat_map(|(each, parts)| parts.iter().filter(|part| part.0 == window).map(move |part| (each, part)));
            let each =
                parts.map(|(each, part)| uses::footprint(&narrow(each, each.located.intersect_domain(&part.1)), scope));
            let name = format!("{}{window}_{}", if loads { "Load" } else { "Store" }, cached.name);
            let all = each.reduce(|all, some| all.union(&some)).filter(|all| !all.is_empty());
            all.map(|all| Places::of(&all, kind, &name))
        };
        let Some(all) = moved(&|_, located| located) else { continue };
        let mut places = all?;
        if loads && !places.is_ragged() {
            let Some(fewer) = moved(&|read, located| unwritten(read, &located, &uses)) else { continue };
            places = fewer.filter(|fewer| !fewer.is_ragged()).unwrap_or(places);
        }
        let global = places.located.project_out(Dim::Out, 0, scope).named(Dim::Out, array);
        let shared = boxes.slot(window, &places.located).named(Dim::Out, &cached.name);
        let body = if loads { copy(global, shared, kind) } else { copy(shared, global, kind) };
        let nests = places.nests(body, &anywhere, room.threads, location)?;
        if loads { &mut cached.loads } else { &mut cached.stores }.extend(nests);
    }
    Some(cached)
}

/// `located`, less the instances of `read` that see a store of the same iteration of the scope.
fn unwritten(read: &Use, located: &Map, all: &[Use]) -> Map {
    let preceded = all.iter().filter(|other| other.writes).filter_map(|store| {
        let earlier = store.statement.order.as_ref()?.lex_lt_map(read.statement.order.as_ref()?);
        (!store.commutes).then(|| store.located.meets(located).intersect(&earlier).range())
    });
    located.intersect_domain(&preceded.fold(located.domain(), |left, some| left.subtract(&some)).coalesce())
}
