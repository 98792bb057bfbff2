//! Chooses the next loops for a cycle of statements.

use crate::Goal;
use hedra_deps::{Dependences, Row, own_element};
use hedra_isl::{Map, PwAff, Set, UnionMap, UnionSet, attempt, outermost_band};
use hedra_poly::{Array, Statement};
use indexmap::IndexMap;

/// isl's scheduler is one candidate among several, so it gets a small share of the budget.
const SCHEDULER_BUDGET: u64 = 400_000;
/// Each of its steps slows with the number of unknowns: the dimensions of all statements together.
const MOST_UNKNOWNS: usize = 24;
/// Time and three dimensions of space. In deeper nests its integer cuts can pile up for minutes.
const MOST_DEPTH: usize = 4;

#[derive(Clone)]
pub struct Group<'a> {
    pub statements: Vec<Statement>,
    /// Those that the loops so far do not carry.
    pub dependences: Dependences,
    /// The arrays that privatising made, if their users are still to be kept together.
    pub expanded: &'a [String],
    /// The declarations of the arrays, if they are known.
    pub arrays: Option<&'a IndexMap<String, Array>>,
    /// For each statement, the pairs of its instances that the loops so far do not tell apart.
    ties: Vec<Map>,
    pub assumed: &'a Set,
}

fn narrow(ties: &[Map], row: &[PwAff]) -> Vec<Map> {
    ties.iter().zip(row).map(|(pairs, value)| pairs.intersect(&value.eq_map(value))).collect()
}

fn separates(ties: &Map, value: &PwAff) -> bool {
    !ties.is_disjoint(&value.lt_map(value))
}

fn is_settled(ties: &Map) -> bool {
    ties.is_subset(&ties.domain().universe().identity())
}

impl<'a> Group<'a> {
    pub fn new(statements: Vec<Statement>, dependences: Dependences, assumed: &'a Set) -> Self {
        let tied = |statement: &Statement| {
            let times = statement.schedule(statement.time.len()).intersect_params(assumed);
            times.meets(&times)
        };
        Self {
            ties: statements.iter().map(tied).collect(),
            statements,
            dependences,
            assumed,
            expanded: &[],
            arrays: None,
        }
    }

    /// Some of the statements.
    pub fn part(&self, members: &[usize]) -> Self {
        Self {
            statements: members.iter().map(|&member| self.statements[member].clone()).collect(),
            ties: members.iter().map(|&member| self.ties[member].clone()).collect(),
            dependences: self.dependences.among(members),
            ..*self
        }
    }

    pub fn components(&self) -> Vec<Vec<usize>> {
        self.dependences.components(self.statements.len())
    }

    pub fn has_loops_left(&self) -> bool {
        !self.ties.iter().all(is_settled)
    }

    /// Returns, for each loop of the original order, whether it is parallel. The innermost may have a reduction.
    pub fn get_parallel_dimensions(&self) -> Vec<bool> {
        let (depth, ordering) = (self.statements[0].domain.rank(), self.dependences.without_commuting());
        let loops = self.written_rows().into_iter().skip(1).step_by(2).zip(1..);
        loops.map(|(row, level)| if level == depth { &ordering } else { &self.dependences }.is_parallel(&row)).collect()
    }

    /// This group in one iteration of a new loop.
    pub fn inside(mut self, row: &Row) -> Self {
        self.statements.iter_mut().zip(row).for_each(|(statement, value)| statement.time.push(value.clone()));
        Self { dependences: self.dependences.within(row), ties: narrow(&self.ties, row), ..self }
    }

    /// The dimensions of the original order.
    pub fn written_rows(&self) -> Vec<Row> {
        let orders: Vec<_> = self.statements.iter().flat_map(|statement| &statement.order).map(Map::outputs).collect();
        let at = |dimension: usize| {
            let value = |(order, statement): (&Vec<PwAff>, &Statement)| {
                order.get(dimension).cloned().unwrap_or_else(|| statement.domain.constant(0))
            };
            orders.iter().zip(&self.statements).map(value).collect()
        };
        (0..orders.iter().map(Vec::len).max().unwrap_or(0)).map(at).collect()
    }

