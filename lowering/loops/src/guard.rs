//! Tests, before a nest runs, all that its model assumes.
//!
//! In order: the parameters are within their limit and in the assumed set; there is enough work; different
//! subscripts of a written array mean different bytes; and no written array overlaps another.

use crate::overlap::{extremes, is_separate};
use crate::{Footprint, Placement, Step};
use anyhow::Result;
use hedra_bridge::{Builder, Op, Value};
use hedra_isl::Expr;
use hedra_poly::{Arith, Array, Bindings, Declined, Predicate, Scop, abandon_for_parts, memory, within_budget};
use indexmap::IndexMap;

/// What is known once the guard has passed.
#[derive(Clone)]
pub struct Guarded {
    pub bindings: Bindings,
    pub footprints: IndexMap<String, Footprint>,
    /// The program's arrays.
    pub arrays: IndexMap<String, Placement>,
    /// The extents of the box around the deepest statements, if the guard has asked for work.
    pub extents: Vec<Value>,
    /// For each array that another indexes, the least and the greatest index, once they have been scanned.
    pub(crate) indices: IndexMap<String, [Value; 2]>,
}

impl Guarded {
    /// The range and the step of each dimension of an array past its table, with one for an index that data chooses.
    pub fn dimensions(&self, b: Builder, name: &str, array: &Array) -> Vec<([Value; 2], Step)> {
        let ranges = self.footprints.get(name).into_iter().flat_map(|footprint| footprint.ranges.iter().copied());
        let mut all: Vec<_> = ranges.zip(self.arrays[name].steps.iter().copied()).skip(array.table_rank).collect();
        if let Some((_, stride)) = &array.indexed_by {
            let step = Step::of(b, stride, &self.bindings);
            // An index that steps by one element is the innermost subscript, and any other the outermost.
            let position = if step.constant() == Some(array.element.bytes()) { all.len() } else { 0 };
            all.insert(position, (self.indices.get(name).copied().unwrap_or_else(|| [b.int(0); 2]), step));
        }
        let reach = array.reach.as_ref().map(|names| names.each_ref().map(|name| self.bindings.parameters[name]));
        all.extend(reach.map(|range| (range, Step::Constant(array.element.bytes()))));
        all
    }
}

/// The points that the box around the deepest statements must have.
#[derive(Clone, Copy)]
pub struct LeastWork {
    pub instances: i64,
    /// In each iteration of their outermost loop.
    pub per_step: i64,
}

/// Replaces `scop` by its guard around what `run` builds, which yields whether the nest ran. The guard also asks
/// for `least_work`. Returns the i1 that took the scop's place, or `None` if the nest was given up.
pub fn lower(
    scop: &Scop,
    least_work: Option<LeastWork>,
    run: impl FnOnce(Builder, Guarded) -> Value,
) -> Result<Option<Value>> {
    lower_without_overlap_test(scop, least_work, |b, guarded| if_separate(b, scop, guarded, run))
}

/// The guard's last tests, around what `run` builds.
pub fn if_separate(
    b: Builder,
    scop: &Scop,
    mut guarded: Guarded,
    run: impl FnOnce(Builder, Guarded) -> Value,
) -> Value {
    for (name, array) in &scop.arrays {
        if let Some((index, _)) = array.indexed_by.as_ref().filter(|_| guarded.footprints.contains_key(name)) {
            guarded.indices.insert(name.clone(), extremes(b, &guarded, index, scop.arrays[index].element));
        }
    }
    b.and_then(is_separate(b, scop, &guarded), |b| run(b, guarded))
}

/// Whether [`if_separate`] takes time that grows with the arrays.
pub fn scans_arrays(scop: &Scop) -> bool {
    scop.arrays.values().any(|array| array.table_rank > 0 || array.indexed_by.is_some())
}

/// As [`lower`], but `run` must itself use [`if_separate`].
pub fn lower_without_overlap_test(
    scop: &Scop,
    least_work: Option<LeastWork>,
    run: impl FnOnce(Builder, Guarded) -> Value,
) -> Result<Option<Value>> {
    let (b, bindings) = (Builder::before(scop.op), Bindings::new(scop.parameters.clone()));
    let small = bindings.within_limit(b);
    let start = b.boolean(false).defining_op().expect("a constant has an op");
    let built = within_budget(|| {
        b.and_then(small, |b| {
            let assumed = bindings.test(b, &Expr::of_set(&scop.assumed, &scop.assumed.universe()));
            let extents = least_work.map_or(Vec::new(), |_| compute_extents(b, &bindings, scop));
            b.and_then(b.and(assumed, has_work(b, &extents, scop, least_work)), |b| {
                let footprints = Footprint::of_arrays(b, &bindings, scop);
                let place = |(name, array): (&String, &Array)| {
                    let steps = array.strides.iter().map(|stride| Step::of(b, stride, &bindings)).collect();
                    let table =
                        footprints.get(name).map_or(Vec::new(), |touched| touched.ranges[..array.table_rank].into());
                    Some((
                        name.clone(),
                        Placement { origin: memory::address_of(b, array.base?), steps, table, in_sectors: false },
                    ))
                };
                let arrays = scop.arrays.iter().filter_map(place).collect();
                run(b, Guarded { bindings: bindings.clone(), footprints, arrays, extents, indices: IndexMap::new() })
            })
        })
    });
    match built {
        Ok(ran) if !bindings.overflowed() => {
            scop.op.replace_with(&[ran]);
            Ok(Some(ran))
        }
        unfinished => {
            start.next().filter(|&op| op != scop.op).into_iter().for_each(Op::erase);
            abandon_for_parts(scop.op, unfinished.map_or_else(Declined::Analysis, |_| Declined::HugeCoefficients));
            Ok(None)
        }
    }
}

fn has_work(b: Builder, extents: &[Value], scop: &Scop, least: Option<LeastWork>) -> Value {
    let Some(LeastWork { instances: least, per_step }) = least else { return b.boolean(true) };
    let repeats = scop.statements().iter().any(|statement| statement.has_loop());
    let least = if repeats { least / hedra_poly::USUAL_ROUNDS } else { least };
    // Each bin of a partial histogram is cleared and combined.
    let bins = scop.arrays.values().filter(|array| array.base.is_none() && array.cell > 1);
    let bins =
        bins.map(|array| array.sizes.iter().flatten().fold(32 * array.cell, |all, size| all.saturating_mul(*size)));
    let least = bins.fold(least, i64::max);
    let reaches = |first: usize, least| {
        b.compare(Predicate::Ge, b.saturating_product(extents.iter().copied().skip(first)), b.int(least))
    };
    if per_step > 0 { b.and(reaches(0, least), reaches(1, per_step)) } else { reaches(0, least) }
}

fn compute_extents(b: Builder, bindings: &Bindings, scop: &Scop) -> Vec<Value> {
    let domains: Vec<_> = scop
        .statements()
        .iter()
        .filter(|statement| statement.order.is_some())
        .map(|statement| statement.domain.named("S"))
        .collect();
    let depth = domains.iter().map(|domain| domain.rank()).max();
    let Some(deepest) =
        domains.into_iter().filter(|domain| Some(domain.rank()) == depth).reduce(|all, some| all.union(&some))
    else {
        return Vec::new();
    };
    let points = Footprint::of(b, bindings, &deepest.remove_divs(), &scop.assumed);
    (0..deepest.rank()).map(|dimension| points.extent(b, dimension)).collect()
}
