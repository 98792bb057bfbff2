//! Tiles a contraction in registers, and packs its operands.
//!
//!   pack the column operands
//!   for each strip of rows {
//!     pack the row operands
//!     for each strip of columns { for the sums { unrolled rows { vector columns { update } } } }
//!   }

use crate::Vectorizer;
use crate::strips::cut;
use hedra_deps::{Movement, movements};
use hedra_poly::{Loop, Node, Role, Statement, Storage};
use hedra_stage::{Request, folded_result};
use hedra_tile::Contraction;

/// One dimension of a buffer: a loop of the reader, and the extent of its values if they are a strip's.
type Dimension = (usize, Option<i64>);

fn nest(body: Vec<Node>, loops: impl DoubleEndedIterator<Item = Loop>) -> Vec<Node> {
    loops.rev().fold(body, |body, outer| vec![Node::Loop(Loop { body, ..outer })])
}

fn plain() -> Loop {
    Loop::sequential(Vec::new())
}

impl Vectorizer<'_> {
    pub fn register_tile(&mut self, outer: &Loop, depth: usize, found: &Contraction) -> Vec<Node> {
        let ((rows, columns), mut statement) = (found.register_tile(&self.machine), outer.statements()[0].clone());
        let old = statement.time.split_off(depth);
        let (row, column) = (&old[found.row], &old[found.column]);
        statement.time.extend([row.floor_div(rows), column.floor_div(columns)]);
        statement.time.extend(
            found.sums.iter().map(|&level| old[level].clone()).chain([row.modulo(rows), column.modulo(columns)]),
        );

        let (mut column_packs, mut row_packs, innermost) = (Vec::new(), Vec::new(), statement.time.len() - 1);
        let (strip, sum) = ((depth + 1, None), (depth + 2, None));
        let (row_point, column_point) = ((innermost - 1, Some(rows)), (innermost, Some(columns)));
        let loads: Vec<_> = statement.touches().iter().map(|touch| touch.position).collect();
        for (access, load) in loads.into_iter().enumerate().filter(|_| found.sums.len() == 1) {
            let [down, across, along] =
                [found.row, found.column, found.sums[0]].map(|level| found.movements[level][access]);
            let mut pack = |statement: &mut Statement, scope, layout: &[Dimension], order: &[usize]| {
                self.pack(statement, load, scope, layout, order)
            };
            match (down, across, along) {
                (_, _, Movement::Still) | (Movement::Still, Movement::Still, _) => {}
                (Movement::Still, Movement::Unit, _) => {
                    column_packs.extend(pack(&mut statement, depth, &[strip, sum, column_point], &[1, 0, 2]))
                }
                (Movement::Still, ..) => {
                    column_packs.extend(pack(&mut statement, depth, &[strip, sum, column_point], &[0, 1, 2]))
                }
                // A few rows that are read along memory need no copy, unless it saves work.
                (_, Movement::Still, Movement::Unit) if folded_result(&statement, load) == load => {}
                (_, Movement::Still, Movement::Unit) => {
                    row_packs.extend(pack(&mut statement, depth + 1, &[row_point, sum], &[0, 1]))
                }
                // Rows that are side by side are copied all at once, in long runs.
                (Movement::Unit, Movement::Still, _)
                    if let packs @ [_, ..] =
                        &pack(&mut statement, depth, &[(depth, None), sum, row_point], &[1, 0, 2])[..] =>
                {
                    column_packs.extend_from_slice(packs)
                }
                (_, Movement::Still, _) => {
                    row_packs.extend(pack(&mut statement, depth + 1, &[sum, row_point], &[0, 1]))
                }
                _ => {}
            }
        }
        statement.remove_dead_code();

        let lanes = Loop {
            role: Role::Vector,
            tile: Some(self.machine.lanes(found.element)),
            extent: Some(columns),
            ..plain()
        };
        let tile = nest(
            vec![Node::Statement(statement)],
            [Loop { role: Role::Unrolled, extent: Some(rows), ..plain() }, lanes].into_iter(),
        );
        let mut sums = Loop::sequential(nest(tile, found.sums[1..].iter().map(|_| plain())));
        hedra_stage::hold(&mut sums, depth + 2, self.assumed);
        row_packs.push(Node::Loop(Loop { tile: Some(columns), ..Loop::sequential(vec![Node::Loop(sums)]) }));
        let role = if found.row_is_parallel && outer.role == Role::Parallel && column_packs.is_empty() {
            Role::Parallel
        } else {
            Role::Sequential
        };
        column_packs.push(Node::Loop(Loop { role, tile: Some(rows), ..Loop::sequential(row_packs) }));
        column_packs
    }

    /// Stages a load if that is possible, and returns the loops that fill the buffer, in the given order of its
    /// dimensions.
    fn pack(
        &mut self,
        reader: &mut Statement,
        load: usize,
        scope: usize,
        layout: &[Dimension],
        order: &[usize],
    ) -> Vec<Node> {
        let (lanes, innermost) = (self.machine.lanes(reader.body[load].kind), layout[layout.len() - 1]);
        let request = Request {
            load,
            scope,
            dimensions: layout.iter().map(|&(level, _)| reader.time[level].clone()).collect(),
            sizes: None,
            padding: if innermost.1.is_none() { lanes } else { 0 },
            storage: Storage::Thread,
            neighbours: &[reader],
        };
        let Ok(mut staging) = hedra_stage::plan(reader, request, self.assumed) else { return Vec::new() };
        // Strips that are filled side by side must not all fall in one set of the cache.
        if let [_, Some(steps), _] = &mut staging.buffer.sizes[..] {
            *steps += 2;
        }
        let name = hedra_poly::add_array(self.arrays, "S_packed", staging.buffer.clone());
        let mut fill = staging.apply(reader, &name);
        fill.time.extend(order.iter().map(|&dimension| fill.domain.coordinate(scope + dimension)));
        let transposes = innermost.1.is_some_and(|extent| extent % lanes == 0) && (4..=16).contains(&lanes);
        let vector = Loop { role: Role::Vector, tile: Some(lanes), extent: innermost.1, ..plain() };
        let innermost = fill.time.len() - 1;
        let [along, across] = [innermost - 1, innermost].map(|level| movements(&fill, level, self.arrays).remove(0));
        let mut loops: Vec<_> = order[1..].iter().map(|_| plain()).collect();
        if transposes && (along, across) == (Movement::Unit, Movement::Far) {
            let steps = cut(&fill.time[innermost - 1], 0, lanes);
            fill.time.splice(innermost - 1..innermost, steps);
            loops.push(Loop { extent: Some(lanes), ..plain() });
        }
        nest(vec![Node::Statement(fill)], loops.into_iter().chain([vector]))
    }
}
