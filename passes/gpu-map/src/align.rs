//! Shifts loops so that their tiles start where the arrays' rows have a sector's edge, whatever they count from.

use hedra_isl::{Dim, Map};
use hedra_poly::{Array, Instruction, Node, Storage, statements, statements_mut};
use indexmap::IndexMap;

fn winner(votes: &IndexMap<i64, usize>) -> Option<i64> {
    votes.iter().max_by_key(|&(by, count)| (count, -by.abs())).map(|(&by, _)| by)
}

/// Makes the subscripts of the nest's own arrays, which are loop counters, count as those of the program's do.
pub fn scratch_arrays(nodes: &mut [Node], arrays: &IndexMap<String, Array>) {
    let mut votes = IndexMap::<_, IndexMap<_, usize>>::new();
    for statement in statements(nodes) {
        let subscripts = |storage| {
            let touches = statement.touches().into_iter().filter(|touch| arrays[&touch.array].storage == storage);
            let each = touches.map(|touch| (touch.array, touch.access.element.outputs()));
            each.flat_map(|(name, all)| all.into_iter().enumerate().map(move |(at, it)| (name.clone(), at, it)))
                .collect()
        };
        let scratch: Vec<_> = subscripts(Storage::Nest);
        let program: Vec<_> = if scratch.is_empty() { Vec::new() } else { subscripts(Storage::Program) };
        for (name, at, own) in
            scratch.into_iter().filter(|(name, at, own)| arrays[name].sizes[*at].is_none() && !own.is_cst())
        {
            for by in program.iter().filter_map(|(.., other)| other.sub(&own).as_constant()) {
                *votes.entry((name.clone(), at)).or_default().entry(by).or_default() += 1;
            }
        }
    }
    let steps = statements_mut(nodes).into_iter().flat_map(|statement| &mut statement.body);
    for access in steps.filter_map(Instruction::access_mut) {
        let name = access.array();
        let shifts: Vec<_> =
            (0..arrays[&name].rank()).map(|at| votes.get(&(name.clone(), at)).and_then(winner).unwrap_or(0)).collect();
        if shifts.iter().any(|&by| by != 0) {
            let elements = access.element.range().universe();
            let shifted: Vec<_> =
                shifts.iter().enumerate().map(|(at, &by)| elements.coordinate(at).offset(by)).collect();
            access.element = access.element.then(&Map::from_outputs(&elements, &shifted).named(Dim::Out, &name));
        }
    }
}

/// Makes each loop among `nodes`, which are inside `depth` loops, count as the last subscript that most follow it.
pub fn to_subscripts(nodes: &mut [Node], depth: usize) {
    for node in nodes {
        let Node::Loop(outer) = node else { continue };
        let mut votes = IndexMap::<_, usize>::new();
        for statement in outer.statements() {
            for touch in statement.touches() {
                for (from_last, subscript) in touch.access.element.outputs().iter().rev().enumerate() {
                    let downward = || subscript.neg().offset(-1).sub(&statement.time[depth]).as_constant();
                    if let Some(by) = subscript.sub(&statement.time[depth]).as_constant().or_else(downward) {
                        let weight = if from_last == 0 { 16 } else { 1 } * if touch.writes { 8 } else { 1 };
                        *votes.entry(by).or_default() += weight;
                    }
                }
            }
        }
        if let Some(by) = winner(&votes) {
            statements_mut(&mut outer.body).into_iter().for_each(|it| it.time[depth] = it.time[depth].offset(by));
        }
        to_subscripts(&mut outer.body, depth + 1);
    }
}
