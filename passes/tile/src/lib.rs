//! Tiles permutable bands for the caches, and for threads where no loop is parallel.
//!
//!   before: for i, j, k { .. }
//!   after:  for floor(i/192), floor(j/240), floor(k/256) { for i, j, k { .. } }
//!
//! What a band's accesses and dependences look like decides how it is tiled; see [`plan`]. Legality comes from
//! permutability alone, and from scheduling the inside of each tile anew.

mod contraction;
mod fuse;

mod pivot;
mod plan;

pub use contraction::Contraction;
pub use fuse::FUSE;
pub use pivot::{keep_pivots, leaves_alone};

use anyhow::{Result, ensure};
use hedra_bridge::{Op, Options, Pass};
use hedra_deps::Dependences;
use hedra_isl::Set;
use hedra_poly::{Array, Loop, Machine, Node, Role, Statement, Target, into_statements, transform};
use hedra_schedule::{Goal, element_rows, schedule};
use indexmap::IndexMap;
use plan::{Inside, Tiling};

pub static TILE: Pass = Pass {
    name: "poly-tile",
    summary: "Tile permutable bands; `sizes` replaces the machine's choice, from the outermost tile loop",
    options: &["sizes"],
    run,
};

struct Tiler<'a> {
    assumed: &'a Set,
    arrays: &'a mut IndexMap<String, Array>,
    machine: Machine,
    sizes: &'a [i64],
}

fn run(root: Op, options: &Options) -> Result<()> {
    let sizes: Vec<i64> = options.list("sizes")?;
    ensure!(sizes.iter().all(|size| (1..=1 << 20).contains(size)), "a tile size must be from 1 to 2^20");
    transform(root, Some(Target::Cpu), "poly-tile", |scop| {
        let untouched = scop.body.iter().flat_map(Node::loops).all(|inner| inner.role == Role::Sequential);
        if untouched && scop.is_ordered() {
            let mut tiler = Tiler {
                assumed: &scop.assumed,
                arrays: &mut scop.arrays,
                machine: Machine::of(scop.op),
                sizes: &sizes,
            };
            scop.body = tiler.nodes(std::mem::take(&mut scop.body), 0, false);
        }
    })
}

/// Wraps `body` in loops, which are listed from the outermost with their tile sizes.
fn wrap(body: Vec<Node>, tiles: &[Option<i64>]) -> Vec<Node> {
    tiles.iter().rev().fold(body, |body, &tile| vec![Node::Loop(Loop { tile, ..Loop::sequential(body) })])
}

/// For a GPU: tiles of `size` over the one or two dimensions of elements that some long sums accumulate into, as in
/// [`plan`]. With two, the outer loop takes the diagonals of tiles.
pub fn by_element(mut statements: Vec<Statement>, size: i64, assumed: &Set) -> Option<Loop> {
    let depth = statements.first()?.time.len();
    statements.iter().any(|statement| statement.update().is_some()).then_some(())?;
    let rows = element_rows(&statements, assumed).filter(|rows| matches!(rows.len(), 1 | 2))?;
    let tiles: Vec<_> = (0..rows.len()).map(|level| (level, Some(size))).collect();
    let (count, mut pieces) = (statements.len(), Vec::new());
    for (number, mut statement) in statements.drain(..).enumerate() {
        let old: Vec<_> = rows.iter().map(|row| row[number].clone()).collect();
        statement.time.extend(old.iter().map(|value| value.floor_div(size)));
        if let [first, second] = &mut statement.time[depth..] {
            *first = first.add(second);
        }
        pieces.extend(plan::split_bulk(&statement, &old, &tiles, statement.domain.rank() > depth + old.len()));
    }
    let inside = (pieces.len() > count).then(|| schedule(pieces, assumed, Goal::Parallel))?;
    if let Some(Node::Loop(outer)) = wrap(inside, &vec![Some(size); tiles.len()]).pop() { Some(outer) } else { None }
}

