//! Gives the iterations of a product's tile loop in which no tile meets an edge a loop of their own, with no tests and
//! with the steps of the sum unrolled.
//!
//!   before: for K in 0..n { edge(K) }
//!   after:  for K in 0..n { if K == first { while K < stop { whole(K); K += 1 } }  edge(K) }
//!
//! Those iterations depend on the block alone, so all its threads reach the same barriers.

use crate::copies::edges;
use crate::grid::Grid;
use crate::kernel::Thread;
use crate::layout::is_thread_nest;
use crate::nest::Nest;
use crate::region::{Region, Scope, values};
use hedra_bridge::Builder;
use hedra_isl::Set;
use hedra_poly::{Arith, Node, Predicate, Role, Round, Scop, Storage, do_while};

/// Whether `nest` updates a tile of registers from shared memory.
fn is_product(scop: &Scop, nest: &Nest) -> bool {
    let uses = |storage| nest.statement.touches().iter().any(|touch| scop.arrays[&touch.array].storage == storage);
    nest.loops.iter().any(|inner| inner.role == Role::Unrolled)
        && nest.statement.update().is_some()
        && [Storage::Thread, Storage::Block].into_iter().all(uses)
}

/// Whether `node` is a loop of perfect thread nests, one of which is a product.
pub fn suits(scop: &Scop, node: &Node) -> bool {
    let Node::Loop(outer) = node else { return false };
    let nests: Option<Vec<_>> = outer.body.iter().map(|node| Nest::of(node).filter(|_| is_thread_nest(node))).collect();
    !is_thread_nest(node) && nests.is_some_and(|nests| nests.iter().any(|nest| is_product(scop, nest)))
}

fn unrolled(scop: &Scop, node: &Node) -> Node {
    let Some(mut nest) = Nest::of(node).filter(|nest| is_product(scop, nest)) else { return node.clone() };
    nest.loops.iter_mut().filter(|inner| inner.role == Role::Sequential).for_each(|steps| steps.role = Role::Unrolled);
    nest.node(node.loops()[0].barrier)
}

/// A convex set of iterations in which the nests are whole, but for those that never are where the earlier ones are.
fn whole(nests: &[Node], all: &Set, context: &Set) -> Option<Set> {
    let whole = nests.iter().filter_map(Nest::of).fold(all.clone(), |whole, nest| {
        let extents: Vec<_> = nest.loops.iter().flat_map(|inner| inner.extent).collect();
        let fewer = whole.subtract(&edges(&nest.statement, &whole, &extents)).coalesce();
        if fewer.is_empty() { whole } else { fewer }
    });
    let pieces = whole.pieces().into_iter().map(|piece| piece.remove_divs());
    let exact = pieces.filter(|piece| piece.intersect_params(context).is_subset(&whole) && piece.is_bounded());
    // Any other piece is a special case of the sizes.
    exact.min_by_key(|piece| piece.sides().len())
}

/// Emits the loop that `region` holds.
pub fn emit(b: Builder, thread: &Thread, scope: &Scope, region: &Region) {
    let Node::Loop(outer) = &region.nodes[0] else { unreachable!("only a loop suits") };
    let (all, one) = (values(&region.nodes, 1, &region.context), b.int(1));
    let range = |b: Builder, scope: &Scope, points: &Set| {
        let Grid { axes, known } = Grid::around(b, &scope.bindings, points, &region.context);
        ([axes[0][0], b.add(axes[0][0], axes[0][1])], known)
    };
    let ([start, end], known) = range(b, scope, &all);
    let last = b.sub(end, one);
    do_while(b, b.compare(Predicate::Le, start, last), &[start], &[], &mut |b, _, carried| {
        let mut counter = carried[0];
        if let Some(whole) = whole(&outer.body, &all, &region.context) {
            let body: Vec<_> = outer.body.iter().map(|node| unrolled(&thread.kernels.scop, node)).collect();
            let (inner, (thread, scope)) = (region.inner(&body, &whole), thread.afresh(b, scope));
            let ([first, stop], _) = range(b, &scope, &whole);
            // The last iteration is left to the edge's code, which follows in any case.
            let stop = b.max(b.min(stop, last), first);
            counter = b.select(b.compare(Predicate::Eq, carried[0], first), stop, carried[0]);
            b.repeat([carried[0], counter, one], &[], |b, counter, _| {
                thread.together(b, &inner.scope(&scope, &[counter]), &inner);
                Vec::new()
            });
        }
        let (inner, (thread, scope)) = (region.inner(&outer.body, &known), thread.afresh(b, scope));
        thread.together(b, &inner.scope(&scope, &[counter]), &inner);
        Round { again: b.compare(Predicate::Lt, counter, last), next: vec![b.add(counter, one)], last: Vec::new() }
    });
}
