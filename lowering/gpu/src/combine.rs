//! Gives each thread of a loop that `combines` its own accumulator, and joins those in a fixed order.
//!
//!   before: thread i, l combines { for k { y[i] += .. } }
//!   after:  thread i, l { r = 0 }  thread i, l { for k { r += .. } }  thread i, l { r = the warp's sum of r }
//!           thread i, l = 0 { y[i] += r }
//!
//! Several warps pass their sums through shared memory to one, which sums again. Each step is a nest of its own, and
//! every thread takes part in a warp's sum, so no test on the thread's number comes around that.

use crate::layout::band;
use crate::region::{at_each, nest, values, with_box};
use hedra_bridge::Builder;
use hedra_isl::{Dim, Map, Set};
use hedra_poly::reduction::{WARP, across_warp, identity};
use hedra_poly::{Access, Array, Instruction, Loop, Node, Operation, Role, Scop, Storage, add_array, statements_mut};
use hedra_stage::copy;

/// The nests that run `threads`, a thread nest inside `depth` loops.
pub fn spell_out(scop: &mut Scop, mut threads: Node, depth: usize) -> Vec<Node> {
    let loops = band(&threads, Role::Thread);
    if !loops.last().is_some_and(|lanes| lanes.combines) {
        return vec![threads];
    } else if threads.statements()[0].atomic_update().is_some() {
        return crate::bins::spell_out(scop, threads, depth);
    }
    let (barrier, mut rows) = (loops[0].barrier, crate::layout::thread_extents(&threads));
    let (lanes, lane) = (rows.pop().expect("a loop combines"), depth + rows.len());
    let update = threads.statements()[0].clone();
    let (load, store, operation) = update.commuting_update().expect("the verifier has seen to that");
    let (kind, target) = (update.body[store].kind, update.body[store].access().expect("it is a store"));
    let name = add_array(
        &mut scop.arrays,
        &format!("{}_own", target.array()),
        Array::allocated(Storage::Thread, kind, Vec::new()),
    );

    let outer = values(std::slice::from_ref(&threads), depth, &scop.assumed);
    let all = |lanes: i64| with_box(&outer, rows.iter().copied().chain([lanes]));
    let own = |points: &Set| Map::from_outputs(points, []).named(Dim::Out, &name);
    let read = |element: Map| Instruction::new(Operation::Load(Access::new(element)), &[], kind);
    let write = |element: Map, value: usize| Instruction::new(Operation::Store(Access::new(element)), &[value], kind);
    // Runs some code in the threads at `points`, with `lanes` for each sum.
    let each = |points: Set, lanes: i64, barrier: bool, body: &dyn Fn(&Set) -> Vec<Instruction>| {
        let thread = |extent| Loop { role: Role::Thread, extent: Some(extent), ..Loop::sequential(Vec::new()) };
        let mut loops: Vec<_> = rows.iter().copied().chain([lanes]).map(thread).collect();
        loops[0].barrier = barrier;
        let points = points.named(&format!("Join_{name}"));
        nest(&loops.iter().collect::<Vec<_>>(), at_each(points.clone(), body(&points), update.location))
    };
    let neutral = Builder::before(scop.op).attr(format_args!("{} : {kind}", identity(operation, kind)));
    let start = |lanes| {
        each(all(lanes), lanes, false, &|at| {
            vec![Instruction::new(Operation::Constant(neutral), &[], kind), write(own(at), 0)]
        })
    };
    let join = |lanes| {
        each(all(lanes), lanes, false, &|at| {
            vec![read(own(at)), Instruction::new(across_warp(operation), &[0], kind), write(own(at), 1)]
        })
    };

    let redirected = statements_mut(std::slice::from_mut(&mut threads)).swap_remove(0);
    for position in [load, store] {
        *redirected.body[position].access_mut().expect("it is an access") = Access::new(own(&update.domain));
    }
    if let Node::Loop(first) = &mut threads {
        first.barrier = false;
    }
    let mut nests = vec![start(lanes), threads, join(lanes)];
    if lanes > WARP {
        let sizes = rows.iter().copied().chain([lanes / WARP]).map(Some).collect();
        let sums = add_array(&mut scop.arrays, "S_warps", Array::allocated(Storage::Block, kind, sizes));
        let slot = |at: &Set, apart: i64| {
            let row = (depth..lane).map(|level| at.coordinate(level));
            let subscripts: Vec<_> = row.chain([at.coordinate(lane).floor_div(apart)]).collect();
            Map::from_outputs(at, &subscripts).named(Dim::Out, &sums)
        };
        let everyone = all(lanes);
        let leaders = everyone.intersect(&everyone.coordinate(lane).modulo(WARP).eq_set(&everyone.constant(0)));
        nests.extend([
            each(leaders, lanes, true, &|at| copy(own(at), slot(at, WARP), kind)),
            start(WARP),
            each(all(lanes / WARP), WARP, true, &|at| copy(slot(at, 1), own(at), kind)),
            join(WARP),
        ]);
    }
    // Only an element that has a term is touched.
    let element = update.schedule(lane).intersect_params(&scop.assumed).reverse().then(&target.element);
    let element = element.detect_equalities().coalesce();
    nests.push(each(with_box(&element.domain(), [1]), WARP, barrier, &|at| {
        let row: Vec<_> = (0..lane).map(|level| at.coordinate(level)).collect();
        let total = Map::from_outputs(at, &row).then(&element);
        vec![
            read(total.clone()),
            read(own(at)),
            Instruction::new(Operation::pure(operation), &[0, 1], kind),
            write(total, 2),
        ]
    }));
    nests
}
