//! Tiles a loop whose every step updates all the rows of a matrix from one of them, as in shortest paths.
//!
//!   before: for k, i, j { d[i][j] = f(d[i][j], d[i][k], d[k][j]) }
//!   after:  for K { for k, i in K { .. pivots[k][j] = d[k][j] .. }  for i outside K, k in K, j { .. pivots[k][j] .. } }
//!
//! Later steps overwrite the pivot row, so the rows cannot run ahead of each other. Once each pivot row is kept as it
//! was read, a row takes several steps while it is in the cache.

use hedra_deps::own_element;
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Array, Loop, Node, Statement, Storage, Touch, add_array, into_statements};
use hedra_schedule::{Goal, schedule};
use hedra_stage::copy;
use indexmap::IndexMap;

/// The pivot rows of one tile stay in the second-level cache.
const STEPS: i64 = 16;

/// A load of the pivot row, and the instances of its statement before which that row is copied.
struct Reading {
    load: usize,
    first_row: Set,
    /// { instance -> the time just before it }
    before: Map,
}

pub fn tile(outer: &Loop, depth: usize, arrays: &mut IndexMap<String, Array>, assumed: &Set) -> Option<Loop> {
    let cut = |(mut statement, row): (Statement, Option<PwAff>)| {
        statement.time[depth] = statement.time[depth].floor_div(STEPS);
        let Some(row) = row else { return vec![statement] };
        let in_tile = row.floor_div(STEPS).eq_set(&statement.time[depth]);
        statement.split(&[in_tile.complement(), in_tile])
    };
    let statements = keep_pivots(outer, depth, 1, arrays, assumed)?.into_iter().flat_map(cut).collect();
    Some(Loop::sequential(schedule(statements, assumed, Goal::Tiles)))
}

/// The statements of `outer`, which is inside `depth` loops, with times up to it. They read copies of the pivot row, and
/// with two `dimensions` of the pivot column. Each comes with its row, and after the statements that make its copies.
/// Declares the arrays for those, apart for each iteration of the loops around.
pub fn keep_pivots(
    outer: &Loop,
    depth: usize,
    dimensions: usize,
    arrays: &mut IndexMap<String, Array>,
    assumed: &Set,
) -> Option<Vec<(Statement, Option<PwAff>)>> {
    let all = outer.statements();
    let matrix = all[0].touches().into_iter().find(|touch| touch.writes)?.array;
    let suits = |statement: &&Statement| {
        statement.touches().iter().all(|touch| !touch.conditional && (!touch.writes || touch.array == matrix))
    };
    let array = &arrays[&matrix];
    if array.rank() != 2 || array.has_cells() || outer.only_child().is_some() || !all.iter().all(suits) {
        return None;
    }
    let elements: Vec<_> = all.iter().map(|statement| own_element(statement)).collect::<Option<_>>()?;
    let readings = |(statement, own): (&&Statement, &Vec<PwAff>)| {
        let is_at = |touch: &Touch, at: usize, value: &PwAff| {
            statement.domain.is_subset(&touch.access.element.outputs()[at].eq_set(value))
        };
        let touches = statement.touches().into_iter().filter(|touch| touch.array == matrix);
        let others =
            touches.filter_map(|touch| Some(((0..dimensions).find(|&at| !is_at(&touch, at, &own[at]))?, touch)));
        let reading = |(at, load): (usize, Touch)| {
            is_at(&load, at, &statement.time[depth]).then(|| plan(statement, &load, &own[at], depth, &all, assumed))?
        };
        others.map(reading).collect::<Option<Vec<_>>>()
    };
    let readings: Vec<_> = all.iter().zip(&elements).map(readings).collect::<Option<_>>()?;
    readings.iter().any(|some| !some.is_empty()).then_some(())?;

    let mut statements = Vec::new();
    let originals = into_statements(vec![Node::Loop(outer.clone())], depth + 1);
    for ((mut statement, element), readings) in originals.into_iter().zip(elements).zip(readings) {
        for Reading { load, first_row, before } in readings {
            let kind = statement.body[load].kind;
            let name = add_array(arrays, "S_pivots", Array::allocated(Storage::Nest, kind, vec![None; depth + 2]));
            let outer = Map::from_outputs(&statement.domain, &statement.time[..depth]);
            let access = statement.body[load].access_mut()?;
            let (source, kept) =
                (access.element.clone(), outer.flat_range_product(&access.element).named(Dim::Out, &name));
            access.element = kept.clone();
            let body = copy(source, kept, kind);
            let keeper = Statement { domain: first_row, order: Some(before), body, ..statement.clone() };
            let renamed = statement.domain.universe().identity().named(Dim::In, &format!("Keep_{name}"));
            statements.push((keeper.reindexed(&renamed), None));
        }
        statements.push((statement, element.into_iter().next()));
    }
    Some(statements)
}

/// Checks that the first `row` of each step, or the first column, reads all that the others do, and that nothing
/// writes that in between.
fn plan(
    reader: &Statement,
    load: &Touch,
    row: &PwAff,
    depth: usize,
    all: &[&Statement],
    assumed: &Set,
) -> Option<Reading> {
    let (steps, order) = (reader.schedule(depth + 1), reader.order.as_ref()?);
    let same_step = steps.meets(&steps);
    let first_row = reader.domain.subtract(&same_step.intersect(&row.gt_map(row)).domain()).coalesce();
    let mut times = order.outputs();
    times.last_mut().into_iter().for_each(|last| *last = last.offset(-1));
    let before = Map::from_outputs(&reader.domain, &times);
    let copier = load.elements.meets(&load.elements).intersect(&same_step).intersect_range(&first_row);
    let copied = copier.then(&before).intersect_params(assumed);
    let sound = copied.is_single_valued()
        && reader.domain.intersect_params(assumed).identity().is_subset(&copied.lex_lt_map(order))
        && all.iter().all(|writer| leaves_alone(writer, reader, &load.elements, &copied, assumed));
    sound.then_some(Reading { load: load.position, first_row, before })
}

/// Whether `writer` changes none of the `elements` that `reader` reads, from the time that each was `copied` until then.
pub fn leaves_alone(writer: &Statement, reader: &Statement, elements: &Map, copied: &Map, assumed: &Set) -> bool {
    let (Some(written), Some(read)) = (&writer.order, &reader.order) else { return false };
    let mut stores =
        writer.touches().into_iter().filter(|it| it.writes && Some(&it.array) == elements.name(Dim::Out).as_ref());
    stores.all(|store| {
        let pairs = store.elements.meets(elements).intersect_params(assumed);
        pairs.is_subset(&written.lex_lt_map(copied).union(&read.lex_lt_map(written).reverse()))
    })
}
