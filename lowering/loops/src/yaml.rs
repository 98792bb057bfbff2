//! Writes a schedule tree in isl's syntax, with the options that set full register tiles apart from edges.

use hedra_isl::{Dim, Map, PwAff, Set, UnionPwAff, UnionSet};
use hedra_poly::{Loop, Role};

pub enum Shape<'a> {
    /// `band` says what kind of loop it is; its own body does not count.
    Loop {
        mark: usize,
        band: &'a Loop,
        body: Vec<Shape<'a>>,
    },
    Leaf(Leaf),
}

pub struct Leaf {
    pub domain: Set,
    pub time: Vec<PwAff>,
}

/// Each leaf, with the extent of each loop around it from `shapes` down.
fn leaves<'s>(shapes: &'s [Shape]) -> Vec<(&'s Leaf, Vec<Option<i64>>)> {
    let below = |shape: &'s Shape| match shape {
        Shape::Leaf(leaf) => vec![(leaf, Vec::new())],
        Shape::Loop { band, body, .. } => {
            leaves(body).into_iter().map(|(leaf, inner)| (leaf, [vec![band.extent], inner].concat())).collect()
        }
    };
    shapes.iter().flat_map(below).collect()
}

pub fn tree(shapes: &[Shape], context: &Set) -> String {
    let domain: UnionSet = leaves(shapes).iter().map(|(leaf, _)| leaf.domain.aligned_with(context)).collect();
    format!("{{ domain: \"{domain}\"{} }}", children(shapes, 0, false, context))
}

/// The `child` entry of a node.
fn children(shapes: &[Shape], depth: usize, isolated: bool, context: &Set) -> String {
    let (mark, band, body) = match shapes {
        [Shape::Leaf(_)] => return String::new(),
        [Shape::Loop { mark, band, body }] => (mark, band, body),
        _ => {
            let filtered = |one: &[Shape]| {
                let filter: UnionSet = leaves(one).iter().map(|(leaf, _)| leaf.domain.universe()).collect();
                format!("{{ filter: \"{filter}\"{} }}", children(one, depth, isolated, context))
            };
            return format!(
                ", child: {{ sequence: [ {} ] }}",
                shapes.chunks(1).map(filtered).collect::<Vec<_>>().join(", ")
            );
        }
    };
    let below = leaves(body);
    let values: Vec<_> = below.iter().map(|(leaf, _)| leaf.time[depth].drop_unused_params()).collect();
    let value = UnionPwAff::join(&values).to_string();
    let (parameters, value) = value.split_at(value.find('{').unwrap_or(0));
    let is_outermost = |extents: &[Option<i64>]| band.holds || (band.extent.is_none() && extents[0].is_some());
    let tiles: Vec<_> = below.iter().filter(|(_, extents)| extents.iter().any(Option::is_some)).collect();
    let isolates = !isolated && tiles.iter().any(|(_, extents)| is_outermost(extents));
    let options = match band.role {
        _ if isolates => {
            let full = tiles.iter().map(|(leaf, extents)| full_tiles(leaf, depth, extents, context));
            isolate(&full.reduce(|all, some| all.intersect(&some)).expect("there is a tile"), context)
        }
        Role::Vector | Role::Unrolled => "{ separate[0] }".into(),
        Role::Sequential if band.tile.is_none() => "{ }".into(),
        _ => "{ atomic[0] }".into(),
    };
    let below = children(body, depth + 1, isolated || isolates, context);
    format!(
        ", child: {{ mark: \"{mark}\", child: {{ schedule: \"{parameters}[{value}]\", options: \"{options}\"{below} }} }}"
    )
}

/// The values of the loops down to `depth` for which every corner of every tile below is an instance.
fn full_tiles(leaf: &Leaf, depth: usize, extents: &[Option<i64>], context: &Set) -> Set {
    let points = leaf.domain.apply(&Map::from_outputs(&leaf.domain, &leaf.time)).intersect_params(context);
    let prefix = |points: &Set| points.project_out(Dim::Out, depth + 1, extents.len());
    let bounded = extents.iter().zip(depth + 1..).filter_map(|(extent, at)| Some((at, (*extent)?)));
    let free = |set: Set, at| set.eliminate(Dim::Out, at, 1);
    let corners = |set: Set, (at, extent)| {
        free(set.fix(Dim::Out, at, 0), at).intersect(&free(set.fix(Dim::Out, at, extent - 1), at))
    };
    let full = bounded.clone().fold(points.clone(), corners);
    if extents.iter().all(Option::is_some) {
        return prefix(&full).coalesce();
    }
    let started = bounded.fold(points, |set, (at, _)| free(set, at));
    prefix(&full).subtract(&prefix(&started.subtract(&full))).coalesce()
}

fn isolate(full: &Set, context: &Set) -> String {
    let names: Vec<_> = (0..full.rank()).map(|at| format!("x{at}")).collect();
    let (own, outer) = names.split_last().expect("the loop has a dimension");
    let wrapped = Map::new(format_args!("{{ [{}] -> isolate[[{}] -> [{own}]] }}", names.join(", "), outer.join(", ")));
    full.coalesce().remove_divs().gist_params(context).apply(&wrapped).to_string()
}
