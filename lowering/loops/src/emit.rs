//! Walks generated loops and builds `scf` ops.

use crate::branch::Execution;
use crate::held::Registers;
use crate::instance::Site;
use crate::lanes::Lanes;
use crate::sliding::Slid;
use crate::transposed::Blocks;
use crate::{Code, Placement};
use hedra_bridge::{Builder, Value};
use hedra_isl::{Ast, Expr};
use hedra_poly::{Arith, Array, Bindings, Loop, Operation, Predicate, Role, Target};
use indexmap::IndexMap;
use std::rc::Rc;

/// The most copies of its body that one loop is unrolled into.
pub(crate) const MOST_COPIES: i64 = 32;

/// A row of fewer vectors gains less from aligning them than one more masked vector costs.
const ALIGNED_VECTORS: i64 = 12;

/// What a target adds to the walk.
pub trait Backend {
    /// Emits `ast` and returns true, or leaves it to the emitter. Sees every node, parents first.
    fn intercept(&self, emitter: &Emitter, b: Builder, ast: &Ast) -> bool;
}

/// Runs every loop in order.
pub struct Sequential;

impl Backend for Sequential {
    fn intercept(&self, _: &Emitter, _: Builder, _: &Ast) -> bool {
        false
    }
}

/// What is known at one point of the generated code. Clone it to enter a scope.
#[derive(Clone)]
pub struct Emitter<'a> {
    pub code: &'a Code<'a>,
    pub backend: &'a dyn Backend,
    pub bindings: Bindings,
    pub arrays: IndexMap<String, Placement>,
    /// Points at an i32 that takes the code of a libm error. Needed only if a statement can have one.
    pub errno: Option<Value>,
    /// The tree's loops around this point, by depth. isl leaves out a loop that has one iteration.
    pub loops: Vec<&'a Loop>,
    /// The counters that unrolling has made constant, by depth.
    pub(crate) constants: IndexMap<usize, i64>,
    pub(crate) lanes: Option<Lanes>,
    pub(crate) registers: Registers,
    pub(crate) blocks: Option<Rc<Blocks>>,
    pub(crate) slid: Slid,
    /// Whether a partial register tile is run as a full one, with lanes masked and the last row repeated.
    pub(crate) pads_edges: bool,
    /// Whether errno is cleared before an enclosing loop and read after it, rather than around each libm call.
    pub(crate) is_errno_monitored: bool,
    /// The branch executions whose conditions are known to be true.
    pub(crate) taken_branches: Vec<Execution>,
}

/// Returns true if `band` has a libm call that can set errno, and runs wholly on one thread.
fn can_monitor_errno(band: &Loop) -> bool {
    let mut instructions = band.statements().into_iter().flat_map(|statement| &statement.body);
    instructions.any(|instruction| matches!(instruction.operation, Operation::Call { sets_errno: true, .. }))
        && band.loops().iter().all(|inner| matches!(inner.role, Role::Sequential | Role::Unrolled | Role::Vector))
}

impl<'a> Emitter<'a> {
    pub fn new(
        code: &'a Code<'a>,
        backend: &'a dyn Backend,
        bindings: Bindings,
        arrays: IndexMap<String, Placement>,
    ) -> Self {
        let (loops, constants, registers) = Default::default();
        Self {
            code,
            backend,
            bindings,
            arrays,
            errno: None,
            loops,
            constants,
            lanes: None,
            registers,
            blocks: None,
            slid: Slid::default(),
            pads_edges: false,
            is_errno_monitored: false,
            taken_branches: Vec::new(),
        }
    }

    /// This emitter inside the `Ast::For` `header`, with `counter` as its counter.
    pub fn counting(&self, header: &Ast, counter: Value) -> Self {
        let Ast::For { depth, first, last, .. } = header else { unreachable!("only loops count") };
        let mut inner = self.clone();
        inner.bindings.bind(*depth, counter, first, last);
        inner
    }

    /// This emitter below a mark.
    pub fn below(&self, mark: &str) -> Self {
        let mut inner = self.clone();
        inner.loops.push(self.code.marked(mark));
        inner
    }

