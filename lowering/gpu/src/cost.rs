//! Estimates, at run time, how long a nest takes on one core and on a GPU. The runtime adds the transfers, and chooses.
//!
//! The core's time is that of the nest's CPU version, with its vectors and register tiles. The rates are estimates for
//! an H100 and a server core, in the CPU's favour. The GPU's are unmeasured.

use crate::is_kernel;
use crate::layout::{is_block_nest, loops_around, outermost};
use crate::region::values;
use hedra_bridge::{Builder, Value};
use hedra_isl::{Dim, PwAff, Set};
use hedra_loops::Footprint;
use hedra_poly::{
    Arith, Bindings, Instruction, Loop, Node, Operation, PARAMETER_LIMIT, Role, Scop, Statement, Storage,
};
use indexmap::IndexSet;

/// In nanoseconds: allocating and synchronising; a launch or a barrier for the whole grid; one step of a thread's own
/// loops, with its operands in shared memory and not; and each unit of that step's work.
const RUN: i64 = 100_000;
const LAUNCH: i64 = 4000;
const SHARED_STEP: i64 = 8;
const STEP: i64 = 100;
const STEP_WORK: i64 = 2;
/// For each nanosecond on a GPU: the updates of a product, the work of any other statement and its bytes of global
/// memory, and atomic updates there, which may all be of one element.
const PRODUCT_UPDATES: i64 = 5000;
const WORK: i64 = 3000;
const BYTES: i64 = 1000;
const ATOMIC_UPDATES: i64 = 1;
/// For each nanosecond on a core, the [`Statement::work`] in scalars, in vectors, and in a tile of vector registers.
const SCALAR_WORK: i64 = 40;
const VECTOR_WORK: i64 = 12;
const TILE_WORK: i64 = 32;
/// The bytes that a core streams in a nanosecond, and how many times longer a copy takes through a host buffer.
const CORE_BYTES: i64 = 60;
const STAGING: i64 = 5;

pub struct Estimator<'a> {
    pub b: Builder,
    pub bindings: &'a Bindings,
    pub assumed: &'a Set,
    /// The GPU's nest with the boxes that its blocks cache.
    pub kernels: &'a Scop,
}

