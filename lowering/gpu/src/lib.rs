//! Lowers a model that is mapped to a GPU to `gpu.alloc`, `gpu.memcpy`, `gpu.launch` and `gpu.dealloc`.
//!
//!   if (guard && hedra_gpu_open(estimates)) {
//!     allocate; upload; host loops around launches; ask for downloads;
//!     if (hedra_gpu_healthy()) scatter;    // the only stores to the program's memory
//!     free; hedra_gpu_end();
//!   }
//!
//! So after a failure the nest yields false with its inputs intact, and the CPU version runs.
//! With the option `managed`, kernels work on the program's own memory instead: see [`managed`].
//! Makes no mapping decisions, and knows no GPU vendor: loops and statements come from `hedra-loops`.

mod bins;
mod buffer;
mod cache;
mod combine;
mod copies;
mod cost;
mod grid;
mod kernel;
mod layout;
mod managed;
mod nest;
mod pipeline;
mod region;
mod registers;
mod steady;
mod traffic;
mod transfer;

pub use buffer::{CHANGES_ONLY, Side, buffer, start};
pub use kernel::is_grid_barrier;

use anyhow::{Result, ensure};
use cost::Estimator;
use hedra_bridge::{Builder, Op, Options, Pass, Value};
use hedra_gpu_map::{StaysOnCpu, planned};
use hedra_loops::{
    Guarded, LeastWork, call, if_separate, keeping_errno, lower_without_overlap_test, scans_arrays, trace,
};
use hedra_poly::{Arith, Bindings, Node, Predicate, Role, Scop, Target};
use indexmap::IndexMap;
use region::{Region, Scope};
use registers::Kernels;
use traffic::Traffic;
use transfer::Transfers;

pub static LOWER_GPU: Pass = Pass {
    name: "poly-lower-gpu",
    summary: "Lower GPU nests to guarded copies and launches; with `always`, whether or not that pays",
    options: &["always", "trace", "max-grid", "managed"],
    run,
};

/// With fewer instances than this, not even the cost of a GPU run is worth estimating.
const LEAST_WORK: LeastWork = LeastWork { instances: 4096, per_step: 0 };

/// What `hedra_gpu_open` returns for each device, and the device's name in the trace.
const DEVICES: [(i32, &str); 2] = [(1, "cuda"), (2, "sim")];

struct Settings {
    always: bool,
    traced: bool,
    /// The most blocks on one axis of a grid. What lies beyond takes more launches.
    max_grid: i64,
}

fn run(root: Op, options: &Options) -> Result<()> {
    ensure!(root.is("builtin.module"), "poly-lower-gpu must run on a whole module");
    let max_grid = options.get("max-grid")?.unwrap_or(i64::MAX);
    ensure!(max_grid > 0, "option 'max-grid' must be positive");
    let settings = Settings { always: options.flag("always")?, traced: options.flag("trace")?, max_grid };
    let managed = options.flag("managed")?;
    for op in root.find("poly.scop") {
        let mut scop = Scop::read(op)?;
        if scop.target == Target::Gpu
            && let Some(plan) = planned(op, || plan(&mut scop, managed))?
        {
            lower(&scop, &plan, &settings)?;
        }
    }
    Ok(())
}

struct Plan {
    traffic: IndexMap<String, Traffic>,
    /// The nest with its registers spelled out. The guard measures the one that still names the program's arrays.
    kernels: Kernels,
}

/// Adds masks to `scop`, which is not written back.
fn plan(scop: &mut Scop, managed: bool) -> Result<Plan, StaysOnCpu> {
    hedra_gpu_map::check_operations(scop)?;
    let traffic = traffic::plan(scop, managed)?;
    let plan = Plan { traffic, kernels: registers::spell_out(&traffic::without_dead_parts(scop)) };
    layout::check(&plan.kernels).map(|()| plan)
}

fn is_kernel(node: &Node) -> bool {
    matches!(node, Node::Loop(outer) if matches!(outer.role, Role::Block | Role::Resident))
}

