//! Cuts the long loops in which each thread walks along a row of its own, or all along the same one, into strips.
//!
//!   before: thread i { for j { p[i][j] = f(p[i][j - 1], a[i][j]) } }
//!   after:  block i/32 { for j/16 { thread i%32 { unrolled j%16 { .. } } barrier } }
//!
//! The lowering then passes each strip through shared memory. Neighbouring nests over the same lines share the kernel,
//! and their recurrences one loop where that is legal, so that their latencies overlap.

use crate::Mapper;
use crate::kernel::{below, digit, rebuild, tiles};
use crate::levels::Level;
use crate::rewrite::has_kernel;
use hedra_deps::{Dependences, span, strides};
use hedra_isl::{Dim, PwAff};
use hedra_poly::{Loop, Node, Role, Statement, Touch, statements, statements_mut};
use hedra_schedule::row_at;

const LINES: i64 = 32;
const STRIP_BYTES: i64 = 128;

/// `value`, if it is a function of the parameters alone where `statement` runs.
pub fn fixed(value: PwAff, statement: &Statement) -> Option<PwAff> {
    let [(_, value)] = <[_; 1]>::try_from(value.gist(&statement.domain).pieces()).ok()?;
    (!value.involves_dims(Dim::In, 0, statement.domain.rank())).then(|| value.on_params())
}

