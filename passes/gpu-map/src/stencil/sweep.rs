//! The statements of a time loop, each as one pass over the points of a grid in each step.

use super::grid::{Grid, one_piece};
use hedra_deps::Dependences;
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Instruction, Loop, Node, Operation, Statement};
use indexmap::IndexMap;

/// The most iterations of a loop over colours or stages, and the most layers of an array.
pub const FEW: i64 = 8;

/// A statement whose instances do not depend on each other within a step.
pub struct Sweep {
    pub name: String,
    /// Its instances are [step, point..].
    pub statement: Statement,
    /// For the position of each access that follows the grid, how far that is from the point.
    pub offsets: IndexMap<usize, Vec<PwAff>>,
}

/// The statements of one iteration of `time` in their order, if none depends on itself there. A short loop that would,
/// as over red and black, is unrolled.
pub fn statements(time: &Loop, assumed: &Set) -> Option<Vec<Statement>> {
    let is_parallel = |statement: &Statement| Dependences::between(&[statement], 1, assumed).iter().next().is_none();
    let mut all = Vec::new();
    for node in &time.body {
        match (node, &node.statements()[..]) {
            (_, [only]) if is_parallel(only) => all.push((*only).clone()),
            (Node::Loop(short), inside) if short.body.len() == inside.len() => {
                let values = values_at(inside, 1, assumed);
                let (least, greatest) = values.coordinate(0).intersect_domain(&values).bounds();
                for value in Some(least?..=greatest?).filter(|all| all.end() - all.start() < FEW)? {
                    for statement in inside {
                        let turn = statement.time[1].eq_set(&statement.domain.constant(value));
                        let part = Statement { domain: statement.domain.intersect(&turn), ..(*statement).clone() };
                        let name = format!("{}_turn{}", part.name(), value - least?);
                        all.push(
                            Some(part.reindexed(&part.domain.identity().named(Dim::In, &name))).filter(is_parallel)?,
                        );
                    }
                }
            }
            _ => return None,
        }
    }
    all.retain(|statement| !statement.domain.intersect_params(assumed).is_empty());
    Some(all)
}

fn values_at(statements: &[&Statement], level: usize, assumed: &Set) -> Set {
    let values = statements.iter().map(|statement| statement.domain.apply(&statement.time[level].to_map()));
    values.reduce(|all, some| all.union(&some)).expect("a loop has a body").intersect_params(assumed).coalesce()
}

/// { [value of the time loop] -> [step] }
pub fn steps(statements: &[&Statement], assumed: &Set) -> Map {
    let values = values_at(statements, 0, assumed);
    let first = one_piece(&values.dim_min(0)).map_or(values.constant(0), |first| first.on(&values));
    values.coordinate(0).sub(&first).to_map()
}

/// The same points as a box and the strides in it. A loop with a step leaves divisions in the bounds too.
fn as_box(points: &Set, assumed: &Set) -> Option<Set> {
    let (loose, mut tight) = (points.remove_divs(), points.strides().intersect_params(assumed));
    (!loose.is_subset(points) && loose.is_bounded()).then_some(())?;
    for at in 0..points.rank() {
        let [least, greatest] = [loose.dim_min(at), loose.dim_max(at)].map(|end| Some(one_piece(&end)?.on(points)));
        for room in [points.coordinate(at).sub(&least?), greatest?.sub(&points.coordinate(at))] {
            tight = tight.intersect(&room.offset(-room.intersect_domain(points).bounds().0?).nonneg_set());
        }
    }
    Some(tight.coalesce()).filter(|tight| tight.is_equal(points))
}

