//! Fuses neighbouring nests that stream the same matrix, a strip of its rows at a time, so that it leaves memory once.
//!
//!   before: for i, j { t[i] += a[i][j] * x[j] }  for i, j { y[j] += a[i][j] * t[i] }
//!   after:  for floor(i/128) { the same two nests }
//!
//! Independent strips are short, for a core's own cache. Others run in turn, each shared among the threads, and are
//! long, for the last cache. A nest that reads the rows below its own lags behind.

use hedra_bridge::Pass;
use hedra_deps::{Dependences, Row, own_element, span};
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Loop, Machine, Node, Role, Statement, Target, statements, statements_mut, transform};

const INDEPENDENT_ROWS: i64 = 16;

pub static FUSE: Pass = Pass {
    name: "poly-fuse",
    summary: "Fuse untiled nests that stream the same array, in strips of its rows",
    options: &[],
    run: |root, _| {
        transform(root, Some(Target::Cpu), "poly-fuse", |scop| {
            let untouched = scop.body.iter().flat_map(Node::loops).all(|inner| inner.role == Role::Sequential);
            if untouched && scop.is_ordered() {
                let shared_rows = Machine::of(scop.op).for_cores(128, 1024);
                scop.body =
                    Level { depth: 0, shared_rows, assumed: &scop.assumed }.fuse(std::mem::take(&mut scop.body));
            }
        })
    },
};

/// The nodes inside `depth` loops.
struct Level<'a> {
    depth: usize,
    shared_rows: i64,
    assumed: &'a Set,
}

/// The row that each statement of some nodes is at.
struct Strips {
    rows: Row,
    independent: bool,
}

