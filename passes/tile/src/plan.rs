//! Decides how a band is tiled.
//!
//! - A contraction keeps a block of its column operand in the second-level cache, and streams rows past it
//!   (Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication", 2008).
//! - A band over the elements that its statements accumulate into, as in a factorisation or a dynamic program,
//!   is tiled by element. The updates that read only finished tiles come first, and form a contraction.
//! - A band with no parallel loop is tiled whole, time included, and its tiles run by diagonals. They are
//!   diamonds where the dependences allow `[2t - i, 2t + i]` in place of `[t, 2t + i]`: then each diagonal spans all of
//!   space (Bandishti, Pananilath and Bondhugula, "Tiling Stencil Computations to Maximize Parallelism", 2012).
//! - So are two such loops that sweep the same columns again and again, as an orthogonalisation does.
//! - A transposition gets square tiles.

use crate::{Contraction, Tiler};
use hedra_deps::{Dependences, Movement, Row, get_short_strides, movements, own_element, span};
use hedra_isl::PwAff;
use hedra_poly::{Loop, Statement};
use hedra_schedule::row_at;

const SUM_BLOCK: i64 = 256;

#[derive(PartialEq, Eq)]
pub enum Inside {
    /// These loops of the band, in this order.
    Loops(Vec<usize>),
    /// A new schedule with parallel inner loops.
    Sweeps,
    /// The same, after the updates that read no element of their own tile are split off. So are the tiles on the
    /// diagonal, which leaves the others with independent rows or columns.
    BulkFirst,
    /// No tile: a new schedule that does not keep the band's skew or fusion.
    Untiled,
}

pub struct Tiling {
    /// The new outer loops: a loop of the band, and its tile size if it is tiled.
    pub outer: Vec<(usize, Option<i64>)>,
    /// Whether the first of them is summed with the second, which makes the second parallel.
    pub wavefront: bool,
    /// What takes the place of the band's first loop.
    pub first: Option<Row>,
    pub inside: Inside,
}

