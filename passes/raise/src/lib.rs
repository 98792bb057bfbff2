//! Raises loops to a `poly.scop`.
//!
//!   before: for (i = 0; i < n; i++) for (j = 0; j <= i; j++) a[i * n + j] += x[j];
//!   after:  S0[i, j] : 0 <= j <= i < n, which reads a[i, j] and x[j] and writes a[i, j]
//!
//! Two readers, for the llvm dialect and for structured loops on memrefs, fill one graph of values ([`nest`]).
//! Integers and addresses are polynomials in counters and parameters ([`facts`]). Array shapes come from the
//! strides of those ([`shapes`]), and each store pulls in what it needs to become a statement ([`statements`]).
//! What cannot be proved is assumed ([`assumptions`]), and tested before the nest runs. A loop that data ends
//! stays inside a statement ([`data_loops`]), and an [`inspector`] finds what its subscripts reach.
//!
//! Changes no order of execution, and knows no dependences.

mod allocatables;
mod arrays;
mod assumptions;
mod blocks;
mod bodies;
mod conditions;
mod control;
mod data_loops;
mod dead;
mod diagonals;
mod facts;
mod granularity;
mod hoist;
mod inspector;
mod integers;
mod llvm_loops;
mod llvm_ops;
mod memory;
mod names;
mod nest;
pub mod polynomial;
mod questions;
mod read_llvm;
mod read_structured;
mod rounds;
mod safe_scans;
mod shapes;
mod statements;
mod swaps;
mod temporaries;

use anyhow::Result;
use hedra_bridge::{Builder, Location, Op, Options, Pass};
use hedra_isl::attempt;
use hedra_poly::{Arith, BUDGET, Declined, Scop};
use indexmap::IndexSet;
use nest::Nest;

const MOST_DEPTH: usize = 10;

pub static RAISE: Pass = Pass {
    name: "poly-raise",
    summary: "Model loop nests as poly.scop ops; with `always`, single loops too; with `granularity`, as Polly would",
    options: &["always", "granularity"],
    run,
};

/// What one reading of a nest finds out too late, and the next one knows from the start.
#[derive(Clone, Default, PartialEq)]
struct Lessons {
    /// The loads that looked fixed, but that the nest overwrites.
    variable_loads: IndexSet<Option<Op>>,
    /// The phis that looked like counters, but that gain no fixed amount.
    scalar_phis: IndexSet<hedra_bridge::Value>,
    /// The headers of the loops whose trip counts are not affine.
    data_loops: IndexSet<hedra_bridge::Block>,
    /// What each memset, memcpy and memmove works on.
    block_shapes: Vec<blocks::Shape>,
}

struct Refusal {
    location: Location,
    reason: Declined,
}

type Raised<T> = Result<T, Refusal>;

fn refuse<T>(location: Location, reason: Declined) -> Raised<T> {
    Err(Refusal { location, reason })
}

impl Refusal {
    /// The innermost loops of a nest that was refused need no remark of their own.
    fn report(&self, nest: Location, is_inner: bool) {
        if is_inner && self.reason == Declined::SingleLoop {
            return;
        }
        let elsewhere = self.location.file_and_line().filter(|place| Some(place) != nest.file_and_line().as_ref());
        let line = elsewhere.map_or(String::new(), |(_, line)| format!(" (line {line})"));
        nest.remark(format_args!("nest left as written: {}{line}", self.reason));
    }
}

fn run(root: Op, options: &Options) -> Result<()> {
    let granularity =
        options.get::<String>("granularity")?.map(|name| granularity::Granularity::named(&name)).transpose()?;
    root.find("llvm.func").into_iter().for_each(|function| granularity::impose(function, granularity));
    let least_depth = if options.flag("always")? || granularity.is_some() { 1 } else { 2 };
    let mut covered = IndexSet::new();
    for function in root.find("llvm.func") {
        let outer = function.text("hedra.inside");
        if let Some(reason) = function.text("hedra.opaque") {
            function.location().remark(format_args!("nest left as written: {reason}"));
        } else if !function.has("hedra.names") {
            continue;
        } else if outer.as_ref().is_some_and(|outer| covered.contains(outer)) {
            covered.extend(function.text("sym_name"));
        } else if let Err(refusal) = read_llvm::raise(function, least_depth) {
            refusal.report(function.location(), outer.is_some());
        } else {
            covered.extend(function.text("sym_name"));
            continue;
        }
        if function != root {
            function.erase();
        }
    }
    for function in root.find("func.func") {
        function.blocks(0).into_iter().for_each(|block| read_structured::raise_within(block, least_depth));
    }
    Ok(())
}

/// Builds the `poly.scop` for what `read` finds, and what it needs, at `b`. On refusal nothing is left there.
fn build(b: Builder, depth: usize, least_depth: usize, read: impl Fn(&mut Nest) -> Raised<()>) -> Raised<Scop> {
    if depth < least_depth {
        return refuse(b.location, Declined::SingleLoop);
    } else if depth > MOST_DEPTH {
        return refuse(b.location, Declined::TooLarge { what: "nested loops", limit: MOST_DEPTH });
    }
    let start = b.boolean(false).defining_op().expect("a constant has an op");
    let end = b.boolean(false).defining_op().expect("a constant has an op");
    let outcome = attempt(BUDGET, || {
        let mut lessons = Lessons::default();
        loop {
            let mut nest = Nest::new(Builder::before(end).at(b.location), depth, lessons.clone());
            let outcome = read(&mut nest);
            let known = std::mem::replace(&mut lessons, nest.lessons.clone());
            if lessons != known {
                continue;
            }
            outcome?;
            lessons.variable_loads.extend(nest.overwritten_loads());
            if lessons.block_shapes.is_empty() {
                lessons.block_shapes = nest.block_shapes();
            }
            if lessons == known {
                return nest.finish().inspect(Scop::write);
            }
        }
    });
    let outcome = outcome.unwrap_or_else(|failure| refuse(b.location, Declined::Analysis(failure)));
    if outcome.is_err() {
        let built: Vec<_> = std::iter::successors(start.next(), |op| op.next()).take_while(|&op| op != end).collect();
        built.into_iter().rev().for_each(Op::erase);
    }
    start.erase();
    end.erase();
    outcome
}