impl Sweep {
    pub fn of(original: &Statement, steps: &Map, grid: &Grid, assumed: &Set) -> Option<Self> {
        let point = Map::from_outputs(&original.domain, &grid.own_point(original)?);
        let place = original.time[0].to_map().then(steps).flat_range_product(&point);
        let place =
            Some(place.intersect_domain(&original.domain).intersect_params(assumed)).filter(Map::is_injective)?;
        let mut statement = Statement { order: None, time: Vec::new(), ..original.clone() }.reindexed(&place.reverse());
        statement.domain = as_box(&statement.domain, assumed).unwrap_or(statement.domain);
        let own: Vec<_> = (1..=grid.rank()).map(|at| statement.domain.coordinate(at)).collect();
        let mut offsets = IndexMap::new();
        for touch in statement.touches() {
            match grid.offsets(&touch, &own).filter(|_| touch.access.was.is_none()) {
                Some(found) => drop(offsets.insert(touch.position, found)),
                None if grid.written.contains(&touch.array) => return None,
                None => {}
            }
        }
        Some(Self { name: original.name(), statement, offsets })
    }

    /// Takes in a sweep that does the same at other points, as borders do.
    pub fn absorbs(&mut self, other: &Self) -> bool {
        let (own, theirs) = (&self.statement, &other.statement);
        let is_alike = own.body.len() == theirs.body.len() && self.offsets.keys().eq(other.offsets.keys());
        if !is_alike || !own.domain.is_disjoint(&theirs.domain) {
            return false;
        }
        let joined = |a: &PwAff, b: &PwAff| match a.is_equal(b) {
            true => a.clone(),
            false => a.intersect_domain(&own.domain).union_add(&b.intersect_domain(&theirs.domain)).coalesce(),
        };
        let either = |(a, b): (&Instruction, &Instruction)| {
            use Operation::*;
            let mut either = Some(a).filter(|a| a.operands == b.operands && a.kind == b.kind)?.clone();
            match (&mut either.operation, &b.operation) {
                (Load(a), Load(b)) | (Store(a), Store(b)) if a.array() == b.array() && a.was.is_none() => {
                    let others = b.element.intersect_domain(&theirs.domain);
                    a.element = a.element.intersect_domain(&own.domain).union(&others).coalesce();
                }
                (Value(a), Value(b)) => *a = joined(a, b),
                (Constant(a), Constant(b)) if a == b => {}
                (Pure { name: a, predicate: x }, Pure { name: b, predicate: y }) if a == b && x == y => {}
                (Call { callee: a, sets_errno: x }, Call { callee: b, sets_errno: y }) if a == b && x == y => {}
                (DomainError, DomainError) => {}
                _ => return None,
            }
            Some(either)
        };
        let Some(body) = own.body.iter().zip(&theirs.body).map(either).collect() else { return false };
        for (a, b) in self.offsets.values_mut().flatten().zip(other.offsets.values().flatten()) {
            *a = joined(a, b);
        }
        self.statement = Statement { domain: own.domain.union(&theirs.domain).coalesce(), body, ..own.clone() };
        true
    }

    /// { [step] -> point } for the access at `position`, if that follows the grid.
    pub fn touched(&self, position: usize, grid: &Grid) -> Option<Map> {
        let domain = &self.statement.domain;
        let point: Vec<_> =
            (1..).zip(self.offsets.get(&position)?).map(|(at, by)| domain.coordinate(at).add(by)).collect();
        let points = Map::from_outputs(domain, &grid.wrapped(&point, domain)).intersect_domain(domain);
        Some(points.project_out(Dim::In, 1, grid.rank()).coalesce())
    }

    /// The array at each position in `offsets`, with how far the access reaches below and above in each dimension.
    pub fn reaches(&self) -> impl Iterator<Item = (String, Vec<[i64; 2]>)> {
        let ends = |offset: &PwAff| match offset.bounds() {
            (Some(least), Some(greatest)) => [-least, greatest],
            _ => unreachable!("offsets are bounded"),
        };
        self.offsets.iter().filter_map(move |(&position, offsets)| {
            Some((self.statement.body[position].access()?.array(), offsets.iter().map(ends).collect()))
        })
    }
}