impl Tiler<'_> {
    /// A multiple of every register tile's rows, and of its columns too.
    pub fn element_tile(&self) -> i64 {
        self.machine.for_cores(96, 48)
    }

    pub fn plan(&self, band: &Loop, depth: usize, in_tile: bool) -> Option<Tiling> {
        if band.tile.is_some() {
            return None;
        } else if let Some(contraction) = Contraction::find(band, depth, self.arrays, self.assumed) {
            return Some(self.contraction(&contraction, band.statements()[0], depth));
        } else if in_tile || band.loops().len() < 2 {
            return None;
        }
        let statements = band.statements();
        let dependences = Dependences::between(&statements, depth, self.assumed);
        let rows = (0..band.chain().len()).map(|level| row_at(&statements, depth + level));
        let parallel: Vec<_> =
            rows.take_while(|row| dependences.allows(row)).map(|row| dependences.is_parallel(&row)).collect();
        let (width, covers_all) = (parallel.len(), band.loops().len() == parallel.len());
        let tiled = |sizes: &[i64], wavefront, inside| {
            let outer = sizes.iter().copied().map(Some).enumerate().collect();
            Some(Tiling { outer, wavefront, first: None, inside })
        };
        let sequential = !parallel.contains(&true);
        // A loop over two colours or phases has too few steps to reuse a tile in.
        let is_short =
            || span(statements[0], depth, &statements[0].time[depth], self.assumed).is_some_and(|steps| steps < 4);
        if parallel.contains(&false)
            && !covers_all
            && statements
                .iter()
                .all(|statement| owner_signs(statement, &statement.time[depth..depth + width]).is_some())
        {
            tiled(
                &vec![if width == 1 { self.machine.for_cores(128, 256) } else { self.element_tile() }; width],
                sequential && width > 1,
                Inside::BulkFirst,
            )
        } else if sequential
            && covers_all
            && width > 1
            && !is_short()
            && dependences.ordering().next().is_some()
            && !(width > 2 && runs_over_inputs(&statements, width))
        {
            let [time, skewed] = [0, 1].map(|level| row_at(&statements, depth + level));
            let first = dependences.skewed(&skewed.iter().map(PwAff::neg).collect::<Row>(), &time);
            let tiling = tiled(&self.time_tile(&statements, width, first.is_some()), true, Inside::Sweeps)?;
            Some(Tiling { first, ..tiling })
        } else if sequential && width == 2 && self.sweeps_columns(&statements, depth) {
            tiled(&[self.machine.for_cores(32, 8), self.machine.for_cores(64, 16)], true, Inside::Sweeps)
        } else if sequential && width > 1 {
            Some(Tiling { outer: vec![(0, None)], wavefront: false, first: None, inside: Inside::Untiled })
        } else if covers_all && width == 2 && (!self.sizes.is_empty() || self.transposes(&statements, depth, &parallel))
        {
            tiled(&[32, 32], false, Inside::Sweeps)
        } else {
            None
        }
    }

    fn contraction(&self, found: &Contraction, statement: &Statement, depth: usize) -> Tiling {
        let (_, columns) = found.register_tile(&self.machine);
        let fits = self.machine.l2_bytes / 2 / (SUM_BLOCK * found.element.bytes() * found.vector_operands);
        // Narrow blocks make more tasks for threads, but each copies again the rows that do not lie along the sum.
        let copies_rows = found.movements[found.row].contains(&Movement::Unit);
        let narrow = if found.row_is_parallel { 96 } else { 1 };
        let most = fits.min(self.machine.for_cores(if copies_rows { 512 } else { 256 }, narrow));
        let mut tiles = vec![(found.column, (most / columns).max(1) * columns), (found.row, 2 * self.element_tile())];
        tiles.extend(if let [sum] = found.sums[..] { Some((sum, SUM_BLOCK)) } else { None });
        tiles.retain(|&(level, size)| {
            span(statement, depth, &statement.time[depth + level], self.assumed).is_none_or(|span| span > size)
        });
        let outer = found
            .others
            .iter()
            .map(|&level| (level, None))
            .chain(tiles.into_iter().map(|(level, size)| (level, Some(size))));
        Tiling {
            outer: outer.collect(),
            wavefront: false,
            first: None,
            inside: Inside::Loops([&[found.row, found.column], &found.sums[..]].concat()),
        }
    }

    /// Long rows, which the processor prefetches best, and as many of them as half of the second-level cache holds.
    /// A diamond holds half of its box at a time.
    fn time_tile(&self, statements: &[&Statement], width: usize, diamond: bool) -> Vec<i64> {
        let arrays: indexmap::IndexSet<_> =
            statements.iter().flat_map(|statement| statement.touches()).map(|touch| touch.array).collect();
        let bytes: i64 = arrays
            .iter()
            .map(|name| &self.arrays[name])
            .filter(|array| array.rank() + 1 >= width)
            .map(|array| array.element.bytes())
            .sum();
        let points = self.machine.l2_bytes / 2 / bytes.max(8);
        let side = (points / 128).isqrt().clamp(4, self.machine.for_cores(16, 4));
        match (width, diamond) {
            (2, true) => vec![4096; 2],
            (2, false) => vec![128, 1024],
            (3, true) => vec![16, 16, (points / 4096).clamp(2, 8) * 512],
            (3, false) => vec![self.machine.for_cores(64, 8), (points / 1024).clamp(8, 16), 1024],
            _ => [vec![if diamond { side } else { 8 }], vec![side; width - 2], vec![512]].concat(),
        }
    }

    /// Whether the deepest statements, for each value of the first loop, pass again over the same columns of a matrix.
    fn sweeps_columns(&self, statements: &[&Statement], depth: usize) -> bool {
        let deepest = statements.iter().map(|statement| statement.domain.rank()).max();
        let revisits = |statement: &&&Statement| {
            let [outer, inner] = [0, 1].map(|level| movements(statement, depth + level, self.arrays));
            outer.into_iter().zip(inner).any(|pair| pair == (Movement::Still, Movement::Unit))
        };
        statements
            .iter()
            .filter(|statement| Some(statement.domain.rank()) == deepest)
            .all(|statement| revisits(&statement))
    }

    /// Whether each of two parallel loops runs along memory for some access and across it for another.
    fn transposes(&self, statements: &[&Statement], depth: usize, parallel: &[bool]) -> bool {
        let crosses = |statement: &&Statement| {
            let [outer, inner] = [0, 1].map(|level| get_short_strides(statement, depth + level, self.arrays));
            let runs_along = |along: &[Option<i64>], across: &[Option<i64>]| {
                along.iter().zip(across).any(|pair| matches!(pair, (Some(1..), None)))
            };
            runs_along(&outer, &inner) && runs_along(&inner, &outer)
        };
        !parallel.contains(&false) && statements.iter().any(crosses)
    }
}

