//! Piecewise quasi-affine functions.

use crate::context::fail;
use crate::ffi::{Dim, Output, Raw, Space, Val, list, methods, object, textual};
use crate::{Map, Set};
use std::ffi::c_int;

textual!(PwAff, "pw_aff");
textual!(UnionPwAff, "union_pw_aff");
object!(PwMultiAff, "pw_multi_aff");
object!(LocalSpace, "local_space");
object!(Aff, "aff");
object!(MultiAff, "multi_aff");
object!(MultiVal, "multi_val");
object!(FixedBox, "fixed_box");
list!(PwAffList, "pw_aff_list", PwAff);

methods!(PwMultiAff, "pw_multi_aff", keep { pub(crate) fn get_at(position: usize) -> PwAff; });
methods!(Space, "local_space", take { fn local() -> LocalSpace = "from_space"; });
methods!(LocalSpace, "pw_aff", take { fn var_on_domain(kind: Dim, position: usize) -> PwAff; });
methods!(Set, "pw_aff", take { fn val_on_domain(value: i64) -> PwAff; });
methods!(Aff, "pw_aff", take { pub(crate) fn piecewise() -> PwAff = "from_aff"; });
methods!(PwAff, "map", take { pub fn to_map() -> Map = "from_pw_aff"; });

methods!(MultiAff, "multi_aff", keep { fn get_at(position: usize) -> Aff; });
methods!(MultiVal, "multi_val", keep { fn get_at(position: usize) -> Val; });
methods!(Map, "map", keep { fn get_range_simple_fixed_box_hull() -> FixedBox; });
methods!(FixedBox, "fixed_box", keep {
    fn is_valid() -> bool;
    fn get_offset() -> MultiAff;
    fn get_size() -> MultiVal;
});

methods!(PwAff, "pw_aff", take {
    pub fn add(other: &PwAff) -> PwAff;
    pub fn sub(other: &PwAff) -> PwAff;
    pub fn neg() -> PwAff;
    pub fn min(other: &PwAff) -> PwAff;
    pub fn max(other: &PwAff) -> PwAff;
    pub fn offset(by: i64) -> PwAff = "add_constant_val";
    pub fn scale(by: i64) -> PwAff = "scale_val";
    /// The remainder in `0..by`.
    pub fn modulo(by: i64) -> PwAff = "mod_val";
    /// The quotient by a constant function, rounded toward zero.
    pub fn tdiv_q(by: &PwAff) -> PwAff;
    pub fn tdiv_r(by: &PwAff) -> PwAff;
    /// Joins two functions on disjoint domains.
    pub fn union_add(other: &PwAff) -> PwAff;
    pub fn eq_set(other: &PwAff) -> Set;
    pub fn ne_set(other: &PwAff) -> Set;
    pub fn lt_set(other: &PwAff) -> Set;
    pub fn le_set(other: &PwAff) -> Set;
    pub fn nonneg_set() -> Set;
    pub fn non_zero_set() -> Set;
    /// The pairs of a point of this domain and a point of the other's at which the values are equal.
    pub fn eq_map(other: &PwAff) -> Map;
    pub fn lt_map(other: &PwAff) -> Map;
    pub fn gt_map(other: &PwAff) -> Map;
    pub fn domain() -> Set;
    pub fn intersect_domain(set: &Set) -> PwAff;
    pub fn gist(context: &Set) -> PwAff;
    pub fn coalesce() -> PwAff;
    pub fn drop_unused_params() -> PwAff;
    /// The same function of the parameters alone; it must not involve its inputs.
    pub fn on_params() -> PwAff = "project_domain_on_params";
    pub(crate) fn pullback_pw_multi_aff(function: &PwMultiAff) -> PwAff;
    fn insert_domain(space: &Space) -> PwAff;
    fn scale_down_val(by: i64) -> PwAff;
    fn floor() -> PwAff;
    fn min_val() -> Val;
    fn max_val() -> Val;
});