    /// The start, the exclusive end and the step of an `Ast::For`.
    pub fn range(&self, b: Builder, header: &Ast) -> [Value; 3] {
        let Ast::For { first, last, step, .. } = header else { unreachable!("only loops have ranges") };
        [self.bindings.value(b, first), b.add(self.bindings.value(b, last), b.int(1)), b.int(*step)]
    }

    pub fn emit(&self, b: Builder, ast: &Ast) {
        if self.emit_under_branch(b, ast).is_none() {
            self.emit_through_backend(b, ast);
        }
    }

    pub(crate) fn emit_through_backend(&self, b: Builder, ast: &Ast) {
        if !self.backend.intercept(self, b, ast) {
            self.emit_plainly(b, ast);
        }
    }

    /// Emits this node as if the backend had left it. The backend still sees its children.
    pub fn emit_plainly(&self, b: Builder, ast: &Ast) {
        match ast {
            Ast::Block(children) => children.iter().for_each(|child| self.emit(b, child)),
            Ast::Mark { name, body } => self.below(name).emit(b, body),
            Ast::If { condition, then, otherwise } => {
                let branch = |b, taken| {
                    if taken { Some(then) } else { otherwise.as_ref() }.into_iter().for_each(|side| self.emit(b, side));
                    Vec::new()
                };
                b.choose(self.bindings.test(b, condition), &[], branch);
            }
            Ast::For { depth, .. } if !self.is_errno_monitored && can_monitor_errno(self.loops[*depth]) => {
                self.monitor_errno(b, || Self { is_errno_monitored: true, ..self.clone() }.emit_plainly(b, ast));
            }
            Ast::For { depth, body, .. } => match self.copies(b, ast) {
                Some(copies) => copies.iter().for_each(|copy| copy.emit(b, body)),
                None if self.is_vector_loop(ast) => self.vector_loop(b, ast),
                None if self.transposed(b, ast).is_some() => {}
                None if self.loops[*depth].holds && self.hold(b, ast) => {}
                None => self.counted_loop(b, ast),
            },
            Ast::Instance { statement, outputs } => self.instance(b, self.code.statements[statement], outputs),
        }
    }

    pub(crate) fn counted_loop(&self, b: Builder, header: &Ast) {
        let op = b.repeat(self.range(b, header), &self.registers.values(), |b, counter, carried| {
            self.registers.set_values(&carried);
            self.counting(header, counter).emit(b, header.children()[0]);
            self.registers.values()
        });
        self.registers.set_values(&op.results());
        if self.code.target == Target::Cpu && self.is_left_to_llvm(header) {
            // An empty annotation keeps the backend's hints against vectorising and unrolling off this loop.
            op.set_attr("loop_annotation", b.attr("#llvm.loop_annotation<>"));
        }
    }

    /// Returns true for an innermost scalar loop along memory that has interleaved accesses or masked scalar operations.
    fn is_left_to_llvm(&self, header: &Ast) -> bool {
        let Ast::For { depth, ref body, .. } = *header else { return false };
        let mut has_no_lane_form = false;
        for node in body.walk() {
            let (statement, outputs) = match node {
                Ast::For { .. } => return false,
                Ast::Instance { statement, outputs } => (self.code.statements[statement], outputs),
                _ => continue,
            };
            has_no_lane_form |= statement.has_masked_scalar_operation();
            for (instruction, site) in statement.body.iter().zip(Site::all(statement, outputs)) {
                let Some(site) = instruction.access().and(site) else { continue };
                match self.get_byte_stride(&site, depth).map(i64::abs) {
                    Some(bytes @ ..=Array::MAX_SHORT_STRIDE) => has_no_lane_form |= bytes > instruction.kind.bytes(),
                    _ => return false,
                }
            }
        }
        has_no_lane_form && self.lanes.is_none()
    }

    /// Whether a loop can run in lanes: nothing in it may branch or loop on its counter.
    fn is_vector_loop(&self, header: &Ast) -> bool {
        let Ast::For { depth, step: 1, body, .. } = header else { return false };
        let uniform = |inner: &&Ast| match inner {
            Ast::For { first, last, .. } => !first.uses(*depth) && !last.uses(*depth),
            Ast::If { condition, .. } => !condition.uses(*depth),
            Ast::Instance { statement, .. } => !self.code.statements[statement].has_loop(),
            _ => true,
        };
        self.loops[*depth].role == Role::Vector && self.lanes.is_none() && body.walk().iter().all(uniform)
    }

