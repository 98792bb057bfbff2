//! The points that a stencil's arrays share: where each array starts, and which dimensions wrap around.

use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Array, Statement, Touch};
use indexmap::{IndexMap, IndexSet};

/// How far a neighbour may be, and beyond what distance it may rather be a near one across the border.
const FARTHEST: i64 = 64;
const NEAR: i64 = 8;

/// The points of a dimension that wraps around. Like an origin, each is a function of the parameters.
pub struct Period {
    pub first: PwAff,
    pub last: PwAff,
}

pub struct Grid {
    /// The arrays that the statements write.
    pub written: IndexSet<String>,
    /// For each array that follows the grid, its element at the point zero.
    origins: IndexMap<String, Vec<PwAff>>,
    pub periods: Vec<Option<Period>>,
    assumed: Set,
    /// The parameters for which the accesses that might go beyond a period end exactly where it does.
    inside: Set,
}

/// Some instances, and along one dimension the point that each accesses and its own.
type Use<'a> = (&'a Set, [&'a PwAff; 2]);

fn touched(uses: &[Use]) -> Option<Set> {
    let points = uses.iter().flat_map(|(domain, points)| points.map(|point| domain.apply(&point.to_map())));
    points.reduce(|all, some| all.union(&some).coalesce()).filter(Set::is_bounded)
}

impl Period {
    fn around(uses: &[Use]) -> Option<Self> {
        let points = touched(uses)?;
        Some(Self { first: one_piece(&points.dim_min(0))?, last: one_piece(&points.dim_max(0))? })
    }

    fn length(&self) -> PwAff {
        self.last.sub(&self.first).offset(1)
    }
}

/// The one expression that `function` has, for all arguments.
pub fn one_piece(function: &PwAff) -> Option<PwAff> {
    let function = function.coalesce();
    let [(_, value)] = <[_; 1]>::try_from(function.gist(&function.domain()).coalesce().pieces()).ok()?;
    Some(value)
}

fn magnitude(function: &PwAff) -> Option<i64> {
    let (least, greatest) = function.bounds();
    Some(least?.abs().max(greatest?.abs()))
}

/// The median of those that are constants, or else of those that are a constant away from the first.
fn middle(values: &[PwAff]) -> Option<PwAff> {
    let first = values.first()?;
    let base = if values.iter().any(PwAff::is_cst) { first.sub(first) } else { first.clone() };
    let mut distances: Vec<_> = values.iter().filter_map(|value| value.sub(&base).as_constant()).collect();
    distances.sort();
    Some(base.offset(0.clamp(*distances.get(distances.len().checked_sub(1)? / 2)?, distances[distances.len() / 2])))
}

impl Grid {
    pub fn find(statements: &[&Statement], arrays: &IndexMap<String, Array>, assumed: &Set) -> Option<Self> {
        // Moving an array by a constant shortens the reach, but on a torus it would move the border too.
        match Self::with_origins(statements, arrays, assumed, false) {
            Some(torus) if torus.periods.iter().any(Option::is_some) => Some(torus),
            plain => Self::with_origins(statements, arrays, assumed, true).or(plain),
        }
    }

    fn with_origins(
        statements: &[&Statement],
        arrays: &IndexMap<String, Array>,
        assumed: &Set,
        moves: bool,
    ) -> Option<Self> {
        let touches = || statements.iter().flat_map(|statement| statement.touches());
        let written: IndexSet<_> = touches().filter(|touch| touch.writes).map(|touch| touch.array).collect();
        let rank = Some(arrays[written.first()?].rank()).filter(|rank| (1..=3).contains(rank))?;
        let suits = |name: &String| arrays[name].rank() == rank && !arrays[name].has_cells();
        (written.iter().all(suits) && statements.iter().any(|statement| statement.time.len() > rank)).then_some(())?;

        let zero = Set::new("{ [] }").constant(0).on_params();
        let origins = [(written[0].clone(), vec![zero; rank])].into();
        let mut grid =
            Self { written, origins, periods: Vec::new(), assumed: assumed.clone(), inside: assumed.universe() };
        let mut waiting: IndexSet<_> = grid.written.iter().skip(1).cloned().collect();
        while !waiting.is_empty() {
            let (name, origin) =
                waiting.iter().find_map(|name| Some((name.clone(), grid.origin(name, statements, moves)?)))?;
            waiting.shift_remove(&name);
            grid.origins.insert(name, origin);
        }
        let inputs: IndexSet<_> = touches().map(|touch| touch.array).filter(suits).collect();
        for name in inputs.difference(&grid.written) {
            let origin = grid.origin(name, statements, moves);
            grid.origins.extend(origin.map(|origin| (name.clone(), origin)));
        }

        let mut uses = Vec::new();
        for &statement in statements {
            let own = grid.own_point(statement)?;
            for touch in statement.touches().iter().filter(|touch| grid.written.contains(&touch.array)) {
                uses.push((statement.domain.intersect_params(assumed), grid.point(touch.access)?, own.clone()));
            }
        }
        for at in 0..rank {
            let along: Vec<_> = uses.iter().map(|(domain, point, own)| (domain, [&point[at], &own[at]])).collect();
            let is_within = |most: i64, period: Option<&Period>, (domain, [point, own]): &Use| {
                shortest(&point.sub(own), domain, period).as_ref().and_then(magnitude).is_some_and(|by| by <= most)
            };
            let far: Vec<_> = along.iter().filter(|access| !is_within(NEAR, None, access)).copied().collect();
            // Sweeps may have sizes that are not known to be equal, and then those that wrap give the period.
            let mut periods =
                [&along, &far].into_iter().filter(|_| !far.is_empty()).filter_map(|it| Period::around(it));
            let period = periods.find(|period| far.iter().all(|access| is_within(NEAR, Some(period), access)));
            if let Some(period) = &period {
                for points in along.iter().map(|&access| touched(&[access])) {
                    let (least, greatest) = points.map(|points| (points.dim_min(0), points.dim_max(0)))?;
                    for room in [least.sub(&period.first), period.last.sub(&greatest)] {
                        if !room.neg().offset(-1).nonneg_set().is_disjoint(assumed) {
                            grid.inside = grid.inside.subtract(&room.non_zero_set().gist(assumed)).coalesce();
                        }
                    }
                }
            }
            (period.is_some() || far.iter().all(|access| is_within(FARTHEST, None, access))).then_some(())?;
            grid.periods.push(period);
        }
        Some(grid)
    }

    pub fn rank(&self) -> usize {
        self.origins[0].len()
    }

    /// An origin that puts the array's elements amid those of known arrays that they are computed from, or with.
    fn origin(&self, name: &str, statements: &[&Statement], moves: bool) -> Option<Vec<PwAff>> {
        let mut choices = vec![Vec::new(); self.rank()];
        for statement in statements {
            let (touches, domain) = (statement.touches(), statement.domain.intersect_params(&self.assumed));
            let pairs = touches.iter().flat_map(|own| touches.iter().map(move |other| (own, other)));
            for (own, other) in pairs.filter(|(own, other)| own.array == name && (own.writes || other.writes)) {
                let points = self.point(other.access).into_iter().flatten().zip(own.access.element.outputs());
                for ((point, subscript), choices) in points.zip(&mut choices) {
                    let distance = one_piece(&subscript.sub(&point).intersect_domain(&domain));
                    let distance = distance.filter(|distance| !distance.involves_dims(Dim::In, 0, domain.rank()));
                    choices.extend(distance.map(|distance| distance.on_params()));
                }
            }
        }
        let origins = choices.iter().map(|choices| middle(choices));
        origins.map(|origin| origin.map(|it| if it.is_cst() && !moves { it.sub(&it) } else { it })).collect()
    }

    fn point(&self, access: &hedra_poly::Access) -> Option<Vec<PwAff>> {
        let (origin, instances) = (self.origins.get(&access.array())?, access.element.domain());
        Some(access.element.outputs().iter().zip(origin).map(|(at, origin)| at.sub(&origin.on(&instances))).collect())
    }

    /// The point whose element each instance writes.
    pub fn own_point(&self, statement: &Statement) -> Option<Vec<PwAff>> {
        self.point(statement.body.iter().find(|step| step.is_store())?.access()?)
    }

    /// How far an access is from the point `own`, across the border if that is nearer. `None` if it may be far.
    pub fn offsets(&self, touch: &Touch, own: &[PwAff]) -> Option<Vec<PwAff>> {
        let domain = touch.elements.domain().intersect_params(&self.assumed);
        let offset = |((point, own), period): ((&PwAff, &PwAff), &Option<Period>)| {
            let offset = shortest(&point.sub(own), &domain, period.as_ref())?;
            let (least, greatest) = offset.bounds();
            let most = if least == greatest { FARTHEST } else { NEAR };
            (magnitude(&offset)? <= if touch.writes { 0 } else { most }).then_some(())?;
            Some(if least == greatest { domain.constant(least?) } else { offset })
        };
        let point = self.point(touch.access)?;
        let offsets: Vec<_> = point.iter().zip(own).zip(&self.periods).map(offset).collect::<Option<_>>()?;
        // An access that goes beyond the period does not wrap.
        let moved: Vec<_> = own.iter().zip(&offsets).map(|(own, offset)| own.add(offset)).collect();
        let mut pairs = self.wrapped(&moved, &domain).into_iter().zip(&point);
        pairs.all(|(wrapped, point)| domain.is_subset(&wrapped.eq_set(point))).then_some(offsets)
    }

    /// { array[point] -> array[element] }
    pub fn elements(&self, name: &str) -> Map {
        let points = Set::new("{ [] }").add_dims(Dim::Out, self.rank()).named(name);
        let subscripts =
            (0..).zip(&self.origins[name]).map(|(at, origin)| points.coordinate(at).add(&origin.on(&points)));
        Map::from_outputs(&points, &subscripts.collect::<Vec<_>>()).named(Dim::Out, name)
    }

    /// The points that those of `point` stand for, which may be up to a period beyond the border.
    pub fn wrapped(&self, point: &[PwAff], domain: &Set) -> Vec<PwAff> {
        let wrap = |(value, period): (&PwAff, &Option<Period>)| {
            let Some(period) = period else { return value.clone() };
            let [first, last, length] = [&period.first, &period.last, &period.length()].map(|it| it.on(domain));
            let inside = value.intersect_domain(&first.le_set(value).intersect(&value.le_set(&last)));
            let below = value.add(&length).intersect_domain(&value.lt_set(&first));
            let above = value.sub(&length).intersect_domain(&last.lt_set(value).subtract(&below.domain()));
            inside.union_add(&below).union_add(&above)
        };
        point.iter().zip(&self.periods).map(wrap).collect()
    }

    /// The parameters for which the period of each dimension holds all accesses, and is at least `least`.
    pub fn holding(&self, least: impl Fn(usize) -> i64) -> Set {
        let holds =
            |(at, period): (usize, &Option<Period>)| Some(period.as_ref()?.length().offset(-least(at)).nonneg_set());
        self.periods.iter().enumerate().filter_map(holds).fold(self.inside.clone(), |all, one| all.intersect(&one))
    }
}

/// `distance` on `domain`, with each piece moved by a period if that shortens it. `None` if it has no bound.
fn shortest(distance: &PwAff, domain: &Set, period: Option<&Period>) -> Option<PwAff> {
    let distance = distance.intersect_domain(domain);
    let Some(length) = period.map(|period| period.length().on(domain)) else { return Some(distance) };
    let piece = |(part, value): (Set, PwAff)| {
        let moved = [0, -1, 1].map(|turns| value.add(&length.scale(turns)).intersect_domain(&part));
        let bounded = moved.into_iter().filter_map(|moved| Some((magnitude(&moved)?, moved)));
        Some(bounded.min_by_key(|(magnitude, _)| *magnitude)?.1)
    };
    let pieces = distance.pieces().into_iter().filter(|(part, _)| !part.is_empty());
    pieces.map(piece).reduce(|all, one| Some(all?.union_add(&one?)))?
}
