//! Gives a block whose threads `combine` an atomic update its own copy of the cell, in shared memory.
//!
//!   before: thread t combines { for k { atomic h[x[k]] += 1 } }
//!   after:  thread t { for b { own[b] = 0 } } barrier  thread t { for k { atomic own[x[k]] += 1 } } barrier
//!           thread t { for b { if own[b] != 0: atomic h[b] += own[b] } }
//!
//! A bin that the original leaves alone is not touched, since it need not exist. A thread hands on the bins that it
//! cleared, so the next clearing needs no barrier before it.

use crate::layout::thread_extents;
use crate::region::{at_each, nest, with_box};
use hedra_bridge::Builder;
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::reduction::identity;
use hedra_poly::{
    Access, Array, Instruction, Loop, Node, Operation, Predicate, Role, Scalar, Scop, Storage, add_array,
    statements_mut,
};

/// The nests that run `threads`, a thread nest inside `depth` loops.
pub fn spell_out(scop: &mut Scop, mut threads: Node, depth: usize) -> Vec<Node> {
    let (update, count) = (threads.statements()[0].clone(), thread_extents(&threads).into_iter().product::<i64>());
    let (store, operation) = update.atomic_update().expect("the verifier has seen to that");
    let (kind, target) = (update.body[store].kind, update.body[store].access().expect("it is a store"));
    // { outer loops -> cell }
    let cell = update.schedule(depth).intersect_params(&scop.assumed).reverse().then(&target.element);
    let (cell, array) = (cell.detect_equalities().coalesce(), &scop.arrays[&target.array()]);
    if !cell.is_single_valued() || array.has_open_cells() {
        return vec![threads];
    }
    let (bins, stem) = (array.cell, format!("{}_own", target.array()));
    let name = add_array(&mut scop.arrays, &stem, Array::allocated(Storage::Block, kind, vec![Some(bins)]));
    let own = |subscript: PwAff| subscript.to_map().named(Dim::Out, &name);
    let neutral = Builder::before(scop.op).attr(format_args!("{} : {kind}", identity(operation, kind)));

    // Runs some code for each bin, after the neutral value.
    let each_bin = |verb: &str, barrier: bool, rest: &dyn Fn(&Set, PwAff) -> Vec<Instruction>| {
        let points = with_box(&cell.domain(), [count, (bins + count - 1) / count]).named(&format!("{verb}_{name}"));
        let bin = points.coordinate(depth + 1).scale(count).add(&points.coordinate(depth));
        let points = points.intersect(&bin.lt_set(&points.constant(bins)));
        let body = [vec![Instruction::new(Operation::Constant(neutral), &[], kind)], rest(&points, bin)].concat();
        let thread = Loop { role: Role::Thread, extent: Some(count), barrier, ..Loop::sequential(Vec::new()) };
        nest(&[&thread, &Loop::sequential(Vec::new())], at_each(points, body, update.location))
    };
    let clear =
        each_bin("Clear", true, &|_, bin| vec![Instruction::new(Operation::Store(Access::new(own(bin))), &[0], kind)]);
    let Node::Loop(first) = &mut threads else { unreachable!("a loop combines") };
    let hand_on = each_bin("Join", std::mem::replace(&mut first.barrier, true), &|points, bin| {
        let outer: Vec<_> = (0..depth).map(|level| points.coordinate(level)).collect();
        let total = Access { element: Map::from_outputs(points, &outer).then(&cell), ..target.clone() };
        let differs = Operation::compare(Predicate::Ne);
        vec![
            Instruction::new(Operation::Load(Access::new(own(bin.clone()))), &[], kind),
            Instruction::new(differs, &[1, 0], Scalar::BOOL),
            Instruction::new(Operation::Value(bin), &[], Scalar::I64),
            Instruction::new(Operation::Store(total), &[1, 2, 3], kind),
        ]
    });
    let redirected = statements_mut(&mut first.body).swap_remove(0);
    redirected.body[store].access_mut().expect("it is a store").element = own(update.domain.constant(0));
    vec![clear, threads, hand_on]
}