impl Tiler<'_> {
    fn nodes(&mut self, nodes: Vec<Node>, depth: usize, in_tile: bool) -> Vec<Node> {
        let tile = |node| match node {
            Node::Loop(band) if band.encloses_branch(depth) => {
                vec![Node::Loop(Loop { body: self.nodes(band.body, depth + 1, in_tile), ..band })]
            }
            Node::Loop(band) => match self.plan(&band, depth, in_tile) {
                Some(tiling) => self.apply(band, depth, tiling),
                None if !in_tile && let Some(tiled) = pivot::tile(&band, depth, self.arrays, self.assumed) => {
                    vec![Node::Loop(tiled)]
                }
                None => vec![Node::Loop(Loop { body: self.nodes(band.body, depth + 1, in_tile), ..band })],
            },
            statement => vec![statement],
        };
        nodes.into_iter().flat_map(tile).collect()
    }

    /// Tiles once more, the part of a tile whose elements depend on each other along one dimension.
    fn in_strips(&self, part: &Node, depth: usize) -> Option<Node> {
        const STRIP: i64 = 16;
        let statements = into_statements(vec![part.clone()], depth);
        let dependences = Dependences::between(&statements.iter().collect::<Vec<_>>(), depth, self.assumed);
        let (rows, count) = (element_rows(&statements, self.assumed)?, statements.len());
        let carrying: Vec<_> = (0..rows.len()).filter(|&level| !dependences.is_parallel(&rows[level])).collect();
        let [along] = carrying[..] else { return None };
        let sizes: Vec<_> = (0..rows.len())
            .map(|level| (level, Some(if level == along { STRIP } else { self.element_tile() })))
            .collect();
        let cut = |(number, mut statement): (usize, Statement)| {
            let old: Vec<_> = rows.iter().map(|row| row[number].clone()).collect();
            statement.time.push(old[along].floor_div(STRIP));
            plan::split_bulk(&statement, &old, &sizes, true)
        };
        let pieces: Vec<_> = statements.into_iter().enumerate().flat_map(cut).collect();
        (pieces.len() > count).then(|| wrap(schedule(pieces, self.assumed, Goal::Sweeps), &[Some(STRIP)]).pop())?
    }

    fn apply(&mut self, band: Loop, depth: usize, mut tiling: Tiling) -> Vec<Node> {
        let sizes = tiling.outer.iter_mut().filter_map(|(_, size)| size.as_mut());
        sizes.zip(self.sizes).for_each(|(size, &chosen)| *size = chosen);
        let retime = |(number, mut statement): (usize, Statement)| {
            let mut old = statement.time.split_off(depth);
            tiling.first.iter().for_each(|row| old[0] = row[number].clone());
            let value = |&(level, size): &(usize, Option<i64>)| {
                size.map_or(old[level].clone(), |size| old[level].floor_div(size))
            };
            statement.time.extend(tiling.outer.iter().map(value));
            let pieces = match tiling.inside {
                Inside::BulkFirst => {
                    let mut pieces = plan::split_bulk(&statement, &old, &tiling.outer, old.len() > tiling.outer.len());
                    if let [row, column] = &statement.time[depth..]
                        && let Some(own) = pieces.pop()
                    {
                        let on_diagonal = row.eq_set(column);
                        let rename = |set: Set| set.named(&own.name());
                        pieces.extend(own.split(&[on_diagonal.complement(), on_diagonal].map(rename)));
                    }
                    pieces
                }
                _ => vec![statement],
            };
            pieces
                .into_iter()
                .map(|mut piece| {
                    if tiling.wavefront {
                        piece.time[depth] = piece.time[depth].add(&piece.time[depth + 1]);
                    }
                    if let Inside::Loops(levels) = &tiling.inside {
                        piece.time.extend(levels.iter().map(|&level| old[level].clone()));
                    }
                    piece
                })
                .collect::<Vec<_>>()
        };
        let statements: Vec<_> =
            into_statements(vec![Node::Loop(band)], usize::MAX).into_iter().enumerate().flat_map(retime).collect();
        let inner_depth = depth + tiling.outer.len();
        let inside = match &tiling.inside {
            Inside::Loops(levels) => {
                wrap(statements.into_iter().map(Node::Statement).collect(), &vec![None; levels.len()])
            }
            Inside::Untiled => self.nodes(schedule(statements, self.assumed, Goal::Tiles), inner_depth, false),
            Inside::Sweeps => self.nodes(schedule(statements, self.assumed, Goal::Sweeps), inner_depth, true),
            Inside::BulkFirst => {
                let parts = schedule(statements, self.assumed, Goal::Sweeps).into_iter();

                let parts = parts.map(|part| self.in_strips(&part, inner_depth).unwrap_or(part));
                self.nodes(parts.collect(), inner_depth, true)
            }
        };
        wrap(inside, &tiling.outer.iter().map(|&(_, size)| size).collect::<Vec<_>>())
    }
}