impl Mapper<'_> {
    /// Rewrites the bands among `nodes`, which are inside `depth` sequential loops, that are worth it.
    pub fn stage_lines(&mut self, mut nodes: &[Node], depth: usize) -> Vec<Node> {
        let mut done = Vec::new();
        while let [first, ..] = nodes {
            let mut taken = 1;
            done.push(match first {
                Node::Loop(outer) if !has_kernel(first) => match self.parallel_loops(outer, depth) {
                    0 => Node::Loop(outer.around(self.stage_lines(&outer.body, depth + 1))),
                    parallel => {
                        let (count, band) = self.fused_lines(nodes, depth, parallel).unwrap_or((1, outer.clone()));
                        taken = count;
                        Node::Loop(self.lines(&band, depth, parallel).unwrap_or(band))
                    }
                },
                _ => first.clone(),
            });
            nodes = &nodes[taken..];
        }
        done
    }

    /// Whether `node`, inside `depth` loops, is one long loop.
    fn is_long(&self, node: &Node, depth: usize) -> bool {
        let is_long = |statement: &&Statement| {
            span(statement, depth, &statement.time[depth], self.assumed).is_none_or(|steps| steps > 64)
        };
        node.loops().len() == 1 && node.statements().iter().any(is_long)
    }

    /// The first few of `nodes` under one loop over their lines, and their number.
    fn fused_lines(&self, nodes: &[Node], depth: usize, parallel: usize) -> Option<(usize, Loop)> {
        let joins = |count: &usize| {
            let (Node::Loop(last), all) = (&nodes[count - 1], statements(&nodes[..*count])) else { return false };
            last.body.iter().all(|inner| inner.loops().is_empty() || self.is_long(inner, depth + 1))
                && self.parallel_loops(last, depth) == 1
                && self.plan(last, depth, 1, Level::Host).sum.is_none()
                && Dependences::between(&all, depth, self.assumed).is_parallel(&row_at(&all, depth))
        };
        let has_line = |nodes: &[Node]| {
            nodes.iter().flat_map(Node::loops).any(|it| it.body.iter().any(|inner| inner.loops().len() == 1))
        };
        let count = (1..=nodes.len())
            .filter(|_| parallel == 1)
            .take_while(joins)
            .last()
            .filter(|&count| has_line(&nodes[..count]))?;
        let mut body: Vec<Node> = Vec::new();
        for part in nodes[..count].iter().flat_map(|node| node.loops()[0].body.clone()) {
            if let (Some(Node::Loop(before)), Node::Loop(next)) = (body.last_mut(), &part) {
                let all = [before.statements(), next.statements()].concat();
                let same_steps = |a: &Statement, b: &Statement| {
                    a.schedule(depth + 2).range().is_equal(&b.schedule(depth + 2).range())
                };
                if same_steps(all[0], all[all.len() - 1])
                    && Dependences::between(&all, depth + 1, self.assumed).allows(&row_at(&all, depth + 1))
                {
                    before.body.extend(next.body.clone());
                    continue;
                }
            }
            body.push(part);
        }
        Some((count, Loop::sequential(body)))
    }

    /// The kernel for a band with `parallel` loops, if some long loop in it walks along rows.
    fn lines(&mut self, band: &Loop, depth: usize, parallel: usize) -> Option<Loop> {
        let (parts, along) = (&band.chain()[parallel - 1].body, depth + parallel);
        let strips: Vec<_> = parts.iter().map(|part| self.strips(part, along)).collect();
        let is_sum = || self.plan(band, depth, parallel, Level::Host).sum.is_some();
        (strips.iter().any(Option::is_some) && !is_sum()).then_some(())?;
        let each = |(strips, part): (Option<(PwAff, i64)>, &Node)| {
            let [block, thread] = [tiles(Role::Block, along - 1, LINES), digit(Role::Thread, along - 1, 1, LINES)];
            let mut lines = match (strips, part.clone()) {
                (Some((start, steps)), Node::Loop(mut walk)) => {
                    for statement in statements_mut(&mut walk.body) {
                        statement.time[along] = statement.time[along].add(&start.on(&statement.domain));
                    }
                    let [strip, step] = [tiles(Role::Sequential, along, steps), digit(Role::Unrolled, along, 1, steps)];
                    rebuild(walk.body, along - 1..along + 1, &[block, strip, thread, step])
                }
                (_, other) => {
                    let mut lines = rebuild(vec![other], along - 1..along, &[block, thread]);
                    self.tune_inner_loops(&mut below(&mut lines, 1).body, along + 1, true);
                    lines
                }
            };
            below(&mut lines, 1).barrier = true;
            lines.body
        };
        let body = strips.into_iter().zip(parts).flat_map(each).collect();
        let block = |body| Loop { role: Role::Block, ..Loop::sequential(body) };
        Some((1..parallel).fold(block(body), |inner, _| block(vec![Node::Loop(inner)])))
    }

    /// If `part` is a long loop at the level `along` that neighbouring threads would not coalesce: what to add to its
    /// counter so that strips start where the rows' sectors do, and the steps in a strip.
    fn strips(&self, part: &Node, along: usize) -> Option<(PwAff, i64)> {
        self.is_long(part, along).then_some(())?;
        let walking = |statement: &Statement| {
            let [down, across] = [along - 1, along].map(|level| strides(statement, level, self.arrays));
            let walk = |(at, touch): (usize, Touch)| {
                let steps = STRIP_BYTES / self.arrays[&touch.array].element.bytes().max(4);
                let Some(slope) = across[at].filter(|slope| slope.abs() == 1 && down[at].is_none()) else {
                    let shared = down[at] == Some(0) && across[at] != Some(0);
                    return shared.then(|| (2, PwAff::new("{ [(0)] }"), steps));
                };
                let start = touch.access.element.outputs().pop()?.scale(slope).sub(&statement.time[along]);
                Some((u8::from(!touch.writes), fixed(start, statement)?.offset(if slope < 0 { -1 } else { 0 }), steps))
            };
            statement.touches().into_iter().enumerate().filter_map(walk).collect::<Vec<_>>()
        };
        let walks: Vec<_> = part.statements().into_iter().flat_map(walking).collect();
        let steps = walks.iter().map(|&(.., steps)| steps).min()?;
        walks.into_iter().min_by_key(|&(rank, ..)| rank).map(|(_, start, _)| (start, steps))
    }
}
