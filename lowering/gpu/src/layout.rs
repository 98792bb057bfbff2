//! The shape of a kernel: its nests of block and thread loops, its block's size and its memory.

use crate::is_kernel;
use crate::region::values;
use crate::registers::Kernels;
use hedra_gpu_map::{AXES, MOST_THREADS, SHARED_BYTES, StaysOnCpu, VECTOR_BYTES};
use hedra_isl::Dim;
use hedra_poly::{Array, Loop, Node, Role, Scop, Statement, Storage};
use indexmap::IndexMap;

/// The most bytes of its arrays that a thread keeps to itself.
const PRIVATE_BYTES: i64 = 16 << 10;
/// Of each array in shared memory.
pub const ALIGNMENT: i64 = VECTOR_BYTES;

/// The loops of this role that `node` starts with, outermost first.
pub fn band(node: &Node, role: Role) -> Vec<&Loop> {
    let Node::Loop(outer) = node else { return Vec::new() };
    let most = if role == Role::Thread { AXES } else { usize::MAX };
    outer.chain().into_iter().take_while(|inner| inner.role == role).take(most).collect()
}

pub fn is_block_nest(node: &Node) -> bool {
    !band(node, Role::Block).is_empty()
}

/// Whether each thread runs its share of `node` with no need of the others.
pub fn is_thread_nest(node: &Node) -> bool {
    !band(node, Role::Thread).is_empty() || node.loops().iter().all(|inner| inner.role != Role::Thread)
}

/// The outermost nodes that `wanted` picks, or else statements, each with the number of loops around it.
pub fn outermost<'a>(nodes: &'a [Node], depth: usize, wanted: fn(&Node) -> bool) -> Vec<(&'a Node, usize)> {
    let below = |node: &'a Node| match node {
        Node::Loop(outer) if !wanted(node) => outermost(&outer.body, depth + 1, wanted),
        _ => vec![(node, depth)],
    };
    nodes.iter().flat_map(below).collect()
}

/// The threads along each of the loops that a thread nest starts with.
pub fn thread_extents(nest: &Node) -> Vec<i64> {
    band(nest, Role::Thread).iter().map(|inner| inner.extent.unwrap_or(1)).collect()
}

pub fn block_size(kernel: &Node) -> i64 {
    let nests = outermost(std::slice::from_ref(kernel), 0, is_thread_nest).into_iter();
    nests.map(|(nest, _)| thread_extents(nest).into_iter().fold(1, i64::saturating_mul)).max().unwrap_or(1)
}

/// The arrays of this storage that `kernel` accesses.
pub fn own_arrays<'a>(scop: &'a Scop, kernel: &Node, storage: Storage) -> Vec<(&'a String, &'a Array)> {
    let statements = kernel.statements();
    let is_used = |name| statements.iter().any(|statement| statement.uses(name));
    scop.arrays.iter().filter(|(name, array)| array.storage == storage && is_used(name)).collect()
}

/// The bytes of an array with declared sizes, up to a multiple of [`ALIGNMENT`]. With none, more than any limit.
pub fn bytes_of(array: &Array) -> i64 {
    const TOO_MANY: i64 = 1 << 32;
    let times = |bytes: i64, size: &Option<i64>| bytes.saturating_mul(size.unwrap_or(TOO_MANY)).min(TOO_MANY);
    (array.sizes.iter().fold(array.element.bytes(), times) + ALIGNMENT - 1) & -ALIGNMENT
}

/// The offset of each of a kernel's arrays in shared memory, and the size of that.
pub fn shared_memory(kernels: &Kernels, kernel: &Node) -> (IndexMap<String, i64>, i64) {
    let mut arrays = own_arrays(&kernels.scop, kernel, Storage::Block);
    arrays.sort_by_key(|(name, _)| !kernels.overlay.contains_key(*name));
    let mut end = 0;
    let place = |(name, array): (&String, &Array)| {
        let offset = kernels.overlay.get(name).copied().unwrap_or(end);
        end = end.max(offset + bytes_of(array));
        (name.clone(), offset)
    };
    (arrays.into_iter().map(place).collect(), end)
}

/// Whether every statement is in a block loop, and every kernel within a GPU's limits.
pub fn check(kernels: &Kernels) -> Result<(), StaysOnCpu> {
    let scop = &kernels.scop;
    for (kernel, depth) in outermost(&scop.body, 0, is_kernel) {
        let parts = |wanted| outermost(std::slice::from_ref(kernel), depth, wanted).into_iter();
        let fits = |(nest, depth): (&Node, usize)| {
            let extents = thread_extents(nest);
            let taken = values(std::slice::from_ref(nest), depth + extents.len(), &scop.assumed);
            extents.into_iter().zip(depth..).all(|(extent, depth)| {
                taken.is_subset(&taken.lower_bound(Dim::Out, depth, 0).upper_bound(Dim::Out, depth, extent - 1))
            })
        };
        let runs_once = band(kernel, Role::Resident).is_empty() || {
            let taken = values(std::slice::from_ref(kernel), depth + 1, &scop.assumed);
            taken.is_subset(&taken.fix(Dim::Out, depth, 0))
        };
        let private: i64 = own_arrays(scop, kernel, Storage::Thread).iter().map(|(_, array)| bytes_of(array)).sum();
        if !runs_once || !parts(is_block_nest).all(|(nest, _)| is_block_nest(nest)) || !parts(is_thread_nest).all(fits)
        {
            return Err(StaysOnCpu::Unmapped);
        } else if block_size(kernel) > MOST_THREADS {
            return Err(StaysOnCpu::BeyondLimit("threads in a block"));
        } else if shared_memory(kernels, kernel).1 > SHARED_BYTES {
            return Err(StaysOnCpu::BeyondLimit("shared memory"));
        } else if private > PRIVATE_BYTES {
            return Err(StaysOnCpu::BeyondLimit("memory for each thread"));
        }
    }
    Ok(())
}

/// The remark for a nest that was lowered.
pub fn describe(scop: &Scop) -> String {
    let one = |(kernel, depth): (&Node, usize)| {
        let resident = if is_block_nest(kernel) { "" } else { "resident " };
        let threads = match block_size(kernel) {
            1 => "one thread".into(),
            size => format!("{resident}blocks of {size} threads"),
        };
        let shared = if own_arrays(scop, kernel, Storage::Block).is_empty() { "" } else { " with shared tiles" };
        format!("{threads}{shared}{}", if depth > 0 { " in a host loop" } else { "" })
    };
    format!(
        "nest mapped to GPU kernels: {}",
        outermost(&scop.body, 0, is_kernel).into_iter().map(one).collect::<Vec<_>>().join("; ")
    )
}

/// The loops of `nest` around one of its statements.
pub fn loops_around<'a>(nest: &'a Node, statement: &Statement) -> Vec<&'a Loop> {
    let holds_it = |inner: &&Loop| inner.statements().iter().any(|&other| std::ptr::eq(other, statement));
    nest.loops().into_iter().filter(holds_it).collect()
}
