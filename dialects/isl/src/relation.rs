//! Integer sets and relations. The methods keep isl's names; see its manual.

use crate::PwAff;
use crate::ffi::{Dim, Space, c_string, list, methods, object, textual};
use crate::function::{Aff, PwMultiAff};
use std::ffi::CStr;

textual!(Set, "set");
textual!(Map, "map");
textual!(UnionSet, "union_set");
textual!(UnionMap, "union_map");
object!(BasicSet, "basic_set");
list!(BasicSetList, "basic_set_list", BasicSet);
object!(Constraint, "constraint");
list!(ConstraintList, "constraint_list", Constraint);
list!(MapList, "map_list", Map);

macro_rules! coalescing {
    ($($name:ident),*) => {$(
        impl $name {
            /// The same points in fewer pieces. isl 0.27 fails on a few valid inputs, which stay as they are.
            pub fn coalesce(&self) -> Self {
                self.try_coalesce().unwrap_or_else(|| self.clone())
            }
        }
    )*};
}
coalescing!(Set, Map, UnionMap);

methods!(BasicSet, "set", take { fn to_set() -> Set = "from_basic_set"; });

methods!(BasicSet, "basic_set", keep { fn get_constraint_list() -> ConstraintList; });
methods!(Constraint, "constraint", keep {
    fn get_aff() -> Aff;
    fn is_equality() -> bool;
});

methods!(Set, "set", take {
    pub fn intersect(other: &Set) -> Set;
    pub fn intersect_params(parameters: &Set) -> Set;
    pub fn union(other: &Set) -> Set;
    pub fn subtract(other: &Set) -> Set;
    pub fn complement() -> Set;
    pub fn params() -> Set;
    pub fn gist(context: &Set) -> Set;
    pub fn gist_params(context: &Set) -> Set;
    fn try_coalesce() -> Option<Set> = "coalesce";
    pub fn detect_equalities() -> Set;
    pub fn remove_redundancies() -> Set;
    pub fn remove_divs() -> Set;
    pub fn compute_divs() -> Set;
    pub fn make_disjoint() -> Set;
    pub fn drop_unused_params() -> Set;
    pub fn project_out(kind: Dim, first: usize, count: usize) -> Set;
    pub fn eliminate(kind: Dim, first: usize, count: usize) -> Set;
    pub fn add_dims(kind: Dim, count: usize) -> Set;
    pub fn fix(kind: Dim, position: usize, value: i64) -> Set = "fix_val";
    pub fn lower_bound(kind: Dim, position: usize, value: i64) -> Set = "lower_bound_val";
    pub fn upper_bound(kind: Dim, position: usize, value: i64) -> Set = "upper_bound_val";
    pub fn apply(map: &Map) -> Set;
    pub fn identity() -> Map;
    pub fn unwrap() -> Map;
    pub fn flatten() -> Set;
    pub fn lexmin() -> Set;
    pub fn lexmax() -> Set;
    /// The least value of a dimension, as a function of the parameters.
    pub fn dim_min(position: usize) -> PwAff;
    pub fn dim_max(position: usize) -> PwAff;
    /// 1 inside the set and 0 outside.
    pub fn indicator_function() -> PwAff;
    fn simple_hull() -> BasicSet;
    fn affine_hull() -> BasicSet;
    fn sample() -> BasicSet;
    fn align_params(model: &Space) -> Set;
    fn set_tuple_name(name: &CStr) -> Set;
});

methods!(Set, "set", keep {
    pub fn is_empty() -> bool;
    pub fn is_subset(other: &Set) -> bool;
    pub fn is_equal(other: &Set) -> bool;
    pub fn is_disjoint(other: &Set) -> bool;
    pub fn is_bounded() -> bool;
    pub fn is_params() -> bool;
    pub fn dim(kind: Dim) -> usize;
    pub fn piece_count() -> usize = "n_basic_set";
    pub fn involves_dims(kind: Dim, first: usize, count: usize) -> bool;
    pub fn name() -> Option<String> = "get_tuple_name";
    pub fn dim_name(kind: Dim, position: usize) -> Option<String> = "get_dim_name";
    pub(crate) fn get_space() -> Space;
    fn get_basic_set_list() -> BasicSetList;
});

