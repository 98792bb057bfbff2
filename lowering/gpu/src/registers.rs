//! Keeps `held` accumulators in registers across a loop that all of a block's threads run together.
//!
//!   before: for k { barriers and copies; thread t { unrolled u { c[t, u] += .. } } }
//!   after:  thread t { unrolled u { r[u] = c[t, u] } }
//!           for k { ..; thread t { unrolled u { r[u] += .. } } }
//!           thread t { unrolled u { c[t, u] = r[u] } }
//!
//! `r` is private to the thread and has only constant subscripts once unrolled, so LLVM keeps it in registers.
//! Only elements that the loop updates are read and written. Loops inside a thread are left to `hedra-loops`.

use crate::layout::band;
use crate::pipeline::pipeline;
use crate::region::{at_each, nest};
use crate::{cache, combine};
use hedra_gpu_map::below;
use hedra_isl::{Dim, Map};
use hedra_poly::{Array, Loop, Node, Role, Scop, Storage, add_array, statements_mut};
use hedra_stage::copy;
use indexmap::IndexMap;
use std::ops::Range;

/// A nest as its kernels run it.
pub struct Kernels {
    pub scop: Scop,
    /// The places in shared memory of the tiles that are dead outside their own loop, and so may overlap others.
    pub overlay: IndexMap<String, i64>,
}

pub fn spell_out(scop: &Scop) -> Kernels {
    let mut kernels = Kernels { scop: scop.clone(), overlay: IndexMap::new() };
    let mut body = visit(&mut kernels, scop.body.clone(), &[]);
    cache::in_kernels(&mut kernels, &mut body, 0);
    kernels.scop.body = body;
    kernels
}

fn visit(kernels: &mut Kernels, nodes: Vec<Node>, around: &[Role]) -> Vec<Node> {
    let mut result = Vec::new();
    for node in nodes {
        let mut outer = match node {
            Node::Loop(mut outer) if outer.role == Role::Thread => {
                outer.barrier = outer.loops().iter().any(|inner| inner.barrier);
                result.extend(combine::spell_out(&mut kernels.scop, Node::Loop(outer), around.len()));
                continue;
            }
            Node::Loop(outer) => outer,
            statement => {
                result.push(statement);
                continue;
            }
        };
        let (mut stores, depth) = (Vec::new(), around.len());
        let count = outer.chain().iter().take_while(|inner| inner.role == Role::Sequential).count();
        if outer.holds && count > 0 && around.contains(&Role::Block) {
            let nests = below(&mut outer, count - 1).body.iter_mut();
            let held = nests.filter_map(|threads| hold(&mut kernels.scop, threads, depth..depth + count));
            for [load, store] in held {
                result.push(load);
                stores.push(store);
            }
        }
        outer.body = visit(kernels, std::mem::take(&mut outer.body), &[around, &[outer.role]].concat());
        if let Some(Node::Loop(last)) = stores.last_mut() {
            last.barrier = true;
            let tile_loop = below(&mut outer, count - 1);
            // Its first tile may go where its last one was.
            tile_loop.barrier |= count > 1;
            pipeline(kernels, tile_loop, depth..depth + count);
        }
        result.push(Node::Loop(outer));
        result.extend(stores);
    }
    result
}

/// Redirects the accumulator of a perfect thread nest in the loops at `across`. Returns the nests that fill and drain it.
fn hold(scop: &mut Scop, threads: &mut Node, across: Range<usize>) -> Option<[Node; 2]> {
    let depth = across.start;
    let (count, original) = (band(threads, Role::Thread).len(), threads.clone());
    let (Node::Loop(outer), [statement]) = (&original, &original.statements()[..]) else { return None };
    let (load, store) = statement.update()?;
    let plain = |position: usize| {
        statement.body[position].access().filter(|access| access.held && statement.body[position].condition().is_none())
    };
    let accumulator = plain(load).and(plain(store)).filter(|_| count > 0)?;

    // The loops that pick a thread and then one of its registers, each with its value.
    let loops = outer.chain().into_iter().zip(&statement.time[across.end..]).enumerate();
    let (loops, values): (Vec<&Loop>, Vec<_>) =
        loops.filter(|(at, (inner, _))| *at < count || inner.role == Role::Unrolled).map(|(_, pair)| pair).unzip();
    let slot = Map::from_outputs(&statement.domain, statement.time[..depth].iter().chain(values.iter().copied()));
    let element =
        slot.intersect_domain(&statement.domain).intersect_params(&scop.assumed).reverse().then(&accumulator.element);
    if !element.is_single_valued() {
        return None;
    }
    let kind = statement.body[load].kind;
    let sizes = loops[count..].iter().map(|inner| inner.extent).collect();
    let name = add_array(
        &mut scop.arrays,
        &format!("{}_held", accumulator.array()),
        Array::allocated(Storage::Thread, kind, sizes),
    );

    let register = Map::from_outputs(&statement.domain, values[count..].iter().copied()).named(Dim::Out, &name);
    let updated = statements_mut(std::slice::from_mut(threads)).pop()?;
    for position in [load, store] {
        *updated.body[position].access_mut()? = hedra_poly::Access::new(register.clone());
    }
    let transfer = |verb: &str| {
        let element = element.named(Dim::In, &format!("{verb}_{name}")).detect_equalities().coalesce();
        let slots = element.domain();
        let register = slots.universe().identity().project_out(Dim::Out, 0, depth + count).named(Dim::Out, &name);
        let (from, to) = if verb == "fill" { (element, register) } else { (register, element) };
        let loops: Vec<_> =
            loops.iter().map(|inner| Loop { barrier: false, holds: false, ..inner.around(vec![]) }).collect();
        nest(&loops.iter().collect::<Vec<_>>(), at_each(slots, copy(from, to, kind), statement.location))
    };
    Some(["fill", "drain"].map(transfer))
}