impl Estimator<'_> {
    /// The times of the two versions, and the bytes to charge for the copies.
    pub fn compare(&self, cpu: &Scop, gpu: &Scop, [direct, staged]: [Value; 2]) -> [Value; 3] {
        let on_one_core = self.b.max(self.on_one_core(cpu), self.time(&[direct], 1, CORE_BYTES));
        [on_one_core, self.on_gpu(gpu), self.b.add(direct, self.time(&[staged], STAGING, 1))]
    }

    /// The length of each dimension, where those before it are in their middle.
    fn extents(&self, points: &Set) -> Vec<Value> {
        let (b, mut bindings, rank) = (self.b, self.bindings.clone(), points.rank());
        let mut points = points.remove_divs().bounded_hull();
        let extent = |at: usize| {
            let line = points.along(at).remove_divs();
            let (span, name) = (Footprint::of(b, &bindings, &line, self.assumed), format!("__middle{at}"));
            let middle = b.apply("arith.shrsi", &[b.add(span.ranges[0][0], span.ranges[0][1]), b.int(1)]);
            points = points.intersect(&points.coordinate(at).eq_set(&PwAff::parameter(&name).on(&points)));
            bindings.parameters.insert(name, b.max(b.min(middle, b.int(PARAMETER_LIMIT)), b.int(-PARAMETER_LIMIT)));
            span.extent(b, 0)
        };
        (0..rank).map(extent).collect()
    }

    /// The product of `extents` and `each`, over `rate`.
    fn time(&self, extents: &[Value], each: i64, rate: i64) -> Value {
        let work = self.b.saturating_product(extents.iter().copied().chain([self.b.int(each)]));
        self.b.apply("arith.divsi", &[work, self.b.int(rate)])
    }

    fn on_one_core(&self, scop: &Scop) -> Value {
        let mut total = self.b.int(0);
        for nest in &scop.body {
            for statement in nest.statements().into_iter().filter(|statement| statement.order.is_some()) {
                let around = loops_around(nest, statement);
                let rate = match around.iter().find(|inner| inner.role == Role::Vector).and_then(|inner| inner.tile) {
                    Some(lanes) if around.iter().any(|inner| inner.role == Role::Unrolled) => lanes * TILE_WORK,
                    Some(lanes) => (lanes * VECTOR_WORK).max(SCALAR_WORK),
                    None => SCALAR_WORK,
                };
                total = self.b.add(total, self.time(&self.extents(&statement.domain), least_work(statement), rate));
            }
        }
        total
    }

    fn on_gpu(&self, scop: &Scop) -> Value {
        let mut total = self.b.int(RUN);
        for (kernel, depth) in outermost(&scop.body, 0, is_kernel) {
            for (nest, depth) in outermost(std::slice::from_ref(kernel), depth, is_block_nest) {
                let launches = self.extents(&values(std::slice::from_ref(nest), depth, &scop.assumed));
                total = self.b.add(total, self.time(&launches, LAUNCH, 1));
                for statement in nest.statements().into_iter().filter(|statement| statement.order.is_some()) {
                    total = self.b.add(total, self.in_kernel(scop, statement, nest, &launches));
                }
            }
        }
        total
    }

    /// The time of a statement of `nest`, for its work or for one thread's steps. `launches` are the loops around that.
    fn in_kernel(&self, scop: &Scop, statement: &Statement, nest: &Node, launches: &[Value]) -> Value {
        let (outer, inner) = statement.time.split_at(launches.len());
        let (b, sizes, around) = (self.b, self.extents(&statement.domain), loops_around(nest, statement));
        let as_run = self.kernels.statements().into_iter().filter(|it| it.name() == statement.name());
        let mut touches = as_run.flat_map(Statement::touches).map(|touch| &self.kernels.arrays[&touch.array]);
        let is_shared = touches.any(|array| array.storage == Storage::Block);
        let is_in = |wanted: fn(&&Loop) -> bool| around.iter().any(wanted);
        let work = if is_shared && is_in(|inner| inner.holds) && is_in(|inner| inner.role == Role::Unrolled) {
            self.time(&sizes, 1, PRODUCT_UPDATES)
        } else if statement.atomic_update().is_some() && !is_in(|inner| inner.combines) {
            self.time(&sizes, 1, ATOMIC_UPDATES)
        } else {
            b.max(self.time(&sizes, statement.work(), WORK), self.time(&sizes, global_bytes(scop, statement), BYTES))
        };
        // The steps that one thread takes along a dimension. Threads that combine a sum are all in one block.
        let steps = |(dimension, &size): (usize, &Value)| {
            let loops = around.iter().zip(inner);
            let mut loops =
                loops.filter(|(inner, value)| inner.role.is_concurrent() && value.involves_dims(Dim::In, dimension, 1));
            let Some((inner, _)) = loops.next() else { return Some(size) };
            inner.extent.filter(|_| inner.combines).map(|lanes| b.max(self.time(&[size], 1, lanes), b.int(1)))
        };
        let in_all: Vec<_> = sizes.iter().enumerate().filter_map(steps).collect();
        // A launch may take a diagonal, along which no dimension looks sequential.
        let is_inside =
            |&(dimension, _): &(usize, &Value)| !outer.iter().any(|it| it.involves_dims(Dim::In, dimension, 1));
        let in_each: Vec<_> =
            sizes.iter().enumerate().filter(is_inside).filter_map(steps).chain(launches.to_vec()).collect();
        let step = if is_shared { SHARED_STEP } else { STEP } + STEP_WORK * statement.work();
        [in_all, in_each].iter().fold(work, |longest, chain| b.max(longest, self.time(chain, step, 1)))
    }
}

/// A statement's work, without its constants, its casts of integers, and the arithmetic that an address absorbs.
fn least_work(statement: &Statement) -> i64 {
    let is_constant = |step: &Instruction| matches!(step.operation, Operation::Constant(_));
    let is_free = |step: &&Instruction| {
        let is_among = |names: &[&str]| names.iter().any(|name| step.operation.is(name));
        let is_by_constant = step.inputs().any(|input| is_constant(&statement.body[input]));
        is_constant(step)
            || is_among(&["arith.extui", "arith.extsi", "arith.trunci"])
            || is_by_constant && is_among(&["arith.addi", "arith.muli", "arith.shli"])
    };
    statement.work() - statement.body.iter().filter(is_free).count() as i64
}

/// What an instance reads and writes in global memory, if a cache serves all but one access to each array.
fn global_bytes(scop: &Scop, statement: &Statement) -> i64 {
    let touches = statement.touches().into_iter().filter(|touch| !touch.access.held);
    let streams: IndexSet<_> = touches.map(|touch| (touch.array, touch.writes)).collect();
    let arrays = streams.iter().map(|(name, _)| &scop.arrays[name]);
    let global = arrays.filter(|array| matches!(array.storage, Storage::Program | Storage::Nest));
    global.map(|array| array.element.bytes()).sum()
}
