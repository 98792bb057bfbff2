//! How accesses move from one iteration of a loop to the next.

use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Array, Statement};
use indexmap::IndexMap;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Movement {
    Still,
    /// To the element next in memory, in either direction.
    Unit,
    Far,
}

/// The pairs of a statement's instances that agree on the loops at `levels`.
fn agreeing(statement: &Statement, levels: impl Iterator<Item = usize>) -> Map {
    let all = statement.domain.to_all(&statement.domain);
    levels.fold(all, |pairs, level| pairs.intersect(&statement.time[level].eq_map(&statement.time[level])))
}

/// The movement of each of [`Statement::touches`] along the loop at `level`, with the others held.
pub fn movements(statement: &Statement, level: usize, arrays: &IndexMap<String, Array>) -> Vec<Movement> {
    let movement = |stride| match stride {
        Some(0) => Movement::Still,
        Some(1 | -1) => Movement::Unit,
        _ => Movement::Far,
    };
    strides(statement, level, arrays).into_iter().map(movement).collect()
}

/// For each of [`Statement::touches`], the differences between its subscripts in neighbouring iterations of the loop at
/// `level`, with the others held.
pub fn displacements(statement: &Statement, level: usize) -> Vec<Set> {
    let value = &statement.time[level];
    let step = agreeing(statement, (0..statement.time.len()).filter(|&other| other != level))
        .intersect(&value.offset(1).eq_map(value));
    let step = step.detect_equalities().remove_divs();
    let accesses = statement.body.iter().filter_map(|instruction| instruction.access());
    accesses.map(|access| step.then(&access.element).apply_domain(&access.element).deltas()).collect()
}

/// As [`movements`], in elements, for the accesses that move by a constant within a dense row.
pub fn strides(statement: &Statement, level: usize, arrays: &IndexMap<String, Array>) -> Vec<Option<i64>> {
    let stride = |deltas: Set, dense: bool| {
        let Some(last) = deltas.rank().checked_sub(1).filter(|_| !deltas.is_empty()) else { return Some(0) };
        let along_rows = (0..last).fold(deltas.universe(), |set, dimension| set.fix(Dim::Out, dimension, 0));
        let (least, greatest) =
            deltas.is_subset(&along_rows).then(|| deltas.coordinate(last).intersect_domain(&deltas).bounds())?;
        least.filter(|&by| greatest == Some(by) && (dense || by == 0))
    };
    let accesses = statement.body.iter().filter_map(|instruction| instruction.access());
    let dense = accesses.map(|access| arrays[&access.array()].has_dense_rows());
    displacements(statement, level).into_iter().zip(dense).map(|(deltas, dense)| stride(deltas, dense)).collect()
}

/// For each of [`Statement::touches`], the magnitude of its stride in bytes along the loop at `level`, if that is a
/// constant of at most [`Array::MAX_SHORT_STRIDE`].
pub fn get_short_strides(statement: &Statement, level: usize, arrays: &IndexMap<String, Array>) -> Vec<Option<i64>> {
    let get_stride = |deltas: Set, array: &Array| {
        let get_bytes = |dimension: usize| {
            let (min, max) = deltas.coordinate(dimension).intersect_domain(&deltas).bounds();
            match (min.filter(|_| min == max)?, array.strides.get(dimension)) {
                (0, _) => Some(0),
                (count, Some(stride)) if stride.factors.is_empty() && dimension >= array.table_rank => {
                    count.checked_mul(stride.bytes)
                }
                (count, None) if dimension + 1 == array.rank() => count.checked_mul(array.element.bytes() * array.cell),
                _ => None,
            }
        };
        let rank = if deltas.is_empty() { 0 } else { deltas.rank() };
        let bytes = (0..rank).try_fold(0, |sum: i64, dimension| sum.checked_add(get_bytes(dimension)?))?;
        bytes.checked_abs().filter(|&bytes| bytes <= Array::MAX_SHORT_STRIDE)
    };
    let accesses = statement.body.iter().filter_map(|instruction| instruction.access());
    displacements(statement, level)
        .into_iter()
        .zip(accesses)
        .map(|(it, access)| get_stride(it, &arrays[&access.array()]))
        .collect()
}

/// The subscripts of the one element that a statement surely writes; for a test that writes nothing, of the first
/// that it reads.
pub fn own_element(statement: &Statement) -> Option<Vec<PwAff>> {
    let touches = statement.touches();
    let own = match touches.iter().filter(|touch| touch.writes).collect::<Vec<_>>()[..] {
        [] => touches.first()?,
        [store] => store,
        _ => return None,
    };
    (!own.conditional).then(|| own.access.element.outputs())
}

/// How many values `function` can span in one iteration of the first `depth` loops, if a constant bounds that.
pub fn span(statement: &Statement, depth: usize, function: &PwAff, assumed: &Set) -> Option<i64> {
    let values = function.to_map();
    let deltas = agreeing(statement, 0..depth).intersect_params(assumed).then(&values).apply_domain(&values).deltas();
    Some(deltas.coordinate(0).intersect_domain(&deltas).bounds().1? + 1)
}