methods!(Space, "set", take { fn universe() -> Set; });
methods!(Set, "map", take {
    /// The map from this set to a space with no dimensions.
    pub fn to_nothing() -> Map = "from_domain";
    /// Every pair of a point of this set and a point of `range`.
    pub fn to_all(range: &Set) -> Map = "from_domain_and_range";
});
methods!(Set, "union_set", take { pub fn to_union() -> UnionSet = "from_set"; });

impl Set {
    pub fn rank(&self) -> usize {
        self.dim(Dim::Out)
    }

    /// All points of this set's space.
    pub fn universe(&self) -> Set {
        self.get_space().universe()
    }

    pub fn empty(&self) -> Set {
        self.universe().complement()
    }

    /// One convex set that holds this one.
    pub fn hull(&self) -> Set {
        self.simple_hull().to_set()
    }

    /// The equalities and strides that all the points keep to.
    pub fn strides(&self) -> Set {
        self.affine_hull().to_set()
    }

    /// The hull, or this set if that is not bounded.
    pub fn bounded_hull(&self) -> Set {
        Some(self.hull()).filter(Set::is_bounded).unwrap_or_else(|| self.clone())
    }

    /// The values that one coordinate takes.
    pub fn along(&self, at: usize) -> Set {
        self.project_out(Dim::Out, at + 1, self.rank() - at - 1).project_out(Dim::Out, 0, at)
    }

    /// For each dimension, the points of this space that share that coordinate with one of this set.
    pub fn slabs(&self) -> impl Iterator<Item = Set> {
        (0..self.rank()).map(|at| self.eliminate(Dim::Out, 0, at).eliminate(Dim::Out, at + 1, self.rank() - at - 1))
    }

    /// The same points, with no integer division if they have no gaps. Projecting tiles away leaves such divisions.
    pub fn without_needless_divs(&self) -> Set {
        Some(self.remove_divs()).filter(|filled| filled.is_subset(self)).unwrap_or_else(|| self.clone())
    }

    pub fn example(&self) -> Set {
        self.sample().to_set()
    }

    pub fn pieces(&self) -> Vec<Set> {
        self.get_basic_set_list().items().iter().map(BasicSet::to_set).collect()
    }

    /// Affine functions that are all at least 0 on the hull alone, once its divisions are removed.
    pub fn sides(&self) -> Vec<PwAff> {
        let both_ways = |constraint: &Constraint| {
            let side = constraint.get_aff().piecewise();
            constraint.is_equality().then(|| side.neg()).into_iter().chain([side])
        };
        self.remove_divs().simple_hull().get_constraint_list().items().iter().flat_map(both_ways).collect()
    }

    pub fn named(&self, name: &str) -> Set {
        self.set_tuple_name(&c_string(name))
    }

    /// Puts the parameters of `model` first, in its order.
    pub fn aligned_with(&self, model: &Set) -> Set {
        self.align_params(&model.get_space())
    }

    pub fn parameter_names(&self) -> Vec<String> {
        (0..self.dim(Dim::Param)).filter_map(|position| self.dim_name(Dim::Param, position)).collect()
    }
}

methods!(Map, "map", take {
    pub fn intersect(other: &Map) -> Map;
    pub fn intersect_domain(set: &Set) -> Map;
    pub fn intersect_range(set: &Set) -> Map;
    pub fn intersect_params(parameters: &Set) -> Map;
    pub fn union(other: &Map) -> Map;
    pub fn subtract(other: &Map) -> Map;
    pub fn reverse() -> Map;
    /// Applies this map, then `next`.
    pub fn then(next: &Map) -> Map = "apply_range";
    pub fn apply_domain(map: &Map) -> Map;
    pub fn domain() -> Set;
    pub fn range() -> Set;
    pub fn deltas() -> Set;
    pub fn wrap() -> Set;
    pub fn flat_range_product(other: &Map) -> Map;
    /// The pairs of domain points whose images are in lexicographic order.
    pub fn lex_lt_map(other: &Map) -> Map;
    pub fn lexmin() -> Map;
    pub fn lexmax() -> Map;
    fn try_coalesce() -> Option<Map> = "coalesce";
    pub fn detect_equalities() -> Map;
    pub fn remove_divs() -> Map;
    fn loose_gist_domain(context: &Set) -> Map = "gist_domain";
    pub fn gist_params(context: &Set) -> Map;
    pub fn drop_unused_params() -> Map;
    pub fn project_out(kind: Dim, first: usize, count: usize) -> Map;
    pub fn fix(kind: Dim, position: usize, value: i64) -> Map = "fix_val";
    pub fn equate(kind: Dim, position: usize, other_kind: Dim, other_position: usize) -> Map;
    pub fn order_lt(kind: Dim, position: usize, other_kind: Dim, other_position: usize) -> Map;
    pub fn unnamed(kind: Dim) -> Map = "reset_tuple_id";
    fn set_tuple_name(kind: Dim, name: &CStr) -> Map;
});

