//! Generates a schedule tree one level at a time: host, block, thread.
//!
//! Inside each level, the counters of the levels around it are parameters. So isl cannot move a test on a thread's
//! number around a barrier, and an instance's block and thread depend on its loop values alone, however isl splits
//! the loops.

use hedra_bridge::{Builder, Value};
use hedra_isl::{Ast, Dim, Map, PwAff, Set};
use hedra_loops::{Backend, Code, Emitter, Placement, without_far_bounds};
use hedra_poly::{Bindings, Instruction, Loop, Node, Operation, Scalar, Scop, Statement, statements, statements_mut};
use indexmap::IndexMap;
use std::cell::LazyCell;

/// isl is slow to generate loops for a set with more sides.
pub const MOST_CONSTRAINTS: usize = 12;

/// The values that generated code can use.
#[derive(Clone)]
pub struct Scope {
    pub bindings: Bindings,
    pub arrays: IndexMap<String, Placement>,
    pub errno: Option<Value>,
}

/// A part of a schedule tree.
#[derive(Clone)]

pub struct Region {
    pub nodes: Vec<Node>,
    /// What is known of the parameters.
    pub context: Set,
    /// How many loops around the nodes have become parameters.
    depth: usize,
}

fn counter_name(depth: usize) -> String {
    format!("__loop{depth}")
}

/// The values that the first `count` loops take for some instance under `nodes`, and perhaps a few more.
pub fn values(nodes: &[Node], count: usize, context: &Set) -> Set {
    let reached = |statement: &Statement| {
        let exact = statement.schedule(count).range();
        if exact.piece_count() > 1 || exact.sides().len() <= MOST_CONSTRAINTS {
            return exact;
        }
        // Each pair of a skewed domain's sides would bound its tiles. Taken one by one, they do so nearly as well.
        let times = Map::from_outputs(&statement.domain, &statement.time[..count]);
        let sides = statement.domain.sides().into_iter().map(|side| side.nonneg_set().apply(&times).remove_divs());
        let outer = sides.fold(exact.universe(), |all, side| all.intersect(&side));
        if outer.is_bounded() { outer } else { exact }
    };
    let each = statements(nodes).into_iter().map(reached);
    let all = each.reduce(|all, some| all.union(&some)).expect("a loop holds a statement");
    all.intersect_params(context).coalesce().remove_divs().coalesce()
}

/// `outer` with one more dimension for each extent, which runs from 0 up to that.
pub fn with_box(outer: &Set, extents: impl IntoIterator<Item = i64>) -> Set {
    extents.into_iter().fold(outer.clone(), |set, extent| {
        set.add_dims(Dim::Out, 1).lower_bound(Dim::Out, set.rank(), 0).upper_bound(Dim::Out, set.rank(), extent - 1)
    })
}

/// Loops of the same kinds as `loops`, perfectly nested around one statement.
pub fn nest(loops: &[&Loop], statement: Statement) -> Node {
    loops.iter().rev().fold(Node::Statement(statement), |inner, outer| Node::Loop(outer.around(vec![inner])))
}

/// A statement that runs at each of `points`, in their order.
pub fn at_each(points: Set, body: Vec<Instruction>, location: hedra_bridge::Location) -> Statement {
    let time = (0..points.rank()).map(|dimension| points.coordinate(dimension)).collect();
    Statement { domain: points, order: None, time, body, location }
}

impl Region {
    pub fn new(nodes: Vec<Node>, context: &Set) -> Self {
        Self { nodes, context: without_far_bounds(context), depth: 0 }
    }

    pub fn of(scop: &Scop) -> Self {
        Self::new(scop.body.clone(), &scop.assumed)
    }

    /// The region of `nodes`, which lie as many loops down as `points` has dimensions, in one of those points.
    pub fn inner(&self, nodes: &[Node], points: &Set) -> Self {
        let (mut nodes, count) = (nodes.to_vec(), points.rank());
        let pin = |set: Set, (position, value): (usize, PwAff)| {
            let counter = PwAff::parameter(&counter_name(self.depth + position));
            set.intersect(&value.eq_set(&counter.on(&set)))
        };
        for statement in statements_mut(&mut nodes) {
            statement.domain =
                statement.time.drain(..count).enumerate().fold(statement.domain.clone(), pin).detect_equalities();
        }
        let known = (0..count).map(|position| points.coordinate(position)).enumerate().fold(points.clone(), pin);
        Self { nodes, context: self.context.intersect(&known.params()), depth: self.depth + count }
    }

