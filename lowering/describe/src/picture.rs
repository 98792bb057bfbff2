//! Pictures of a nest's iteration space: a plane through a small instance with its dependences, and the same plane
//! through an instance that is large enough to show its tiles.

use crate::plane::{Instance, Plane};
use crate::spelling::Spelling;
use crate::{Placed, line_of};
use hedra_isl::Dim;
use hedra_poly::Scop;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

/// Iterations along each axis of the small instance, and samples along each axis of the large one.
const SMALL: i64 = 10;
const SAMPLES: i64 = 48;
/// The most source lines whose statements are drawn side by side.
const MOST_LINES: usize = 3;

pub fn pictures(scop: &Scop, placed: &[Placed], spelling: &Spelling) -> Vec<Value> {
    let size = |it: &&Placed| (it.statement.domain.rank(), it.statement.body.len());
    let Some(main) = placed.iter().max_by_key(size).filter(|main| main.statement.domain.rank() > 0) else {
        return Vec::new();
    };
    let rank = main.statement.domain.rank();
    let source_nest = |it: &Placed| it.statement.order.as_ref()?.outputs().first()?.as_constant();
    let mut drawn: Vec<_> =
        placed.iter().filter(|it| it.statement.domain.rank() == rank && source_nest(it) == source_nest(main)).collect();
    let mut lines: IndexSet<_> = [main].iter().chain(&drawn).map(|it| line_of(it.statement)).take(64).collect();
    lines.truncate(MOST_LINES);
    lines.sort();
    drawn.retain(|it| lines.contains(&line_of(it.statement)));

    // Of all planes, the one that shows the most dependences, and of equals the outermost.
    let pairs = (0..rank).flat_map(|down| (down + 1..rank).map(move |across| vec![down, across]));
    let planes = pairs.chain((rank == 1).then(|| vec![0])).filter_map(|axes| Plane::through(scop, &drawn, axes, SMALL));
    let sampled = planes.take(6).map(|plane| {
        let instances = plane.sample(&drawn, 1, 0);
        (arrows(&instances), instances, plane)
    });
    let Some((arrows, instances, plane)) = sampled.min_by_key(|(arrows, ..)| std::cmp::Reverse(arrows.len())) else {
        return Vec::new();
    };
    let mut pictures = vec![picture(&plane, spelling, 1, &instances, &lines, arrows)];

    let largest_along = |&axis: &usize| {
        let along =
            main.loops.iter().zip(&main.statement.time).filter(|(_, time)| time.involves_dims(Dim::In, axis, 1));
        along.filter_map(|(band, _)| band.tile).max().filter(|&tile| tile > SMALL)
    };
    if let Some(tile) = plane.axes.iter().filter_map(largest_along).min() {
        let step = (3 * tile + SAMPLES - 1) / SAMPLES;
        let line = line_of(main.statement);
        drawn.retain(|it| line_of(it.statement) == line);
        if let Some(plane) = Plane::through(scop, &drawn, plane.axes, step * SAMPLES) {
            // Tiles of a few samples would only be noise.
            let instances = plane.sample(&drawn, step, 2 * step);
            let mut tiles = picture(&plane, spelling, step, &instances, &IndexSet::from([line]), Vec::new());
            tiles["solid"] = true.into();
            pictures.push(tiles);
        }
    }
    pictures
}

/// Pairs of positions in `instances`, which are in the program's order: the last writer of an element, and an
/// instance that reads it.
fn arrows(instances: &[Instance]) -> Vec<[usize; 2]> {
    let (mut writers, mut arrows) = (IndexMap::new(), IndexSet::new());
    for (at, instance) in instances.iter().enumerate() {
        arrows.extend(instance.reads.iter().filter_map(|element| Some([*writers.get(element)?, at])));
        writers.extend(instance.writes.iter().map(|element| (element, at)));
    }
    arrows.into_iter().collect()
}

/// Each point is its column, its row, the number of its line and the number of its tile, 0 if it is in none.
fn picture(
    plane: &Plane,
    spelling: &Spelling,
    step: i64,
    instances: &[Instance],
    lines: &IndexSet<usize>,
    arrows: Vec<[usize; 2]>,
) -> Value {
    let mut tiles = IndexSet::from([&[][..]]);
    let points = instances
        .iter()
        .map(|it| json!([it.column, it.row, lines.get_index_of(&it.line), tiles.insert_full(&it.tile).0]));
    let points: Vec<_> = points.collect();
    let axis = |(level, first): (&usize, &i64)| json!({ "loop": level + 1, "first": first });
    let sizes = plane.sizes.iter().map(|(name, value)| format!("{} = {value}", spelling.apply(name)));
    let fixed = plane.fixed.iter().map(|(level, value)| format!("loop {} at {value}", level + 1));
    json!({
        "axes": plane.axes.iter().zip(&plane.corner).map(axis).collect::<Vec<_>>(),
        "where": sizes.chain(fixed).collect::<Vec<_>>(),
        "step": step,
        "lines": Vec::from_iter(lines),
        "points": points,
        "arrows": arrows,
    })
}