    /// Each statement's innermost counter. It turns a dot product with a last step into a sweep of updates.
    fn innermost_row(&self) -> Row {
        let innermost = |statement: &Statement| {
            let counters = statement.order.iter().flat_map(Map::outputs).filter(|value| !value.is_cst());
            counters.last().unwrap_or_else(|| statement.domain.constant(0))
        };
        self.statements.iter().map(innermost).collect()
    }

    /// The subscripts of what each statement writes, if all have as many.
    fn subscript_rows(&self) -> Option<Vec<Row>> {
        let subscripts: Vec<_> = self.statements.iter().map(own_element).collect::<Option<_>>()?;
        let rank = Some(subscripts[0].len()).filter(|&rank| subscripts.iter().all(|other| other.len() == rank))?;
        Some((0..rank).map(|dimension| subscripts.iter().map(|all| all[dimension].clone()).collect()).collect())
    }

    /// Those subscripts, if every one of them, or its negation, is a legal loop.
    pub fn owner_rows(&self) -> Option<Vec<Row>> {
        let legal = |row: Row| {
            let signed = |sign| row.iter().map(|value| value.scale(sign)).collect::<Row>();
            [1, -1].into_iter().map(signed).find(|row| self.dependences.allows(row))
        };
        Some(self.permutable(self.subscript_rows()?.into_iter().map(legal).collect::<Option<_>>()?))
    }

    /// `time`, and the subscripts of what each statement writes, skewed by it: the band of a stencil.
    fn skewed_rows(&self, time: &Row) -> Option<Vec<Row>> {
        let space = self.subscript_rows()?.into_iter().map(|row| self.dependences.skewed(&row, time));
        let rows = self.permutable([Some(time.clone())].into_iter().chain(space).collect::<Option<_>>()?);
        self.is_complete(&rows).then_some(rows)
    }

    fn scheduler_rows(&self) -> Vec<Row> {
        let find = || {
            let instances: UnionSet = self.statements.iter().map(|statement| statement.domain.remove_divs()).collect();
            let dependences: UnionMap =
                self.dependences.ordering().map(|dependence| dependence.pairs.remove_divs()).collect();
            let in_order = |parts: Vec<PwAff>| {
                let part_for = |statement: &Statement| {
                    let part = parts.iter().find(|part| part.domain().name() == statement.domain.name())?;
                    part.pieces().pop().map(|(_, value)| value)
                };
                self.statements.iter().map(part_for).collect::<Option<Row>>()
            };
            outermost_band(&instances, self.assumed, &dependences)
                .iter()
                .filter_map(|row| in_order(row.parts()))
                .collect()
        };
        let ranks = || self.statements.iter().map(|statement| statement.domain.rank());
        let rows = (ranks().sum::<usize>() <= MOST_UNKNOWNS && ranks().all(|rank| rank <= MOST_DEPTH))
            .then(|| attempt(SCHEDULER_BUDGET, find).ok());
        self.permutable(rows.flatten().unwrap_or_default())
    }

    /// The candidates that are legal here and that each tell some more instances apart.
    fn permutable(&self, candidates: Vec<Row>) -> Vec<Row> {
        let mut ties = self.ties.clone();
        let useful = |row: &Row| {
            let useful =
                ties.iter().zip(row).any(|(pairs, value)| separates(pairs, value)) && self.dependences.allows(row);
            if useful {
                ties = narrow(&ties, row);
            }
            useful
        };
        candidates.into_iter().filter(useful).collect()
    }

    fn is_complete(&self, rows: &[Row]) -> bool {
        rows.iter().fold(self.ties.clone(), |ties, row| narrow(&ties, row)).iter().all(is_settled)
    }