    /// This region where its parameters are known to be in a set.
    pub fn given(&self, known: &Set) -> Self {
        Self { context: self.context.intersect(known), ..self.clone() }
    }

    /// `outer` with values for the innermost loops that this region has as parameters.
    pub fn scope(&self, outer: &Scope, counters: &[Value]) -> Scope {
        let mut scope = outer.clone();
        let names = (self.depth - counters.len()..).map(counter_name);
        scope.bindings.parameters.extend(names.zip(counters.iter().copied()));
        scope
    }

    pub fn emit(&self, b: Builder, scope: &Scope, backend: &dyn Backend) {
        emit_code(b, &Code::of_nodes(&self.nodes, &self.context), scope, backend);
    }

    /// Emits the loops around the nodes that `is_part` picks, and leaves each of those to `emit_part`, and each
    /// barrier to `meet`.
    pub fn emit_around(
        &self,
        b: Builder,
        scope: &Scope,
        is_part: &dyn Fn(&Node) -> bool,
        emit_part: EmitPart,
        meet: Option<fn(Builder)>,
    ) {
        let mut parts = Parts { scope, regions: IndexMap::new(), is_part, emit_part, meet };
        let nodes = self.cut(&self.nodes, 0, &mut parts);
        Self { nodes, context: self.context.clone(), ..*self }.emit(b, scope, &parts);
    }

    /// Replaces each part by a statement whose values are the counters around it, and adds one for each barrier.
    fn cut(&self, nodes: &[Node], depth: usize, parts: &mut Parts) -> Vec<Node> {
        let stand_in = |parts: &mut Parts, points: Set, node: &Node, is_barrier: bool| {
            let points = points.named(&format!("part{}", parts.regions.len()));
            let region = (!is_barrier).then(|| self.inner(std::slice::from_ref(node), &points));
            parts.regions.insert(points.name().unwrap_or_default(), region);
            let counter = |depth| Instruction {
                operation: Operation::Value(points.coordinate(depth)),
                operands: vec![],
                kind: Scalar::I64,
            };
            Node::Statement(at_each(points.clone(), (0..depth).map(counter).collect(), node.statements()[0].location))
        };
        // A barrier also stands for the parts before it, so it is passed even where its own part is empty.
        let anywhere = LazyCell::new(|| values(nodes, depth, &self.context));
        let mut cut = Vec::new();
        for node in nodes {
            cut.push(match node {
                // A tile loop is generated whole, so no part is emitted twice.
                Node::Loop(outer) if !(parts.is_part)(node) => {
                    Node::Loop(Loop { tile: Some(1), ..Loop::sequential(self.cut(&outer.body, depth + 1, parts)) })
                }
                _ => stand_in(parts, values(std::slice::from_ref(node), depth, &self.context), node, false),
            });
            if parts.meet.is_some() && matches!(node, Node::Loop(outer) if outer.barrier) {
                cut.push(stand_in(parts, anywhere.clone(), node, true));
            }
        }
        cut
    }
}

pub fn emit_code(b: Builder, code: &Code, scope: &Scope, backend: &dyn Backend) {
    let mut emitter = Emitter::new(code, backend, scope.bindings.clone(), scope.arrays.clone());
    emitter.errno = scope.errno;
    emitter.emit(b, &code.ast);
}

type EmitPart<'a> = &'a dyn Fn(Builder, Scope, &Region);

struct Parts<'a> {
    scope: &'a Scope,
    /// By the name of the statement that stands for it; `None` for a barrier.
    regions: IndexMap<String, Option<Region>>,
    is_part: &'a dyn Fn(&Node) -> bool,
    emit_part: EmitPart<'a>,
    meet: Option<fn(Builder)>,
}

impl Backend for Parts<'_> {
    fn intercept(&self, emitter: &Emitter, b: Builder, ast: &Ast) -> bool {
        let Ast::Instance { statement, outputs } = ast else { return false };
        let b = b.at(emitter.code.statements[statement].location);
        match &self.regions[statement] {
            Some(region) => {
                let counters: Vec<_> = outputs.iter().map(|output| emitter.bindings.value(b, &output[0])).collect();
                (self.emit_part)(b, region.scope(self.scope, &counters), region);
            }
            None => self.meet.into_iter().for_each(|meet| meet(b)),
        }
        true
    }
}
