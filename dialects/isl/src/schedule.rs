//! isl's dataflow analysis and its scheduler.

use crate::ffi::{methods, object, textual};
use crate::{Set, UnionMap, UnionPwAff, UnionSet};

object!(AccessInfo, "union_access_info");
object!(UnionFlow, "union_flow");
object!(Constraints, "schedule_constraints");
textual!(Schedule, "schedule");
object!(Node, "schedule_node");
object!(Rows, "multi_union_pw_aff");

methods!(UnionMap, "union_access_info", take { fn as_sink() -> AccessInfo = "from_sink"; });
methods!(AccessInfo, "union_access_info", take {
    fn set_must_source(writes: &UnionMap) -> AccessInfo;
    fn set_schedule_map(order: &UnionMap) -> AccessInfo;
    fn compute_flow() -> UnionFlow;
});
methods!(UnionFlow, "union_flow", keep {
    fn get_must_dependence() -> UnionMap;
    fn get_must_no_source() -> UnionMap;
});

/// Where reads get their values.
#[derive(Clone)]
pub struct Flow {
    /// { writer -> reader }: the last write of the element before the read.
    pub sources: UnionMap,
    /// { reader -> element }: the reads that no write precedes.
    pub unwritten: UnionMap,
}

impl Flow {
    /// `reads` and `writes` are { instance -> element }, and `order` is { instance -> time }.
    pub fn of(reads: &UnionMap, writes: &UnionMap, order: &UnionMap) -> Self {
        let flow = reads.as_sink().set_must_source(writes).set_schedule_map(order).compute_flow();
        Self { sources: flow.get_must_dependence().coalesce(), unwritten: flow.get_must_no_source() }
    }
}

methods!(UnionSet, "schedule_constraints", take { fn to_schedule() -> Constraints = "on_domain"; });
methods!(Constraints, "schedule_constraints", take {
    fn set_context(parameters: &Set) -> Constraints;
    fn set_validity(dependences: &UnionMap) -> Constraints;
    fn set_proximity(dependences: &UnionMap) -> Constraints;
    fn compute_schedule() -> Schedule;
});
methods!(Schedule, "schedule", keep { fn get_root() -> Node; });
methods!(Node, "schedule_node", keep {
    fn get_child(position: usize) -> Node;
    fn get_type() -> usize;
    fn band_n_member() -> usize;
    fn band_get_permutable() -> bool;
    fn band_get_partial_schedule() -> Rows;
});
methods!(Rows, "multi_union_pw_aff", keep { fn get_at(position: usize) -> UnionPwAff; });

/// The rows of the widest permutable band that isl's scheduler can put around all of `instances`.
pub fn outermost_band(instances: &UnionSet, context: &Set, dependences: &UnionMap) -> Vec<UnionPwAff> {
    const BAND: usize = 0;
    let constraints = instances.to_schedule().set_context(context).set_validity(dependences).set_proximity(dependences);
    let top = constraints.compute_schedule().get_root().get_child(0);
    if top.get_type() != BAND || !top.band_get_permutable() {
        return Vec::new();
    }
    let rows = top.band_get_partial_schedule();
    (0..top.band_n_member()).map(|position| rows.get_at(position)).collect()
}