    /// The next loops, which are permutable; none if the group is one statement that needs no more.
    pub fn band(&self, goal: Goal) -> Vec<Row> {
        if matches!(&self.ties[..], [only] if is_settled(only)) {
            return Vec::new();
        }
        let written = self.permutable(self.written_rows());
        let mut rows = match goal {
            Goal::Tiles => self.widest(written),
            Goal::Parallel => self.most_parallel(written, MOST_DEPTH),
            Goal::Sweeps => {
                let mut steps = self.statements.iter().flat_map(|statement| &statement.body);
                self.most_parallel(written, if steps.any(|step| step.kind.is_float()) { 2 } else { 0 })
            }
        };
        rows.sort_by_cached_key(|row| !self.dependences.is_parallel(row));
        if rows.is_empty() {
            // The first dimension of the original order that carries anything is always legal.
            let carries = |row: &Row| {
                self.dependences
                    .ordering()
                    .any(|edge| !edge.pairs.is_disjoint(&row[edge.source].lt_map(&row[edge.sink])))
            };
            rows.extend(self.written_rows().into_iter().find(carries));
        }
        rows
    }

    fn widest(&self, written: Vec<Row>) -> Vec<Row> {
        if self.is_complete(&written) {
            return written;
        }
        if let Some(owner) = self.owner_rows().filter(|rows| !rows.is_empty()) {
            return owner;
        }
        if written.iter().any(|row| self.dependences.is_parallel(row)) {
            return written;
        }
        let rows = written.first().and_then(|time| self.skewed_rows(time)).unwrap_or_else(|| self.scheduler_rows());
        if rows.len() > written.len() { rows } else { written }
    }

    fn parallel_rows(&self, rows: Vec<Row>) -> Vec<Row> {
        rows.into_iter().filter(|row| self.dependences.is_parallel(row)).collect()
    }

    /// Whether, inside a loop, each of the deepest statements has a parallel loop.
    fn frees(&self, row: &Row) -> bool {
        let depth = |group: &Self| group.statements.iter().map(|statement| statement.domain.rank()).max();
        let is_parallel = |part: &Self| !part.parallel_rows(part.permutable(part.written_rows())).is_empty();
        let inner = self.clone().inside(row);
        inner
            .components()
            .iter()
            .map(|members| inner.part(members))
            .filter(|part| depth(part) == depth(self))
            .all(|part| is_parallel(&part))
    }

    /// How many loops of the original order it takes to tell each statement's instances apart.
    fn loops_left(&self) -> usize {
        let mut ties = self.ties.clone();
        let is_needed = |row: &&Row| {
            let needed = ties.iter().zip(*row).any(|(pairs, value)| separates(pairs, value));
            ties = narrow(&ties, row);
            needed
        };
        self.written_rows().iter().filter(is_needed).count()
    }

    /// Up to `diagonals` loops may be summed into one.
    fn most_parallel(&self, mut written: Vec<Row>, diagonals: usize) -> Vec<Row> {
        let parallel = self.parallel_rows(written.clone());
        if !parallel.is_empty() || (written.len() == 1 && self.is_complete(&written)) {
            return if parallel.is_empty() { written } else { parallel };
        }
        let mut candidates = self.permutable(vec![self.innermost_row()]).into_iter().chain(written.clone());
        if let Some(row) = candidates.find(|row| self.frees(row)) {
            return vec![row];
        }
        // With no loop free, the points of each diagonal of a permutable band are independent.
        let sums_in_plane = || {
            diagonals > 0
                && self.statements.iter().any(|statement| statement.update().is_some())
                && self.subscript_rows().is_some_and(|rows| rows.len() == 2)
                && self.loops_left() == 3
                && !self.is_complete(&written)
        };
        if (self.loops_left() <= diagonals || sums_in_plane())
            && let [first, rest @ ..] = &self.widest(written.clone())[..]
            && !rest.is_empty()
        {
            let sum = |all: Row, row: &Row| all.iter().zip(row).map(|(a, b)| a.add(b)).collect();
            let diagonal = rest.iter().fold(first.clone(), sum);
            if self.frees(&diagonal) {
                return vec![diagonal];
            }
        }
        written.truncate(1);
        written
    }
}