    pub(crate) fn lane_count(&self, depth: usize) -> i64 {
        self.loops[depth].tile.unwrap_or(4).min(64)
    }

    /// This emitter in each copy of a loop's body, if the loop is unrolled in full.
    pub(crate) fn copies(&self, b: Builder, header: &Ast) -> Option<Vec<Self>> {
        let Ast::For { depth, ref first, ref last, step, .. } = *header else { return None };
        let (band, lanes) = (self.loops[depth], self.is_vector_loop(header).then(|| self.lane_count(depth)));
        let (start, end, padded) = match (first, last) {
            (&Expr::Int(first), &Expr::Int(last)) => (first, last + 1, false),
            _ => (0, band.extent.filter(|_| self.pads_edges && step == 1)?, true),
        };
        let stride = lanes.unwrap_or(step);
        if !(band.role == Role::Unrolled || (lanes.is_some() && band.extent.is_some()))
            || (end - start) / stride > MOST_COPIES
        {
            return None;
        }
        let bounds = padded.then(|| [first, last].map(|bound| self.bindings.value(b, bound)));
        let copy = |value: i64| {
            let counter = bounds
                .filter(|_| lanes.is_none())
                .map_or(b.int(value), |[first, last]| b.max(b.min(b.int(value), last), first));
            let mut inner = self.counting(header, counter);
            inner.constants.insert(depth, value);
            if let Some(whole) = lanes.map(|lanes| Lanes { depth, count: lanes.min(end - value), mask: None }) {
                inner.lanes =
                    Some(bounds.map_or(whole, |bounds| whole.between(b, bounds.map(|bound| b.sub(bound, counter)))));
            }
            inner
        };
        Some((start..end).step_by(stride as usize).map(copy).collect())
    }

    /// Whole vectors between one under a mask for each end, in ascending order for the hardware prefetcher. In a long row, the vectors are placed so that the first store
    /// crosses no cache line.
    fn vector_loop(&self, b: Builder, header: &Ast) {
        let Ast::For { depth, ref body, .. } = *header else { unreachable!("only loops are vectorised") };
        let ([first, end, _], count) = (self.range(b, header), self.lane_count(depth));
        let (whole, zero, lanes) = (Lanes { depth, count, mask: None }, b.int(0), b.int(count));
        let at = |counter, lanes| Self { lanes: Some(lanes), ..self.counting(header, counter) };
        let (is_long, mut aligns) =
            (b.compare(Predicate::Ge, b.sub(end, first), b.int(ALIGNED_VECTORS * count)), false);
        let head = b.choose(is_long, &[zero.kind()], |b, is_long| {
            let head = is_long.then(|| at(first, whole).lanes_to_boundary(b, body)).flatten();
            aligns |= head.is_some();
            vec![head.unwrap_or(zero)]
        });
        let head = head.result();
        let start = b.add(first, head);
        let left = b.apply("arith.remui", &[b.max(b.sub(end, start), zero), lanes]);
        let tail = b.sub(end, left);
        let emit_whole_vectors = |b| self.whole_vector_loop(b, header, whole, [start, tail]);
        let partial = |b: Builder, counter, bounds: [Value; 2]| {
            b.when(b.compare(Predicate::Le, bounds[0], bounds[1]), |b| {
                at(counter, whole.between(b, bounds)).emit(b, body)
            });
        };
        let last_lane = b.sub(left, b.int(1));
        if !aligns {
            emit_whole_vectors(b);
            return partial(b, tail, [zero, last_lane]);
        }
        b.repeat([zero, b.int(2), b.int(1)], &[], |b, side, _| {
            let is_head = b.compare(Predicate::Eq, side, zero);
            let pick = |at_head, at_tail| b.select(is_head, at_head, at_tail);
            partial(
                b,
                pick(b.sub(start, lanes), tail),
                [pick(b.sub(lanes, head), zero), pick(b.int(count - 1), last_lane)],
            );
            b.when(is_head, emit_whole_vectors);
            Vec::new()
        });
    }
}
