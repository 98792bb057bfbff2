//! The box around the tiles of a kernel, at run time.
//!
//! The sides of the set are evaluated one by one. Which of them is nearest has too many cases for skewed tiles.

use crate::layout::band;
use crate::region::{Region, values};
use hedra_bridge::{Builder, Value};
use hedra_isl::{Dim, Expr, PwAff, Set};
use hedra_poly::{Arith, Bindings, Node, Predicate, Role};

pub struct Grid {
    /// For each block loop, its first value and their number, which is 0 if there is no tile.
    pub axes: Vec<[Value; 2]>,
    /// A set that holds the whole box.
    pub known: Set,
}

/// The ends of a convex set of one dimension. Adds to `exists` the conditions for it to have a point.
fn ends(b: Builder, bindings: &Bindings, line: &Set, context: &Set, exists: &mut Vec<Value>) -> [Value; 2] {
    let (mut firsts, mut lasts) = (Vec::new(), Vec::new());
    for side in line.sides().iter().map(PwAff::nonneg_set) {
        let holds = side.params();
        exists.extend((!context.is_subset(&holds)).then(|| bindings.test(b, &Expr::of_set(&holds, context))));
        let value = |end| bindings.value(b, &Expr::of_function(&end, &holds));
        firsts.extend(side.upper_bound(Dim::Out, 0, 0).is_bounded().then(|| value(side.dim_min(0))));
        lasts.extend(side.lower_bound(Dim::Out, 0, 0).is_bounded().then(|| value(side.dim_max(0))));
    }
    let [first, last] = [firsts.into_iter().reduce(|x, y| b.max(x, y)), lasts.into_iter().reduce(|x, y| b.min(x, y))];
    let ends = [first, last].map(|end| end.expect("a loop has bounds"));
    exists.push(b.compare(Predicate::Le, ends[0], ends[1]));
    ends
}

impl Grid {
    /// For the block loops of `nest`, which is inside `depth` loops of `region`.
    pub fn of(b: Builder, bindings: &Bindings, region: &Region, nest: &Node, depth: usize) -> Self {
        let (count, context) = (band(nest, Role::Block).len(), &region.context);
        let points = values(std::slice::from_ref(nest), depth + count, context).project_out(Dim::Out, 0, depth);
        Self::around(b, bindings, &points, context)
    }

    pub fn around(b: Builder, bindings: &Bindings, points: &Set, context: &Set) -> Self {
        let (count, points, mut all) = (points.rank(), points.remove_divs().coalesce(), None::<Vec<[Value; 2]>>);
        for piece in points.pieces().iter().filter(|piece| !piece.is_empty()) {
            let mut exists = Vec::new();
            let along = |at: usize| ends(b, bindings, &piece.along(at).remove_divs(), context, &mut exists);
            let own: Vec<_> = (0..count).map(along).collect();
            let (exists, others) = (b.all(exists), all.unwrap_or(vec![[b.int(1 << 62), b.int(-1 << 62)]; count]));
            let both = |([first, last], [least, most]): ([Value; 2], [Value; 2])| {
                [b.select(exists, b.min(first, least), least), b.select(exists, b.max(last, most), most)]
            };
            all = Some(own.into_iter().zip(others).map(both).collect());
        }
        let axis = |[first, last]: [Value; 2]| [first, b.max(b.add(b.sub(last, first), b.int(1)), b.int(0))];
        let known = points.slabs().fold(points.universe(), |all, slab| all.intersect(&slab.remove_divs().hull()));
        Self { axes: all.map_or(vec![[b.int(0); 2]; count], |all| all.into_iter().map(axis).collect()), known }
    }

    pub fn counts(&self) -> Vec<Value> {
        self.axes.iter().map(|&[_, count]| count).collect()
    }
}
