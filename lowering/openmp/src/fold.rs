//! Shrinks the nest's own arrays to what is alive at one time.
//!
//!   before: parallel I { for i = 96 I .. 96 I + 95 { .. s[i][j] .. } }     one array of n rows
//!   after:  parallel I { for i = 96 I .. 96 I + 95 { .. s[i % 96][j] .. } }  96 rows for each thread
//!
//! That is right if each element is touched in one iteration only of the loops around all its accesses.

use hedra_isl::{Dim, Map, Set};
use hedra_poly::{Loop, Node, Role, Scop, Storage, statements_mut};

/// A larger bound comes from the range of a type, and not from a tile.
const MOST_FIXED: i64 = 1 << 12;

/// The loops around every use of an array.
fn shared_loops<'a>(nodes: &'a [Node], array: &str) -> Vec<&'a Loop> {
    match nodes
        .iter()
        .filter(|node| node.statements().iter().any(|statement| statement.uses(array)))
        .collect::<Vec<_>>()[..]
    {
        [Node::Loop(only)] if only.role != Role::Vector && only.role != Role::Unrolled => {
            [vec![only], shared_loops(&only.body, array)].concat()
        }
        _ => Vec::new(),
    }
}

/// The storage and the sizes that are enough for an array.
fn plan(scop: &Scop, array: &str) -> Option<(Storage, Vec<Option<i64>>)> {
    let loops = shared_loops(&scop.body, array);
    let users: Vec<_> = scop.statements().into_iter().filter(|statement| statement.uses(array)).collect();
    let elements = |depth: usize| {
        let touched = users.iter().flat_map(|user| {
            let own = user.touches().into_iter().filter(|touch| touch.array == array);
            own.map(move |touch| user.schedule(depth).reverse().then(&touch.elements))
        });
        touched.reduce(|all, some| all.union(&some).coalesce()).map(|all| all.intersect_params(&scop.assumed))
    };
    let (depth, touched) =
        (1..=loops.len()).map_while(|depth| Some((depth, elements(depth).filter(Map::is_injective)?))).last()?;
    let threads_outside = loops[..depth].iter().any(|outer| outer.role == Role::Parallel);
    if threads_outside && loops[depth - 1].loops()[1..].iter().any(|inner| inner.role == Role::Parallel) {
        return None;
    }
    let distances = touched.reverse().then(&touched).deltas();
    let all_elements = touched.range();
    let all_distances = all_elements.to_all(&all_elements).deltas();
    let get_extent =
        |distances: &Set, dimension| Some(distances.coordinate(dimension).intersect_domain(distances).bounds().1? + 1);
    // Wrapping a dimension that does not shrink would only put a remainder in each subscript.
    let size = |dimension| {
        let is_smaller = |&size: &i64| get_extent(&all_distances, dimension).is_none_or(|whole| size < whole);
        get_extent(&distances, dimension).filter(|&size| size <= MOST_FIXED).filter(is_smaller)
    };
    Some((if threads_outside { Storage::Thread } else { Storage::Nest }, (0..distances.rank()).map(size).collect()))
}

pub fn fold(scop: &mut Scop) {
    let expanded =
        scop.arrays.iter().filter(|(_, array)| array.storage == Storage::Nest && array.sizes.contains(&None));
    let plans: Vec<_> = expanded.filter_map(|(name, _)| Some((name.clone(), plan(scop, name)?))).collect();
    for (name, (storage, sizes)) in plans {
        for statement in statements_mut(&mut scop.body) {
            for access in
                statement.body.iter_mut().filter_map(|step| step.access_mut()).filter(|access| access.array() == name)
            {
                let subscripts = access.element.outputs().into_iter().zip(&sizes);
                let wrapped: Vec<_> = subscripts
                    .map(|(subscript, size)| size.map_or(subscript.clone(), |size| subscript.modulo(size)))
                    .collect();
                access.element = Map::from_outputs(&statement.domain, &wrapped).named(Dim::Out, &name);
            }
        }
        (scop.arrays[&name].storage, scop.arrays[&name].sizes) = (storage, sizes);
    }
}