/// Whether the outermost counter picks a new input for the same outputs: a batch that reuses a table, not time.
fn runs_over_inputs(statements: &[&Statement], width: usize) -> bool {
    let picks_input = |statement: &&Statement| {
        let counter = statement.domain.coordinate(statement.domain.rank() - width).to_map();
        let follows = |writes| {
            statement
                .touches()
                .iter()
                .any(|touch| touch.writes == writes && touch.elements.reverse().then(&counter).is_single_valued())
        };
        follows(false) && !follows(true)
    };
    let deepest = statements.iter().map(|statement| statement.domain.rank()).max().filter(|&rank| rank >= width);
    statements.iter().filter(|statement| Some(statement.domain.rank()) == deepest).any(picks_input)
}

/// If each of `loops` is a subscript of the one element that the statement writes, or its negation: the
/// subscript's position and the sign.
fn owner_signs(statement: &Statement, loops: &[PwAff]) -> Option<Vec<(usize, i64)>> {
    let subscripts = own_element(statement)?;
    let signed = || (0..subscripts.len()).flat_map(|position| [(position, 1), (position, -1)]);
    let find = |(level, value): (usize, &PwAff)| {
        let matches = |&(position, sign): &(usize, i64)| {
            statement.domain.is_subset(&subscripts[position].scale(sign).eq_set(value))
        };
        signed().filter(matches).min_by_key(|&(position, _)| position + loops.len() != level + subscripts.len())
    };
    loops.iter().enumerate().map(find).collect()
}

/// Splits an accumulating statement by whether it reads, besides its accumulator, an element of its own tile.
/// `old` starts with the values of the band's loops.
pub fn split_bulk(
    statement: &Statement,
    old: &[PwAff],
    tiles: &[(usize, Option<i64>)],
    has_sum: bool,
) -> Vec<Statement> {
    let (Some((accumulator, store)), Some(signs)) =
        (statement.update().filter(|_| has_sum), owner_signs(statement, &old[..tiles.len()]))
    else {
        return vec![statement.clone()];
    };
    let touches = statement.touches();
    let written = statement.body[store].access().map(|access| access.array());
    let operands = touches
        .iter()
        .filter(|touch| Some(&touch.array) == written.as_ref() && ![accumulator, store].contains(&touch.position));
    let own_tile = operands.fold(statement.domain.empty(), |own, operand| {
        let subscripts = operand.access.element.outputs();
        let same = |(&(level, size), &(position, sign)): (&(usize, Option<i64>), &(usize, i64))| {
            subscripts[position]
                .scale(sign)
                .floor_div(size.unwrap_or(1))
                .eq_set(&old[level].floor_div(size.unwrap_or(1)))
        };
        own.union(&tiles.iter().zip(&signs).map(same).fold(statement.domain.clone(), |all, some| all.intersect(&some)))
    });
    statement.split(&[statement.domain.subtract(&own_tile).coalesce(), own_tile.coalesce()])
}