methods!(PwAff, "pw_aff", keep {
    pub fn is_equal(other: &PwAff) -> bool;
    /// Whether every piece is a constant.
    pub fn is_cst() -> bool;
    pub fn piece_count() -> usize = "n_piece";
    pub fn dim(kind: Dim) -> usize;
    pub fn involves_dims(kind: Dim, first: usize, count: usize) -> bool;
});

impl Set {
    /// A constant function on this set's space.
    pub fn constant(&self, value: i64) -> PwAff {
        self.universe().val_on_domain(value)
    }

    /// One coordinate, as a function on this set's space.
    pub fn coordinate(&self, position: usize) -> PwAff {
        self.get_space().local().var_on_domain(Dim::Out, position)
    }
}

impl Map {
    /// A box of constant size that holds each point's image: for each dimension, its first value and its size.
    pub fn fixed_box(&self) -> Option<Vec<(PwAff, i64)>> {
        let found = Some(self.get_range_simple_fixed_box_hull()).filter(FixedBox::is_valid)?;
        let (offsets, sizes) = (found.get_offset(), found.get_size());
        (0..self.dim(Dim::Out)).map(|at| Some((offsets.get_at(at).piecewise(), sizes.get_at(at).integer()?))).collect()
    }
}

impl PwAff {
    /// A parameter, as a function of the parameters alone. The name must be a plain identifier.
    pub fn parameter(name: &str) -> PwAff {
        PwAff::new(format_args!("[{name}] -> {{ [({name})] }}"))
    }

    pub fn floor_div(&self, by: i64) -> PwAff {
        self.scale_down_val(by).floor()
    }

    /// The least and greatest value over the domain and all parameters, where there is one.
    pub fn bounds(&self) -> (Option<i64>, Option<i64>) {
        (self.min_val().integer(), self.max_val().integer())
    }

    pub fn as_constant(&self) -> Option<i64> {
        let (least, greatest) = self.is_cst().then(|| self.bounds())?;
        least.filter(|_| least == greatest)
    }

    /// Applies the single-valued map `first`, then this function.
    pub fn after(&self, first: &Map) -> PwAff {
        self.pullback_pw_multi_aff(&first.to_function())
    }

    /// A function of the parameters alone, as a function on `domain`'s space.
    pub fn on(&self, domain: &Set) -> PwAff {
        self.insert_domain(&domain.get_space())
    }

    /// Each piece's domain, with its expression extended to the whole space.
    pub fn pieces(&self) -> Vec<(Set, PwAff)> {
        unsafe extern "C" {
            fn isl_pw_aff_foreach_piece(
                function: Raw,
                visit: unsafe extern "C" fn(Raw, Raw, Raw) -> c_int,
                user: Raw,
            ) -> c_int;
        }
        unsafe extern "C" fn push(set: Raw, aff: Raw, pieces: Raw) -> c_int {
            unsafe { (*pieces.cast::<Vec<(Raw, Raw)>>()).push((set, aff)) };
            0
        }
        let mut pieces: Vec<(Raw, Raw)> = Vec::new();
        if unsafe { isl_pw_aff_foreach_piece(self.0, push, (&raw mut pieces).cast()) } < 0 {
            fail();
        }
        pieces.into_iter().map(|(set, aff)| unsafe { (Set::from_raw(set), Aff::from_raw(aff).piecewise()) }).collect()
    }
}

methods!(UnionPwAff, "union_pw_aff", keep { fn get_pw_aff_list() -> PwAffList; });
methods!(PwAff, "union_pw_aff", take { fn to_union() -> UnionPwAff = "from_pw_aff"; });
methods!(UnionPwAff, "union_pw_aff", take {
    pub fn drop_unused_params() -> UnionPwAff;
    fn union_add(other: &UnionPwAff) -> UnionPwAff;
});

impl UnionPwAff {
    /// Joins functions on different spaces; there must be at least one.
    pub fn join<'a>(parts: impl IntoIterator<Item = &'a PwAff>) -> Self {
        parts.into_iter().map(PwAff::to_union).reduce(|all, part| all.union_add(&part)).unwrap_or_else(|| fail())
    }

    pub fn parts(&self) -> Vec<PwAff> {
        self.get_pw_aff_list().items()
    }
}
