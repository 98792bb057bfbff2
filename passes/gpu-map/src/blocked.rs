//! Blocks a factorisation or substitution, so that nearly all its work is in products that fill the chip.
//!
//!   before: for i, j { for k { a[i][j] -= a[i][k] * a[k][j] }  a[i][j] /= a[j][j] }
//!   after:  for K { one block: the tile (K, K)  a block for each tile (I, K) and (K, J)  the product for all the rest }
//!
//! Each element gets its terms in their order, a tile's worth as soon as they are known.

use crate::Mapper;
use crate::levels::Level;
use crate::lines::fixed;
use hedra_deps::{Dependences, Movement, Row, movements, own_element, span};
use hedra_isl::{PwAff, Set};
use hedra_poly::{Loop, Node, Role, Statement, into_statements};
use hedra_schedule::{Goal, row_at, schedule};
use indexmap::IndexMap;

/// The counters of the original loops that vary inside `depth` loops, innermost first.
fn counters(statement: &Statement, depth: usize, assumed: &Set) -> Vec<PwAff> {
    let all = statement.order.iter().flat_map(|order| order.outputs()).rev();
    all.filter(|value| !value.is_cst() && span(statement, depth, value, assumed) != Some(1)).collect()
}

/// For an update: the counter that runs through each element's terms, and whether there can be more than `tile`.
fn terms(statement: &Statement, depth: usize, tile: i64, assumed: &Set) -> Option<(PwAff, bool)> {
    statement.update()?;
    let time = [&statement.time[..depth], &own_element(statement)?].concat();
    let by_element = Statement { time, ..statement.clone() };
    let counted = counters(statement, depth, assumed).into_iter().map(|counter| {
        let count = span(&by_element, by_element.time.len(), &counter, assumed);
        (counter, count.unwrap_or(i64::MAX))
    });
    counted.into_iter().find(|&(_, count)| count > 1).map(|(counter, count)| (counter, count > tile))
}