fn lower(scop: &Scop, plan: &Plan, settings: &Settings) -> Result<()> {
    let location = scop.op.location();
    // The version that runs if this one does not.
    let twin = scop.op.result().users().into_iter().flat_map(|user| user.find("poly.scop")).next();
    let twin = twin.filter(|_| !settings.always).map(Scop::read).transpose()?;
    let on_cpu = (!settings.always).then(|| twin.as_ref().unwrap_or(scop));
    // A slow test of overlap waits until the GPU is chosen, or a nest that runs on the CPU would take it twice.
    let tested = |b: Builder, guarded: Guarded, is_open: bool, run: &dyn Fn(Builder, Guarded) -> Value| {
        if scans_arrays(scop) == is_open { if_separate(b, scop, guarded, run) } else { run(b, guarded) }
    };
    let attempt = |b: Builder, guarded: Guarded| {
        let (int, estimates) = (b.kind("i32"), estimates(b, scop, plan, &guarded, on_cpu));
        keeping_errno(b, |errno| {
            let device = call(b, "hedra_gpu_open", &estimates, Some(int)).result();
            b.and_then(b.compare(Predicate::Ne, device, b.zero(int)), |b| {
                let ran = tested(b, guarded, true, &|b, guarded| {
                    let transfers = Transfers::lay_out(b, scop, &plan.traffic, &guarded);
                    on_device(b, &plan.kernels, &guarded.bindings, &transfers, errno, settings.max_grid)
                });
                call(b, "hedra_gpu_end", &[], None);
                for (code, version) in DEVICES.into_iter().filter(|_| settings.traced) {
                    let ran_there = b.and(ran, b.compare(Predicate::Eq, device, b.literal(code, int)));
                    b.when(ran_there, |b| trace(b, version, location));
                }
                ran
            })
        })
    };
    let least_work = (!settings.always).then_some(LEAST_WORK);
    let ran = lower_without_overlap_test(scop, least_work, |b, guarded| tested(b, guarded, false, &attempt))?;
    if ran.is_some() {
        location.remark(layout::describe(&plan.kernels.scop));
    }
    Ok(())
}

/// The arguments of `hedra_gpu_open`. With no version `on_cpu` to compare, the GPU always pays.
fn estimates(b: Builder, scop: &Scop, plan: &Plan, guarded: &Guarded, on_cpu: Option<&Scop>) -> [Value; 3] {
    let transfers = Transfers::lay_out(b, scop, &plan.traffic, guarded);
    let estimator = Estimator { b, bindings: &guarded.bindings, assumed: &scop.assumed, kernels: &plan.kernels.scop };
    let [on_one_core, on_gpu, bytes] = match on_cpu {
        Some(twin) => estimator.compare(twin, scop, transfers.bytes(b)),
        None => [i64::MAX, 0, 0].map(|value| b.int(value)),
    };
    [b.select(b.all(transfers.in_place.alignments(b)), on_one_core, b.int(0)), on_gpu, bytes]
}

/// Everything between a run's beginning and its end. Yields whether the results reached the program.
fn on_device(
    b: Builder,
    kernels: &Kernels,
    bindings: &Bindings,
    transfers: &Transfers,
    errno: Value,
    max_grid: i64,
) -> Value {
    let healthy = |b: Builder| {
        let answer = call(b, "hedra_gpu_healthy", &[], Some(b.kind("i32"))).result();
        b.compare(Predicate::Ne, answer, b.zero(answer.kind()))
    };
    let buffers = transfers.allocate(b);
    let ran = b.and_then(healthy(b), |b| {
        buffers.copy_in(b);
        let scope = Scope { bindings: bindings.clone(), arrays: buffers.on_device(b), errno: buffers.errno(b) };
        let launch = |b, scope, region: &Region| kernel::launch(b, kernels, scope, region, max_grid);
        Region::of(&kernels.scop).emit_around(b, &scope, &is_kernel, &launch, None);
        buffers.download(b);
        let succeeded = healthy(b);
        b.when(succeeded, |b| buffers.commit(b, errno));
        succeeded
    });
    buffers.free(b);
    ran
}
