//! Cuts the innermost sequential loops under a sunk vector loop into short strips.
//!
//! - Where each lane walks along a row of its own, a strip is as long as there are lanes. The lowering then loads square
//!   blocks and transposes them.
//! - Where the lanes run along rows and update the same elements for row after row, several rows are unrolled inside
//!   the vector loop. The elements then stay in registers for that long, and more rows are on their way from memory.

use crate::Vectorizer;
use hedra_deps::{Movement, movements, span};
use hedra_isl::{Dim, PwAff};
use hedra_poly::{Loop, Node, Role, Statement, statements_mut};

/// Where strips of the loop at `level` should start, so that one of its ends needs no partial strip.
pub fn origin(statements: &[&Statement], level: usize) -> i64 {
    let bounds: Vec<_> =
        statements.iter().map(|statement| statement.time[level].intersect_domain(&statement.domain).bounds()).collect();
    let least = bounds.iter().map(|bounds| bounds.0).min().flatten();
    let end = || bounds.iter().map(|bounds| Some(bounds.1? + 1)).try_fold(i64::MIN, |all, end| Some(all.max(end?)));
    least.or_else(end).unwrap_or(0)
}

/// The strip that a value is in, and its place there.
pub fn cut(value: &PwAff, origin: i64, size: i64) -> [PwAff; 2] {
    [value.offset(-origin).floor_div(size), value.offset(-origin).modulo(size)]
}

impl Vectorizer<'_> {
    /// For each access, whether lanes of the loop at `level` would each walk along a row in a long innermost loop.
    pub fn walks_rows(&self, statement: &Statement, level: usize) -> Vec<bool> {
        let innermost = statement.time.len() - 1;
        let [across, along] = [level, innermost].map(|level| movements(statement, level, self.arrays));
        let walks = across.into_iter().zip(along).zip(statement.touches());
        let walks: Vec<_> =
            walks.map(|(pair, touch)| pair == (Movement::Far, Movement::Unit) && !touch.conditional).collect();
        let is_long = walks.contains(&true) && self.is_long(statement, innermost);
        walks.into_iter().map(|walks| walks && is_long).collect()
    }

    pub fn is_long(&self, statement: &Statement, level: usize) -> bool {
        span(statement, level, &statement.time[level], self.assumed).is_none_or(|span| span > 32)
    }

    /// `nodes` are inside `depth` loops, of which the one at `level` is about to be sunk into `lanes`.
    pub fn cut_for_blocks(&self, nodes: &mut [Node], depth: usize, level: usize, lanes: i64) {
        for node in nodes {
            let Node::Loop(inner) = node else { continue };
            if inner.loops().len() > 1 {
                self.cut_for_blocks(&mut inner.body, depth + 1, level, lanes);
            } else if inner.statements().iter().any(|statement| self.walks_rows(statement, level).contains(&true)) {
                let origin = origin(&inner.statements(), depth);
                for statement in statements_mut(&mut inner.body) {
                    let value = statement.time.remove(depth);
                    statement.time.extend(cut(&value, origin, lanes));
                }
                let steps = Loop { extent: Some(lanes), ..Loop::sequential(std::mem::take(&mut inner.body)) };
                inner.body = vec![Node::Loop(steps)];
            }
        }
    }

    /// `nodes` are inside `depth` loops, and hold vector loops with no extent.
    pub fn jam(&self, nodes: &mut [Node], depth: usize) {
        for node in nodes {
            let Node::Loop(rows) = node else { continue };
            if rows.only_child().is_none_or(|inner| inner.role != Role::Vector) {
                self.jam(&mut rows.body, depth + 1);
                continue;
            }
            let statements = rows.statements();
            let reuses = |statement: &&Statement| {
                let [down, across] = [depth, depth + 1].map(|level| movements(statement, level, self.arrays));
                down.into_iter().zip(across).any(|pair| pair == (Movement::Still, Movement::Unit))
            };
            // Lanes cannot differ in the rows that they take.
            let is_rectangle = |statement: &&Statement| {
                let points = statement.schedule(depth + 2).range().intersect_params(self.assumed);
                let [columns, rows] = [depth, depth + 1].map(|level| points.eliminate(Dim::Out, level, 1));
                columns.intersect(&rows).is_subset(&points)
            };
            let same_points = statements
                .windows(2)
                .all(|pair| pair[0].schedule(depth + 2).range().is_equal(&pair[1].schedule(depth + 2).range()));
            if !(statements.iter().any(reuses)
                && same_points
                && is_rectangle(&statements[0])
                && span(statements[0], depth, &statements[0].time[depth], self.assumed).is_none_or(|rows| rows >= 8))
            {
                continue;
            }
            let size = if statements.iter().map(|statement| statement.body.len()).sum::<usize>() <= 8 { 8 } else { 4 };
            let origin = origin(&statements, depth);
            for statement in statements_mut(&mut rows.body) {
                let [strip, row] = cut(&statement.time[depth], origin, size);
                statement.time[depth] = strip;
                statement.time.push(row);
            }
            let [Node::Loop(lanes)] = &mut rows.body[..] else { unreachable!("it has one child") };
            let body = std::mem::take(&mut lanes.body);
            lanes.body = vec![Node::Loop(Loop { role: Role::Unrolled, extent: Some(size), ..Loop::sequential(body) })];
        }
    }
}
