//! The accesses of a run of nodes to one array, and which of them would gain from shared memory.

use crate::layout::loops_around;
use hedra_deps::displacements;
use hedra_gpu_map::VECTOR_BYTES;
use hedra_isl::{Dim, Map, Set};
use hedra_poly::{Node, Role, Scop, Statement, Storage, statements};
use indexmap::IndexSet;

pub struct Use<'a> {
    pub statement: &'a Statement,
    /// Of the statement in the run, and of the access in the statement.
    pub number: usize,
    pub position: usize,
    pub writes: bool,
    /// Whether the statement's instances may run out of their original order.
    pub commutes: bool,
    /// { instance -> [values of the scope's loops, element] }
    pub located: Map,
    /// { [values of the scope's loops] -> element }
    pub footprint: Map,
    /// From one thread's element to the next thread's, if that is constant.
    pub across: Option<Vec<i64>>,
    pub gains: bool,
}

/// The arrays in global memory that `run` accesses.
pub fn candidates(scop: &Scop, run: &[Node]) -> IndexSet<String> {
    let accesses = statements(run).into_iter().flat_map(|statement| &statement.body).filter_map(|step| step.access());
    let suits = |name: &String| {
        let array = &scop.arrays[name];
        matches!(array.storage, Storage::Program | Storage::Nest) && array.rank() > 0 && !array.has_cells()
    };
    accesses.map(|access| access.array()).filter(suits).collect()
}

/// { [values of the scope's loops] -> element }, for a part of a use's `located`.
pub fn footprint(located: &Map, scope: usize) -> Map {
    let (points, rank) = (located.range().identity(), located.dim(Dim::Out) - scope);
    points.project_out(Dim::Out, scope, rank).reverse().then(&points.project_out(Dim::Out, 0, scope))
}

fn constant(steps: &Set) -> Option<Vec<i64>> {
    let along = |at: usize| {
        let (least, greatest) = steps.coordinate(at).intersect_domain(steps).bounds();
        if steps.is_empty() { Some(0) } else { least.filter(|_| least == greatest) }
    };
    (0..steps.rank()).map(along).collect()
}

/// All the uses of `array` by `run`, which is inside `scope` loops. `None` if none gains, or one is conditional.
pub fn of<'a>(scop: &Scop, run: &'a [Node], array: &str, scope: usize) -> Option<Vec<Use<'a>>> {
    let (bytes, mut found) = (scop.arrays[array].element.bytes(), Vec::new());
    for (number, statement) in statements(run).into_iter().enumerate().filter(|(_, statement)| statement.uses(array)) {
        let loops: Vec<_> = run.iter().flat_map(|nest| loops_around(nest, statement)).collect();
        let threads = loops.iter().position(|inner| inner.role == Role::Thread).unwrap_or(0);
        let neighbours = loops.iter().rposition(|inner| inner.role == Role::Thread && inner.extent != Some(1));
        let own: Vec<_> = (threads..loops.len()).filter(|&at| !loops[at].role.is_concurrent()).collect();
        let between_barriers = threads > 0 && loops[threads].barrier;
        let across = neighbours.map(|at| displacements(statement, scope + at));
        let along = std::cell::LazyCell::new(|| own.last().map(|at| displacements(statement, scope + at)));
        // A warp's narrow elements fill so few sectors that their neighbours along the row take twice as many.
        let reads = statement.touches().into_iter().filter(|touch| touch.array == array && !touch.writes);
        let columns: Vec<_> = reads.filter_map(|touch| touch.access.element.outputs().pop()).collect();
        let straddles = bytes < 4 && columns.iter().any(|it| it.sub(&columns[0]).as_constant() != Some(0));
        for (at, touch) in statement.touches().into_iter().enumerate().filter(|(_, touch)| touch.array == array) {
            (!touch.conditional && touch.access.atomic.is_none()).then_some(())?;
            let across = across.as_ref().map_or(Some(vec![0]), |all| constant(&all[at]));
            let is_still = |step: &[i64]| step.iter().all(|&by| by == 0);
            let walks = || along.as_ref().is_some_and(|all| !constant(&all[at]).is_some_and(|step| is_still(&step)));
            let gains = between_barriers
                || match across.as_deref() {
                    Some(step) if is_still(step) => walks(),
                    Some([rows @ .., by]) => !is_still(rows) || by.abs() * bytes > VECTOR_BYTES || straddles,
                    _ => false,
                };
            found.push((statement, number, touch, across, gains));
        }
    }
    found.iter().any(|&(.., gains)| gains).then_some(())?;
    let each = found.into_iter().map(|(statement, number, touch, across, gains)| {
        let located = statement.schedule(scope).flat_range_product(&touch.elements).intersect_params(&scop.assumed);
        let footprint = footprint(&located, scope).detect_equalities().coalesce();
        let commutes = statement.commuting_update().is_some();
        Use {
            statement,
            number,
            position: touch.position,
            writes: touch.writes,
            commutes,
            located,
            footprint,
            across,
            gains,
        }
    });
    Some(each.collect())
}
