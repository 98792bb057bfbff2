//! Marks the accumulators that may stay in registers for a whole loop.

use hedra_isl::Set;
use hedra_poly::{Loop, Role, Statement, statements_mut};

/// Holds what it can across `outer`, whose statements must be in sequential loops and loops with an extent only.
pub fn hold(outer: &mut Loop, depth: usize, assumed: &Set) {
    let in_registers: Vec<_> =
        outer.chain().iter().map(|inner| inner.extent.is_some() && inner.role != Role::Sequential).collect();
    if outer.role != Role::Sequential || outer.loops().len() != in_registers.len() || outer.extent.is_some() {
        return;
    }
    let statements = outer.statements();
    let held: Vec<_> =
        statements.iter().map(|statement| holdable(statement, &statements, depth, &in_registers, assumed)).collect();
    for (statement, positions) in statements_mut(&mut outer.body).into_iter().zip(held) {
        for position in positions {
            statement.body[position].access_mut().into_iter().for_each(|access| access.held = true);
            outer.holds = true;
        }
    }
}

/// The positions of the accesses to elements that stay put along the loops, and that nothing else touches.
fn holdable(
    statement: &Statement,
    all: &[&Statement],
    depth: usize,
    in_registers: &[bool],
    assumed: &Set,
) -> Vec<usize> {
    let same = |other: &Statement, levels: &mut dyn Iterator<Item = usize>| {
        let pairs = statement.domain.to_all(&other.domain).intersect_params(assumed);
        levels.fold(pairs, |pairs, level| pairs.intersect(&statement.time[level].eq_map(&other.time[level])))
    };
    let mut register_levels =
        (0..depth).chain((depth..).zip(in_registers).filter_map(|(level, &is)| is.then_some(level)));
    let (same_run, same_register) = (same(statement, &mut (0..depth)), same(statement, &mut register_levels));
    let (touches, mut positions) = (statement.touches(), Vec::new());
    for store in touches.iter().filter(|touch| touch.writes) {
        let twins: Vec<_> = touches
            .iter()
            .filter(|touch| touch.array == store.array && touch.access.element.is_equal(&store.access.element))
            .collect();
        let is_twin = |other: &Statement, position| {
            other.name() == statement.name() && twins.iter().any(|twin| twin.position == position)
        };
        let undisturbed = all.iter().all(|other| {
            let mut strangers = other
                .touches()
                .into_iter()
                .filter(|touch| touch.array == store.array && !is_twin(other, touch.position));
            strangers.all(|touch| store.elements.meets(&touch.elements).is_disjoint(&same(other, &mut (0..depth))))
        });
        let one_per_register = || store.elements.meets(&store.elements).intersect(&same_run).is_equal(&same_register);
        if twins.iter().all(|twin| !twin.conditional) && undisturbed && one_per_register() {
            positions.extend(twins.iter().map(|twin| twin.position));
        }
    }
    positions
}
