//! The box around a set, at run time.

use hedra_bridge::{Builder, Value};
use hedra_isl::{Dim, Expr, Set};
use hedra_poly::{Arith, Bindings, Scalar, Scop, Storage, Target};
use indexmap::IndexMap;

/// More pieces are measured one by one: which is the least can depend on the parameters in exponentially many ways.
const MOST_PIECES: usize = 3;

#[derive(Clone)]
pub struct Footprint {
    /// Whether the set has a point. If not, the ranges mean nothing.
    pub touched: Value,
    /// The least and greatest value of each dimension.
    pub ranges: Vec<[Value; 2]>,
    pub written: bool,
    /// The set, unless it is unknown.
    pub points: Option<Set>,
}

impl Footprint {
    pub fn of(b: Builder, bindings: &Bindings, points: &Set, assumed: &Set) -> Self {
        let points = points.intersect_params(assumed).coalesce();
        let (touched, rank) = (points.params().coalesce(), points.rank());
        let ends = |values: &Set, context: &Set| {
            [values.dim_min(0), values.dim_max(0)].map(|end| bindings.value(b, &Expr::of_function(&end, context)))
        };
        let range = |dimension: usize| {
            let values = points.along(dimension).coalesce();
            if values.piece_count() <= MOST_PIECES {
                return ends(&values, &touched);
            }
            values.pieces().iter().fold([b.int(i64::MAX), b.int(i64::MIN)], |[least, greatest], piece| {
                let exists = piece.params();
                let ([first, last], exists) = (ends(piece, &exists), bindings.test(b, &Expr::of_set(&exists, assumed)));
                [b.select(exists, b.min(least, first), least), b.select(exists, b.max(greatest, last), greatest)]
            })
        };
        Self {
            touched: bindings.test(b, &Expr::of_set(&touched.gist(assumed), assumed)),
            ranges: (0..rank).map(range).collect(),
            written: false,
            points: Some(points),
        }
    }

    /// The footprint of each array that has no declared size and is accessed.
    pub fn of_arrays(b: Builder, bindings: &Bindings, scop: &Scop) -> IndexMap<String, Self> {
        let mut accessed: IndexMap<String, (Set, bool)> = IndexMap::new();
        for statement in scop.statements() {
            for touch in statement.touches() {
                // What a buffer is filled from, the statement that reads the buffer names more simply.
                let original = touch.access.original().intersect_domain(&statement.domain);
                let of_program = |map: &hedra_isl::Map| {
                    map.name(Dim::Out)
                        .and_then(|name| scop.arrays.get(&name))
                        .is_some_and(|array| array.storage == Storage::Program)
                };
                let maps = [
                    Some(original).filter(of_program),
                    Some(touch.elements).filter(|map| touch.access.was.is_some() || !of_program(map)),
                ];
                for map in maps.into_iter().flatten().filter(|_| statement.order.is_some()) {
                    let name = map.name(Dim::Out).unwrap_or_default();
                    if scop.arrays[&name].storage == Storage::Program || scop.arrays[&name].sizes.contains(&None) {
                        let elements =
                            if scop.target == Target::Gpu { map.range().without_needless_divs() } else { map.range() };
                        let entry = accessed.entry(name).or_insert_with(|| (elements.empty(), false));
                        *entry = (entry.0.union(&elements).coalesce(), entry.1 || touch.writes);
                    }
                }
            }
        }
        let measure =
            |(name, (points, written))| (name, Self { written, ..Self::of(b, bindings, &points, &scop.assumed) });
        accessed.into_iter().map(measure).collect()
    }

    /// The size of the box, if its points are `element`s.
    pub fn bytes(&self, b: Builder, element: Scalar) -> Value {
        let extents = (0..self.ranges.len()).map(|dimension| self.extent(b, dimension));
        b.saturating_product(extents.chain([b.int(element.bytes())]))
    }

    /// How many values a dimension spans.
    pub fn extent(&self, b: Builder, dimension: usize) -> Value {
        let [least, greatest] = self.ranges[dimension];
        b.select(self.touched, b.add(b.sub(greatest, least), b.int(1)), b.int(0))
    }
}
