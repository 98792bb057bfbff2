//! Computes once the factor of a sum that is the same for a whole row or column of results.
//!
//!   before: for i, k, j { c[i][j] += a[i][k] / total[i] * b[k][j] }
//!   after:  for i, k { f[i][k] = a[i][k] / total[i]; for j { c[i][j] += f[i][k] * b[k][j] } }
//!
//! What is left is a plain product. The factor gets the same operations on the same values.

use hedra_bridge::Pass;
use hedra_deps::own_element;
use hedra_isl::{Dim, Map, Set};
use hedra_poly::{
    Access, Array, Instruction, Operation, Scop, Statement, Storage, Target, free_name, replace_statements, transform,
};

pub static HOIST_FACTORS: Pass = Pass {
    name: "poly-gpu-hoist-factors",
    summary: "Compute once the factor of a sum that a whole row of results shares, which leaves a plain product",
    options: &[],
    run: |root, _| transform(root, Some(Target::Gpu), "poly-gpu-hoist-factors", hoist),
};

/// The last instruction that combines several loads, none of which moves along the instances' dimension `along`.
fn factor(sum: &Statement, along: usize) -> Option<usize> {
    // For each instruction that does not move, the number of loads that it is made from.
    let mut loads: Vec<Option<usize>> = Vec::new();
    for step in &sum.body {
        loads.push(match &step.operation {
            Operation::Constant(_) => Some(0),
            Operation::Pure { .. } => step.inputs().map(|input| loads[input]).sum(),
            Operation::Load(access) if step.operands.is_empty() && access.was.is_none() => {
                (!access.element.outputs().iter().any(|it| it.involves_dims(Dim::In, along, 1))).then_some(1)
            }
            _ => None,
        });
    }
    (0..loads.len()).rfind(|&at| loads[at] > Some(1) && sum.body[at].kind.is_storable())
}

/// The statement that stores the factor at `position` in `array` just before its first use, if no operand changes
/// until its last. `slot` is { instance -> its dimensions but `along` }.
fn ahead(sum: &Statement, position: usize, slot: &Map, all: &[&Statement], assumed: &Set) -> Option<Statement> {
    let (order, alike) = (sum.order.as_ref()?, slot.meets(slot).intersect_domain(&sum.domain));
    let alike = alike.intersect_range(&sum.domain);
    let first = sum.domain.subtract(&alike.intersect(&order.lex_lt_map(order)).range()).coalesce();
    let mut times = order.outputs();
    times.last_mut().into_iter().for_each(|last| *last = last.offset(-1));
    let before = Map::from_outputs(&sum.domain, &times);

    let mut body = sum.body[..=position].to_vec();
    body.iter_mut().filter(|step| step.has_effect()).for_each(|step| step.operation = Operation::pure("unused"));
    body.push(Instruction::new(Operation::Store(Access::new(slot.clone())), &[position], sum.body[position].kind));
    let mut early = Statement { domain: first.clone(), order: Some(before.clone()), body, ..sum.clone() };
    early.remove_dead_code();

    let computed = alike.intersect_range(&first).then(&before);
    let undisturbed =
        |element: &Map| all.iter().all(|writer| hedra_tile::leaves_alone(writer, sum, element, &computed, assumed));
    let operands = early.body.iter().filter(|step| !step.is_store()).filter_map(Instruction::access);
    let sound = operands.into_iter().all(|access| undisturbed(&access.element.intersect_domain(&sum.domain)));
    let rename = sum.domain.universe().identity().named(Dim::In, &format!("Factor_{}", sum.name()));
    sound.then(|| early.reindexed(&rename))
}

/// Leaves the new statements beside their sums, for `poly-schedule` to place.
fn hoist(scop: &mut Scop) {
    let (nodes, assumed) = (scop.body.clone(), scop.assumed.clone());
    let all = hedra_poly::statements(&nodes);
    let mut split = |mut sum: Statement| {
        let rank = sum.domain.rank();
        let own =
            sum.update().filter(|_| rank >= 3 && !sum.has_loop()).and_then(|_| own_element(&sum)).unwrap_or_default();
        let moves = |&along: &usize| own.iter().any(|subscript| subscript.involves_dims(Dim::In, along, 1));
        let is_sum = !(0..rank).all(|along| moves(&along));
        let found = (0..rank).filter(|along| is_sum && moves(along)).find_map(|along| {
            let position = factor(&sum, along)?;
            let name = free_name(&scop.arrays, "S_factor");
            let slot = sum.domain.universe().identity().project_out(Dim::Out, along, 1).named(Dim::Out, &name);
            Some((ahead(&sum, position, &slot, &all, &assumed)?, position, slot, name))
        });
        let Some((early, position, slot, name)) = found else { return vec![sum] };
        let kind = sum.body[position].kind;
        scop.arrays.insert(name, Array::allocated(Storage::Nest, kind, vec![None; rank - 1]));
        sum.body[position] = Instruction::new(Operation::Load(Access::new(slot)), &[], kind);
        sum.remove_dead_code();
        vec![early, sum]
    };
    scop.body = replace_statements(nodes.clone(), &mut split);
}
