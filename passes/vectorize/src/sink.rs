//! Sinks a parallel loop to the statements, in strips.

use crate::Vectorizer;
use crate::strips::origin;
use hedra_deps::{
    Dependences, Movement, get_short_strides, is_parallel_reduction, movements, remove_accumulator, span,
};
use hedra_poly::{Loop, Node, Operation, Role, Scalar, Statement, statements_mut};
use hedra_schedule::row_at;
use std::iter::successors;

/// The bytes of a strip that streams through memory.
const LONG_STRIP: i64 = 2048;
/// The independent chains that hide the latency of arithmetic.
const CHAINS: i64 = 8;
/// What an access costs in lanes if its elements are apart, against one whose elements are side by side.
const SCATTERED: usize = 6;
/// The same if a square block of such elements can be transposed.
const TRANSPOSED: usize = 3;
/// With this many stores in a recurrence, unrolling its rows adds register pressure and no parallelism.
const MIN_INDEPENDENT_STORES: usize = 4;
/// The longest stride, in elements, for which LLVM builds shuffles.
const MAX_INTERLEAVE_FACTOR: i64 = 8;

pub struct Sinking {
    /// `Vector`, or `Unrolled` for scalar copies.
    role: Role,
    lanes: i64,
    strip: Option<i64>,
    /// Whether a strip is short enough to live in registers.
    in_registers: bool,
    /// Whether the lanes' elements are apart, and perhaps transposed.
    scattered: bool,
    transposed: bool,
}

fn cost(movements: &[Movement]) -> usize {
    movements.iter().map(|movement| if *movement == Movement::Far { SCATTERED } else { 1 }).sum()
}

/// The cost of a statement's arithmetic in one lane, on the scale of [`cost`].
fn arithmetic(statement: &Statement) -> usize {
    let weigh = |operation: &Operation| match operation {
        Operation::Pure { name, .. } if name == "arith.divf" || name == "math.sqrt" => 24,
        Operation::Pure { .. } => 2,
        _ => 0,
    };
    statement.body.iter().map(|step| weigh(&step.operation)).sum()
}

/// Returns the loop directly in `outer` that holds `statement`.
fn find_child_loop<'a>(outer: &'a Loop, statement: &Statement) -> Option<&'a Loop> {
    let holds_it = |node: &&Node| node.statements().iter().any(|other| std::ptr::eq(*other, statement));
    if let Node::Loop(inner) = outer.body.iter().find(holds_it)? { Some(inner) } else { None }
}