methods!(Map, "map", keep {
    pub fn is_empty() -> bool;
    pub fn is_subset(other: &Map) -> bool;
    pub fn is_equal(other: &Map) -> bool;
    pub fn is_disjoint(other: &Map) -> bool;
    pub fn is_injective() -> bool;
    pub fn is_single_valued() -> bool;
    pub fn dim(kind: Dim) -> usize;
    pub fn involves_dims(kind: Dim, first: usize, count: usize) -> bool;
    pub fn name(kind: Dim) -> Option<String> = "get_tuple_name";
});

methods!(Map, "union_map", take { pub fn to_union() -> UnionMap = "from_map"; });
methods!(Map, "pw_multi_aff", take { pub(crate) fn to_function() -> PwMultiAff = "from_map"; });

impl Map {
    /// A simpler function that agrees with this one in `context`. isl's own gist may let pieces overlap outside.
    pub fn gist_domain(&self, context: &Set) -> Map {
        Some(self.loose_gist_domain(context))
            .filter(Map::is_single_valued)
            .unwrap_or_else(|| self.intersect_domain(context))
    }

    /// The map from `domain`'s space to the tuple of `outputs`.
    pub fn from_outputs<'a>(domain: &Set, outputs: impl IntoIterator<Item = &'a PwAff>) -> Map {
        let start = domain.universe().to_nothing();
        outputs.into_iter().fold(start, |map, output| map.flat_range_product(&output.to_map()))
    }

    /// Each output of a single-valued map.
    pub fn outputs(&self) -> Vec<PwAff> {
        let function = self.to_function();
        (0..self.dim(Dim::Out)).map(|position| function.get_at(position)).collect()
    }

    pub fn named(&self, kind: Dim, name: &str) -> Map {
        self.set_tuple_name(kind, &c_string(name))
    }

    /// The pairs of a point of this map's domain and a point of `other`'s that have an image in common.
    pub fn meets(&self, other: &Map) -> Map {
        self.then(&other.reverse())
    }
}

methods!(UnionSet, "union_set", take { pub fn union(other: &UnionSet) -> UnionSet; });

methods!(UnionMap, "union_map", take {
    pub fn union(other: &UnionMap) -> UnionMap;
    pub fn subtract(other: &UnionMap) -> UnionMap;
    fn try_coalesce() -> Option<UnionMap> = "coalesce";
});

methods!(UnionMap, "union_map", keep {
    pub fn is_empty() -> bool;
    pub fn is_equal(other: &UnionMap) -> bool;
    fn get_map_list() -> MapList;
});

impl UnionMap {
    /// The maps, sorted by the names of their tuples.
    pub fn maps(&self) -> Vec<Map> {
        let mut maps = self.get_map_list().items();
        maps.sort_by_cached_key(|map| (map.name(Dim::In), map.name(Dim::Out)));
        maps
    }
}

impl FromIterator<Map> for UnionMap {
    fn from_iter<I: IntoIterator<Item = Map>>(maps: I) -> Self {
        maps.into_iter().fold(Self::new("{}"), |all, map| all.union(&map.to_union()))
    }
}

impl FromIterator<Set> for UnionSet {
    fn from_iter<I: IntoIterator<Item = Set>>(sets: I) -> Self {
        sets.into_iter().fold(Self::new("{}"), |all, set| all.union(&set.to_union()))
    }
}