impl Mapper<'_> {
    /// A legal loop that is the counter of the terms in each sum, if a long sum reads results of the same loops. It
    /// is shifted to be a subscript of those results, times the sign that comes with it.
    fn pivots(&self, all: &[&Statement], depth: usize) -> Option<(Row, i64)> {
        let sums: Vec<_> = all.iter().map(|it| terms(it, depth, self.sizes.element_tile, self.assumed)).collect();
        let is_written = |array: &str| all.iter().flat_map(|it| it.touches()).any(|it| it.writes && it.array == array);
        let (shift, sign) = all.iter().zip(&sums).find_map(|(statement, sum)| {
            let (counter, _) = sum.as_ref().filter(|(_, is_long)| *is_long)?;
            let results = statement.touches().into_iter().filter(|touch| is_written(&touch.array));
            results.flat_map(|touch| touch.access.element.outputs()).find_map(|subscript| {
                let shift = |sign| Some((fixed(upward(&subscript, sign).sub(counter), statement)?, sign));
                [1, -1].into_iter().find_map(shift)
            })
        })?;
        let dependences = Dependences::between(all, depth, self.assumed);
        let (members, known): (Vec<_>, Row) =
            sums.iter().enumerate().filter_map(|(at, sum)| Some((at, sum.as_ref()?.0.clone()))).unzip();
        let pivot = |(at, sum): (usize, &Option<(PwAff, bool)>)| {
            let Some((counter, _)) = sum else {
                let among = dependences.among(&[&members[..], &[at]].concat());
                let fits = |counter: &PwAff| among.allows(&[&known[..], std::slice::from_ref(counter)].concat());
                return counters(all[at], depth, self.assumed).into_iter().find(fits);
            };
            Some(counter.clone())
        };
        let row: Row = sums.iter().enumerate().map(pivot).collect::<Option<_>>()?;
        let shifted = row.iter().zip(all).map(|(pivot, statement)| pivot.add(&shift.on(&statement.domain)));
        dependences.allows(&row).then(|| (shifted.collect(), sign))
    }

    /// The loop over tiles of pivots for `outer`, whose first `parallel` loops carry no dependence. Only its products
    /// are left to map.
    pub fn blocked(&mut self, outer: &Loop, depth: usize, parallel: usize) -> Option<Node> {
        let (all, tile) = (outer.statements(), self.sizes.element_tile);
        // Many systems with a matrix each have enough parallel work as they are.
        let shares_matrix = |it: &&Statement| movements(it, depth, self.arrays).contains(&Movement::Still);
        let depths = all.iter().map(|statement| statement.time.len() - depth);
        ((2..=3).contains(&depths.max()?) && (parallel == 0 || parallel == 1 && all.iter().any(shares_matrix)))
            .then_some(())?;
        let (row, sign) = self.pivots(&all, depth)?;

        let mut statements = into_statements(outer.body.clone(), depth);
        statements.iter_mut().zip(row).for_each(|(statement, pivot)| statement.time.push(pivot));
        let is_behind = |it: &Statement| {
            own_element(it).is_some_and(|own| {
                it.domain
                    .intersect_params(self.assumed)
                    .is_subset(&upward(own.first().unwrap_or(&it.time[depth]), sign).lt_set(&it.time[depth]))
            })
        };
        if statements.iter().any(is_behind) {
            // Later steps overwrite the pivots, as in shortest paths.
            (sign > 0).then_some(())?;
            let kept = hedra_tile::keep_pivots(outer, depth, 2, self.arrays, self.assumed)?;
            statements = kept.into_iter().map(|(statement, _)| statement).collect();
        }

        let (count, mut pieces, mut pivots) = (statements.len(), Vec::new(), IndexMap::new());
        for mut statement in statements {
            let (domain, mut parts) = (statement.domain.intersect_params(self.assumed), vec![statement.domain.clone()]);
            let pivot = statement.time[depth].clone();
            for subscript in own_element(&statement)?.iter().map(|subscript| upward(subscript, sign)) {
                if domain.is_subset(&pivot.le_set(&subscript)) || domain.is_subset(&subscript.le_set(&pivot)) {
                    let [own, pivots] = [&subscript, &pivot].map(|value| value.floor_div(tile));
                    let sides = [own.eq_set(&pivots), own.ne_set(&pivots)];
                    parts = parts.iter().flat_map(|part| sides.iter().map(|side| part.intersect(side))).collect();
                }
            }
            statement.time.insert(depth, pivot.floor_div(tile));
            for mut piece in statement.split(&parts) {
                pivots.insert(piece.name(), piece.time.pop()?);
                pieces.push(piece);
            }
        }
        (pieces.len() > count).then_some(())?;

        // The scheduler keeps to this order where it can.
        pieces.sort_by_cached_key(|piece| own_element(piece).map(|own| self.long(piece, depth + 1, &own).len()));
        let nodes = schedule(pieces, self.assumed, Goal::Parallel);
        let shapes: Vec<_> = nodes.iter().map(|node| (node, self.panel_axes(node, depth + 1))).collect();
        let mut body = Vec::new();
        for group in shapes.chunk_by(|(_, axes), (_, other)| axes == other) {
            let nodes: Vec<_> = group.iter().map(|&(node, _)| node.clone()).collect();
            match group[0].1.map(|_| self.panel(&nodes, depth + 1, &pivots)) {
                Some(Some(panel)) => body.push(panel),
                Some(None) => {
                    let each = nodes.chunks(1).map(|node| self.panel(node, depth + 1, &pivots));
                    body.extend(each.collect::<Option<Vec<_>>>()?);
                }
                None => body.extend(nodes),
            }
        }
        Some(Node::Loop(Loop { tile: Some(tile), ..Loop::sequential(body) }))
    }

    /// Those of `values` that span more than a tile or two, inside `depth` loops.
    fn long<'v>(&self, statement: &Statement, depth: usize, values: &'v [PwAff]) -> Vec<&'v PwAff> {
        let is_long = |value: &&PwAff| {
            span(statement, depth, value, self.assumed).is_none_or(|span| span > 2 * self.sizes.element_tile)
        };
        values.iter().filter(is_long).collect()
    }

    /// Whether none or one of the loops of `node` is long, unless it is a sum for each row or has two.
    fn panel_axes(&self, node: &Node, depth: usize) -> Option<usize> {
        let axes = node.statements().iter().map(|it| self.long(it, depth, &it.time[depth..]).len()).max()?;
        let has_row_sums = |outer: &Loop| {
            self.parallel_loops(outer, depth) == 1 && self.plan(outer, depth, 1, Level::Host).sum.is_some()
        };
        (axes == 0 || axes == 1 && !matches!(node, Node::Loop(outer) if has_row_sums(outer))).then_some(axes)
    }

    /// A kernel in which each block goes through the pivots, for a tile of the long loop if there is one.
    fn panel(&mut self, nodes: &[Node], depth: usize, pivots: &IndexMap<String, PwAff>) -> Option<Node> {
        let mut all = into_statements(nodes.into(), usize::MAX);
        for statement in &mut all {
            let loops = statement.time.split_off(depth);
            let block = self.long(statement, depth, &loops).pop().map(|line| line.floor_div(self.sizes.element_tile));
            let block = block.unwrap_or_else(|| statement.domain.constant(0));
            statement.time.extend([block, pivots[&statement.name()].clone()]);
        }
        let members: Vec<_> = all.iter().collect();
        Dependences::between(&members, depth, self.assumed).is_parallel(&row_at(&members, depth)).then_some(())?;
        let steps = Node::Loop(Loop::sequential(schedule(all, self.assumed, Goal::Parallel)));
        let body = self.in_block(&[steps], depth + 1);
        Some(Node::Loop(Loop { role: Role::Block, ..Loop::sequential(body) }))
    }
}

/// A value that grows as the loops go, and whose tiles are those of `subscript`.
fn upward(subscript: &PwAff, sign: i64) -> PwAff {
    if sign > 0 { subscript.clone() } else { subscript.neg().offset(-1) }
}
