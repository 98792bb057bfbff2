//! Lowers CPU nests to `scf`, `vector` and `omp` ops, behind their guard.
//!
//! Adds only what is the CPU's own: threads, scratch memory and the report of what was done.

mod fold;
mod outline;
mod report;
mod scratch;
mod screen;
mod selection;
mod team;
mod threads;

use anyhow::{Result, ensure};
use hedra_bridge::{Builder, Op, Options, Pass, Value};
use hedra_loops::{
    Code, Emitter, Guarded, Sequential, call, if_separate, keeping_errno, lower_without_overlap_test, trace,
};
use hedra_poly::{Arith, Declined, Node, Predicate, Role, Scop, Target, abandon, within_budget};
use scratch::Scratch;
pub use screen::SCREEN;
use screen::least_work;
use threads::Threads;

pub static LOWER_CPU: Pass = Pass {
    name: "poly-lower-cpu",
    summary: "Lower CPU nests to guarded scf, vector and omp code; with `always`, whether or not that pays",
    options: &["always", "trace"],
    run,
};

fn run(root: Op, options: &Options) -> Result<()> {
    ensure!(root.is("builtin.module"), "poly-lower-cpu must run on a whole module");
    let (always, traced) = (options.flag("always")?, options.flag("trace")?);
    for op in root.find("poly.scop") {
        let mut scop = Scop::read(op)?;
        if scop.target != Target::Cpu {
            continue;
        } else if !always
            && scop
                .body
                .iter()
                .flat_map(Node::loops)
                .all(|inner| inner.role == Role::Sequential && inner.tile.is_none())
        {
            abandon(op, Declined::NothingToGain);
        } else {
            let mut folded = scop.clone();
            if within_budget(|| fold::fold(&mut folded)).is_ok() {
                scop = folded;
            }
            lower(&scop, always, traced)?;
        }
    }
    Ok(())
}

fn has_parallel_loop(scop: &Scop) -> bool {
    scop.body.iter().flat_map(Node::loops).any(|inner| inner.role == Role::Parallel)
}

/// What LLVM may do to a nest's loops that have no fixed length.
#[derive(Clone, Copy)]
struct Hints {
    /// Unrolling takes a third of LLVM's time, so it is left on only where stores are indirect, as in a histogram.
    unroll: bool,
}

impl Hints {
    fn of(scop: &Scop) -> Self {
        let mut steps = scop.statements().into_iter().flat_map(|statement| &statement.body);
        Self { unroll: steps.any(|step| step.is_store() && step.index().is_some()) }
    }

    /// With `scalar`, LLVM does not vectorise the loops in `op`, though it may split a sum that is in registers.
    fn annotate(self, op: Op, scalar: bool) {
        for inner in op.find("scf.for").into_iter().filter(|inner| !inner.has("loop_annotation")) {
            // LLVM obeys `runtimeDisable` whatever its value.
            let hints = [
                (scalar && inner.results().is_empty()).then_some("vectorize = <disable = true>"),
                (!self.unroll).then_some("unroll = <runtimeDisable = true>"),
            ];
            let text = format!("#llvm.loop_annotation<{}>", hints.into_iter().flatten().collect::<Vec<_>>().join(", "));
            inner.set_attr("loop_annotation", Builder::before(inner).attr(text));
        }
    }
}

fn lower(scop: &Scop, always: bool, traced: bool) -> Result<()> {
    let (location, after) = (scop.op.location(), Builder::after(scop.op));
    let record = (!always).then(|| selection::declare_record(scop)).flatten();
    let run_new_code = |b: Builder, guarded: Guarded, code: &Code, version: Value, work: Value| {
        let plain = Emitter::new(code, &Sequential, guarded.bindings, guarded.arrays);
        let run = |team_size, errno| {
            Scratch::provide(b, scop, &guarded.footprints, team_size, |b, scratch| {
                if traced {
                    trace(b, "cpu", location);
                }
                let threads = Threads { scratch, team_size, always, hints: Hints::of(scop) };
                let mut emitter = plain.clone();
                emitter.backend = &threads;
                emitter.arrays.extend(scratch.placements(b, b.int(0)));
                emitter.errno = Some(errno);
                emitter.emit(b, &code.ast);
                threads.hints.annotate(b.parent(), false);
            })
        };
        // malloc and the creation of threads may change errno.
        keeping_errno(b, |errno| {
            if !has_parallel_loop(scop) {
                return run(b.int(1), errno);
            }
            let is_requested = b.compare(Predicate::Eq, version, b.int(selection::THREADED));
            let work = match team::is_work_unknown(scop) {
                true => b.int(team::UNKNOWN_WORK),
                false => b.add(work, threads::estimate_memory_work(b, scop, &guarded.footprints)),
            };
            team::with_team(b, is_requested, work, always, |team_size| run(team_size, errno))
        })
    };
    let ran = lower_without_overlap_test(scop, (!always).then(|| least_work(scop)), |b, guarded| {
        let is_masked = call(b, "hedra_are_exceptions_masked", &[], Some(b.kind("i32"))).result();
        b.and_then(b.compare(Predicate::Ne, is_masked, b.zero(is_masked.kind())), |b| {
            let code = Code::of(scop);
            let emitter = Emitter::new(&code, &Sequential, guarded.bindings.clone(), guarded.arrays.clone());
            let work = if always { b.int(0) } else { emitter.work(b, &code.ast) };
            let version = match always {
                true => b.int(selection::THREADED),
                false => selection::select_version(b, scop, &guarded, work, record.as_deref()),
            };
            b.and_then(b.compare(Predicate::Ne, version, b.int(selection::ORIGINAL)), |b| {
                if_separate(b, scop, guarded, |b, guarded| run_new_code(b, guarded, &code, version, work))
            })
        })
    })?;
    if let Some(ran) = ran {
        record.iter().for_each(|record| selection::finish_after_original(ran, after, record));
        location.remark(report::describe(scop));
        if traced {
            after.when(after.not(ran), |b| trace(b, "original", location));
        }
    }
    Ok(())
}