impl Vectorizer<'_> {
    /// The cost of the best parallel loop strictly inside `outer` for one statement.
    fn best_inside(&self, outer: &Loop, depth: usize, statement: &Statement) -> Option<usize> {
        let inner = find_child_loop(outer, statement)?;
        let here = self.is_parallel(inner, depth + 1).then(|| cost(&movements(statement, depth + 1, self.arrays)));
        let is_short =
            || span(statement, depth + 1, &statement.time[depth + 1], self.assumed).is_some_and(|span| span < 8);
        here.filter(|_| !is_short()).into_iter().chain(self.best_inside(inner, depth + 1, statement)).min()
    }

    /// Returns true if the innermost loops around `statements`, which are in `outer`, are better left as written. They
    /// run along memory, and have reductions or interleaved accesses, which LLVM vectorises, or many interleaved
    /// recurrences, which its SLP vectoriser packs.
    fn is_left_to_llvm(&self, outer: &Loop, statements: &[&&Statement]) -> bool {
        let (mut max_stride, mut has_reduction) = (0, false);
        for statement in statements {
            let innermost = statement.time.len() - 1;
            let accesses = statement.body.iter().filter(|instruction| instruction.access().is_some());
            let mut has_fixed_store = false;
            for (access, stride) in accesses.zip(get_short_strides(statement, innermost, self.arrays)) {
                let Some(bytes) = stride else { return false };
                max_stride = max_stride.max(bytes / access.kind.bytes());
                has_fixed_store |= bytes == 0 && access.is_store();
            }
            let is_reduction = remove_accumulator(statement).is_some();
            if is_reduction && !(has_fixed_store && self.is_long(statement, innermost)) {
                return false;
            }
            has_reduction |= is_reduction;
        }
        let is_vectorizable = |statement: &&&Statement| {
            let innermost = successors(Some(outer), |outer| find_child_loop(outer, statement)).last().unwrap_or(outer);
            is_parallel_reduction(&innermost.statements(), statement.time.len() - 1, self.assumed)
        };
        let instructions = statements.iter().flat_map(|statement| &statement.body);
        let has_many_stores = instructions.filter(|it| it.is_store()).count() >= MIN_INDEPENDENT_STORES;
        match max_stride > 1 || has_reduction {
            true if statements.iter().all(is_vectorizable) => max_stride <= MAX_INTERLEAVE_FACTOR,
            _ => max_stride > 1 && has_many_stores,
        }
    }

    fn is_parallel(&self, candidate: &Loop, depth: usize) -> bool {
        let statements = candidate.statements();
        candidate.tile.is_none()
            && Dependences::between(&statements, depth, self.assumed).is_parallel(&row_at(&statements, depth))
    }

    pub fn plan_sink(&self, outer: &Loop, depth: usize) -> Option<Sinking> {
        if outer.loops().iter().any(|inner| inner.tile.is_some())
            || outer.encloses_branch(depth)
            || !self.is_parallel(outer, depth)
        {
            return None;
        }
        let statements = outer.statements();
        // Scattered stores gain nothing from lanes, and strips would only leave fewer tasks for threads.
        let scatters = |statement: &&Statement| {
            let mut accesses = statement.body.iter().filter(|step| step.access().is_some()).zip(movements(
                statement,
                depth,
                self.arrays,
            ));
            accesses.any(|(step, movement)| step.is_store() && step.index().is_some() && movement != Movement::Unit)
        };
        // A masked call or division needs a branch in each lane.
        if statements.iter().any(|it| scatters(it) || it.has_loop() || it.has_masked_scalar_operation()) {
            return None;
        }
        let deepest = statements.iter().map(|statement| statement.time.len()).max()?;
        let main: Vec<_> = statements.iter().filter(|statement| statement.time.len() == deepest).collect();
        if self.is_left_to_llvm(outer, &main) {
            return None;
        }
        let along: Vec<_> = main.iter().map(|statement| movements(statement, depth, self.arrays)).collect();
        let inner: Option<usize> = main.iter().map(|statement| self.best_inside(outer, depth, statement)).sum();
        let transposed =
            main.iter().flat_map(|statement| self.walks_rows(statement, depth)).filter(|&walks| walks).count();
        let here = along.iter().map(|movements| cost(movements)).sum::<usize>() - transposed * (SCATTERED - TRANSPOSED);
        if inner.is_some_and(|inner| inner <= here) {
            return None;
        }

        let accessed = statements.iter().flat_map(|statement| &statement.body).filter(|step| step.access().is_some());
        let element = accessed.map(|step| step.kind).max_by_key(|kind| kind.bits()).unwrap_or(Scalar::I64);
        let (lanes, is_innermost) = (self.machine.lanes(element), deepest == depth + 1);
        let scattered = along.iter().flatten().filter(|&&movement| movement == Movement::Far).count();
        let scalar_cost = 3 * along.iter().map(Vec::len).sum::<usize>()
            + main.iter().map(|statement| arithmetic(statement)).sum::<usize>();
        let long = |strip| Sinking {
            role: Role::Vector,
            lanes,
            strip,
            in_registers: false,
            scattered: scattered > 0,
            transposed: false,
        };
        let short = |role, strip| Some(Sinking { role, in_registers: true, ..long(Some(strip)) });
        if scattered > 0 && transposed == scattered && (4..=16).contains(&lanes) {
            // A lone sum is as fast as memory with one vector of chains.
            let strip = if transposed == 1 && scalar_cost <= 16 { CHAINS } else { 2 * CHAINS };
            return short(Role::Vector, strip.max(lanes)).map(|plan| Sinking { transposed: true, ..plan });
        } else if scattered > 0 && 2 * (here + transposed * (SCATTERED - TRANSPOSED)) >= scalar_cost {
            return short(Role::Unrolled, CHAINS).filter(|_| !is_innermost && inner.is_none());
        } else if is_innermost {
            return Some(long((outer.role == Role::Parallel).then_some(4096)));
        } else if scattered > 0 {
            return short(Role::Vector, (2 * lanes).clamp(CHAINS, 2 * CHAINS).max(lanes));
        }
        // Columns of a matrix are best read in long strips. With no matrix, accumulators can stay in registers.
        let streams = main.iter().zip(&along).any(|(statement, along)| {
            movements(statement, deepest - 1, self.arrays)
                .iter()
                .zip(along)
                .any(|pair| pair == (&Movement::Far, &Movement::Unit))
        });
        if !streams {
            return short(Role::Vector, lanes * if scalar_cost > 40 { 2 } else { 4 });
        }
        let strip = LONG_STRIP / element.bytes();
        let fits = span(main[0], depth, &main[0].time[depth], self.assumed).is_some_and(|span| span <= 2 * strip);
        Some(long((!fits).then_some(strip)))
    }

    pub fn sink(&self, mut outer: Loop, depth: usize, plan: &Sinking) -> Vec<Node> {
        let extent = plan.strip.filter(|_| plan.in_registers);
        if plan.transposed {
            self.cut_for_blocks(&mut outer.body, depth + 1, depth, plan.lanes);
        }
        let origin = if plan.scattered && plan.in_registers { origin(&outer.statements(), depth) } else { 0 };
        for statement in statements_mut(&mut outer.body) {
            let value = statement.time.remove(depth).offset(-origin);
            statement.time.splice(depth..depth, plan.strip.map(|strip| value.floor_div(strip)));
            statement.time.push(extent.map_or(value.clone(), |extent| value.modulo(extent)));
        }
        let point = Loop {
            role: plan.role,
            tile: (plan.role == Role::Vector).then_some(plan.lanes),
            extent,
            ..Loop::sequential(Vec::new())
        };
        let depth = depth + usize::from(plan.strip.is_some());
        let mut body = self.around_statements(std::mem::take(&mut outer.body), depth, &point, true);
        if !plan.in_registers {
            self.jam(&mut body, depth);
        }
        if plan.strip.is_some() { vec![Node::Loop(Loop { tile: plan.strip, body, ..outer })] } else { body }
    }

    /// Puts a copy of `point` around each run of statements, and holds accumulators as far out as it can.
    fn around_statements(&self, nodes: Vec<Node>, depth: usize, point: &Loop, may_hold: bool) -> Vec<Node> {
        let (mut wrapped, mut open) = (Vec::new(), false);
        for node in nodes {
            match (node, wrapped.last_mut()) {
                (Node::Loop(mut inner), _) => {
                    let body = std::mem::take(&mut inner.body);
                    let mut tried = inner.around(self.around_statements(body.clone(), depth + 1, point, false));
                    if may_hold && point.extent.is_some() {
                        hedra_stage::hold(&mut tried, depth, self.assumed);
                        if !tried.holds {
                            tried.body = self.around_statements(body, depth + 1, point, true);
                        }
                    }
                    wrapped.push(Node::Loop(tried));
                    open = false;
                }
                (statement, Some(Node::Loop(run))) if open => run.body.push(statement),
                (statement, _) => {
                    wrapped.push(Node::Loop(point.around(vec![statement])));
                    open = true;
                }
            }
        }
        wrapped
    }
}
