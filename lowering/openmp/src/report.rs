//! Says what was done to a nest.

use hedra_isl::Dim;
use hedra_poly::{Loop, Node, Role, Scop, Storage};

fn distinct(items: impl Iterator<Item = i64>) -> String {
    let items: indexmap::IndexSet<_> = items.map(|item| item.to_string()).collect();
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// For each outermost parallel loop: the source's loops, counted from the outermost, that it and the parallel loops
/// inside it share out, and the line of its deepest statement.
fn parallel_loops(nodes: &[Node], depth: usize) -> Vec<String> {
    let below = |node: &Node| {
        let Node::Loop(outer) = node else { return Vec::new() };
        let band = depth..depth + outer.chain().iter().take_while(|inner| inner.role == Role::Parallel).count();
        let statements = outer.statements().into_iter().filter(|statement| statement.order.is_some());
        let Some(deepest) = statements.max_by_key(|statement| statement.domain.rank()).filter(|_| !band.is_empty())
        else {
            return parallel_loops(&outer.body, depth + 1);
        };
        let is_shared =
            |&level: &usize| deepest.time[band.clone()].iter().any(|time| time.involves_dims(Dim::In, level, 1));
        let levels = distinct((0..deepest.domain.rank()).filter(is_shared).map(|level| level as i64 + 1));
        let line = deepest.location.file_and_line().filter(|&(_, line)| line > 0);
        let place = line.map_or(deepest.name(), |(_, line)| format!("line {line}"));
        vec![format!("{} {levels} around {place}", if levels.contains(',') { "loops" } else { "loop" })]
    };
    nodes.iter().flat_map(below).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

pub fn describe(scop: &Scop) -> String {
    let loops: Vec<&Loop> = scop.body.iter().flat_map(Node::loops).collect();
    let with = |role| loops.iter().filter(move |inner| inner.role == role);
    let tiles = distinct(loops.iter().filter(|inner| inner.role != Role::Vector).filter_map(|inner| inner.tile));
    let lanes = distinct(with(Role::Vector).filter_map(|inner| inner.tile));
    let unrolled = distinct(with(Role::Unrolled).filter_map(|inner| inner.extent));
    let buffers = scop.arrays.values().filter(|array| array.storage != Storage::Program && array.rank() > 0).count();
    let parallel = parallel_loops(&scop.body, 0);
    let done = [
        (!parallel.is_empty(), format!("threads on {}", parallel.join(" and "))),
        (!tiles.is_empty(), format!("tiles of {tiles}")),
        (!lanes.is_empty(), format!("vectors of {lanes} lanes")),
        (!unrolled.is_empty(), format!("{unrolled} rows at once")),
        (buffers > 0, format!("{buffers} scratch {}", if buffers == 1 { "array" } else { "arrays" })),
    ];
    let done: Vec<_> = done.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
    format!("nest optimised: {}", if done.is_empty() { "loops regenerated".into() } else { done.join("; ") })
}