impl Level<'_> {
    fn fuse(&self, nodes: Vec<Node>) -> Vec<Node> {
        let (mut waiting, mut done) = (std::collections::VecDeque::from(nodes), Vec::new());
        while let Some(first) = waiting.pop_front() {
            let (mut run, mut strips) = (vec![first], None::<Strips>);
            while let Some(array) = self.shared_array(&run, waiting.make_contiguous()) {
                let next = waiting.iter().position(|node| !self.streamed(node).is_empty()).unwrap_or(0);
                let (mut early, mut longer) = (Vec::new(), run.clone());
                for (position, node) in waiting.range(..=next).enumerate() {
                    let goes_first = position < next && self.is_independent(&longer, node);
                    if goes_first { &mut early } else { &mut longer }.push(node.clone());
                }
                let keeps_threads =
                    |found: &Strips| found.independent || strips.as_ref().is_none_or(|old| !old.independent);
                let Some(found) = self.strips(&longer, &array).filter(keeps_threads) else { break };
                waiting.drain(..=next);
                done.extend(early);
                (run, strips) = (longer, Some(found));
            }
            done.push(match (strips, run.pop()) {
                (Some(strips), last) => self.in_strips(run.into_iter().chain(last).collect(), strips),
                (None, Some(Node::Loop(outer))) if outer.tile.is_none() => {
                    Node::Loop(Loop { body: Level { depth: self.depth + 1, ..*self }.fuse(outer.body), ..outer })
                }
                (None, last) => last.expect("a run has a node"),
            });
        }
        done
    }

    /// For each of a statement's own loops, whether it is longer than a filter's window.
    fn long_loops(&self, statement: &Statement) -> Vec<bool> {
        let is_long = |value| span(statement, self.depth, value, self.assumed).is_none_or(|span| span > 16);
        statement.time[self.depth..].iter().map(is_long).collect()
    }

    fn rank(&self, statement: &Statement) -> usize {
        self.long_loops(statement).into_iter().filter(|&is_long| is_long).count()
    }

    /// The arrays whose elements two or more long loops visit once each, with the row that they are at.
    fn visits(&self, statement: &Statement) -> Vec<(String, PwAff)> {
        if statement.time.len() < self.depth + 2 {
            return Vec::new();
        }
        let is_long = [vec![false; self.depth], self.long_loops(statement)].concat();
        let others = statement.time.iter().zip(is_long).filter_map(|(value, is_long)| (!is_long).then_some(value));
        let outer = Map::from_outputs(&statement.domain, others);
        let loops = statement.time.len() - outer.dim(Dim::Out);
        let mut touches = statement.touches();
        touches.sort_by_key(|touch| !touch.writes);
        let visit = |touch: hedra_poly::Touch| {
            let subscripts = Some(touch.access.element.outputs()).filter(|all| all.len() == loops && loops >= 2)?;
            outer.flat_range_product(&touch.elements).is_injective().then(|| (touch.array, subscripts[0].clone()))
        };
        touches.into_iter().filter_map(visit).collect()
    }

    fn streamed(&self, node: &Node) -> Vec<String> {
        let untiled = node.loops().iter().all(|inner| inner.tile.is_none());
        let has_branch = node.statements().iter().any(|statement| statement.has_varying_branch(self.depth));
        let statements = node.statements().into_iter().filter(|_| untiled && !has_branch);
        statements.flat_map(|statement| self.visits(statement)).map(|(array, _)| array).collect()
    }

    /// An array that both `run` and the next of `later` to stream any array stream.
    fn shared_array(&self, run: &[Node], later: &[Node]) -> Option<String> {
        let known: Vec<_> = run.iter().filter(|_| !later.is_empty()).flat_map(|node| self.streamed(node)).collect();
        let mut arrays = later.iter().filter(|_| !known.is_empty()).map(|node| self.streamed(node));
        arrays.find(|arrays| !arrays.is_empty())?.into_iter().find(|array| known.contains(array))
    }

    fn is_independent(&self, run: &[Node], node: &Node) -> bool {
        let (earlier, later) = (statements(run), node.statements());
        let dependences = Dependences::between(&[&earlier[..], &later].concat(), self.depth, self.assumed);
        dependences.iter().all(|edge| (edge.source < earlier.len()) == (edge.sink < earlier.len()))
    }

    fn strips(&self, run: &[Node], array: &str) -> Option<Strips> {
        let all = statements(run);
        let row_of = |statement: &&Statement| {
            let visits = self.visits(statement);
            let own = visits.iter().find(|(name, _)| name == array).or(visits.first()).map(|(_, row)| row.clone());
            let is_light = self.rank(statement) <= 1;
            let row = own.or_else(|| own_element(statement).filter(|_| is_light)?.into_iter().next())?;
            // A strip of rows is a narrow one of any matrix that is read the other way.
            let along = visits.iter().all(|(_, other)| other.sub(&row).is_cst());
            (along && statement.domain.is_subset(&row.domain())).then_some(row)
        };
        run.iter().flat_map(Node::loops).all(|inner| inner.tile.is_none()).then_some(())?;
        let rows: Row = all.iter().map(row_of).collect::<Option<_>>()?;
        let dependences = Dependences::between(&all, self.depth, self.assumed);
        if dependences.is_parallel(&rows) {
            return Some(Strips { rows, independent: true });
        }
        // A strip of planes would be too large for a cache.
        all.iter().all(|statement| self.rank(statement) <= 2).then_some(())?;
        Some(Strips { rows: dependences.shifted(&rows)?, independent: false })
    }

    fn in_strips(&self, mut body: Vec<Node>, Strips { rows, independent }: Strips) -> Node {
        let has_planes = statements(&body).iter().any(|statement| self.rank(statement) > 2);
        let size = if has_planes {
            2
        } else if independent {
            INDEPENDENT_ROWS
        } else {
            self.shared_rows
        };
        let first = statements(&body)
            .iter()
            .zip(&rows)
            .filter_map(|(it, row)| row.intersect_domain(&it.domain).bounds().0)
            .min();
        for (statement, row) in statements_mut(&mut body).into_iter().zip(rows) {
            statement.time.insert(self.depth, row.offset(-first.unwrap_or(0)).floor_div(size));
        }
        Node::Loop(Loop { tile: independent.then_some(size), ..Loop::sequential(body) })
    }
}
