//! Loops and expressions generated from a schedule tree, as plain Rust values.

use crate::context::fail;
use crate::ffi::{Argument, Dim, Id, Output, Raw, Val, list, methods, object};
use crate::schedule::Schedule;
use crate::{Map, PwAff, Set, UnionMap};
use std::any::Any;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Int(i64),
    Parameter(String),
    /// The counter of the loop at this depth of the schedule tree.
    Counter(usize),
    Op(Operator, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    And,
    Or,
    Max,
    Min,
    Neg,
    Add,
    Sub,
    Mul,
    /// Division by a positive constant that leaves no remainder, or of a value that is not negative.
    Div,
    FloorDiv,
    /// The remainder of a value that is not negative, or one that is only compared with zero.
    Rem,
    Select,
    Eq,
    Le,
    Lt,
    Ge,
    Gt,
}

#[derive(Clone, Debug)]
pub enum Ast {
    Block(Vec<Ast>),
    /// Runs the counter at `depth` from `first` to `last` inclusive.
    For {
        depth: usize,
        first: Expr,
        last: Expr,
        step: i64,
        body: Box<Ast>,
    },
    If {
        condition: Expr,
        then: Box<Ast>,
        otherwise: Option<Box<Ast>>,
    },
    Mark {
        name: String,
        body: Box<Ast>,
    },
    /// An instance of a statement, with the outputs of each map that was asked for.
    Instance {
        statement: String,
        outputs: Vec<Vec<Expr>>,
    },
}

object!(Build, "ast_build");
object!(Node, "ast_node");
object!(RawExpr, "ast_expr");
list!(NodeList, "ast_node_list", Node);

methods!(Set, "ast_build", take { fn to_build() -> Build = "from_context"; });
methods!(Build, "ast_build", keep { fn get_schedule() -> UnionMap; });
methods!(RawExpr, "ast_expr", keep {
    fn get_type() -> usize;
    fn op_get_type() -> usize;
    fn op_get_n_arg() -> usize;
    fn op_get_arg(position: usize) -> RawExpr;
    fn id_get_id() -> Id;
    fn int_get_val() -> Val;
});
methods!(Node, "ast_node", keep {
    fn get_type() -> usize;
    fn get_annotation() -> Id;
    fn for_get_iterator() -> RawExpr;
    fn for_get_init() -> RawExpr;
    fn for_get_cond() -> RawExpr;
    fn for_get_inc() -> RawExpr;
    fn for_get_body() -> Node;
    fn if_get_cond() -> RawExpr;
    fn if_get_then_node() -> Node;
    fn if_has_else_node() -> bool;
    fn if_get_else_node() -> Node;
    fn block_get_children() -> NodeList;
    fn mark_get_id() -> Id;
    fn mark_get_node() -> Node;
});

unsafe extern "C" {
    fn isl_ast_build_expr_from_pw_aff(build: Raw, function: Raw) -> Raw;
    fn isl_ast_build_expr_from_set(build: Raw, set: Raw) -> Raw;
    fn isl_ast_build_node_from_schedule(build: Raw, schedule: Raw) -> Raw;
    fn isl_ast_build_set_at_each_domain(
        build: Raw,
        visit: unsafe extern "C" fn(Raw, Raw, Raw) -> Raw,
        user: Raw,
    ) -> Raw;
    fn isl_ast_node_set_annotation(node: Raw, id: Raw) -> Raw;
    fn isl_id_alloc(context: Raw, name: *const c_char, user: Raw) -> Raw;
    fn isl_id_get_user(id: Raw) -> Raw;
}

impl Build {
    /// An expression that equals `function` wherever that is defined.
    fn expression(&self, function: &PwAff) -> Expr {
        if function.piece_count() == 0 {
            return Expr::Int(0);
        }
        unsafe { RawExpr::from_raw(isl_ast_build_expr_from_pw_aff(self.0, function.take())) }.convert()
    }
}

impl RawExpr {
    fn convert(&self) -> Expr {
        use Operator::*;
        // In the order of `enum isl_ast_expr_op_type`.
        const OPERATORS: [Operator; 22] = [
            And, And, Or, Or, Max, Min, Neg, Add, Sub, Mul, Div, FloorDiv, Div, Rem, Rem, Select, Select, Eq, Le, Lt,
            Ge, Gt,
        ];
        match self.get_type() {
            0 => {
                let operator = *OPERATORS.get(self.op_get_type()).unwrap_or_else(|| fail());
                Expr::Op(operator, (0..self.op_get_n_arg()).map(|at| self.op_get_arg(at).convert()).collect())
            }
            1 => {
                let name = self.id_get_id().get_name().unwrap_or_default();
                Expr::counter_named(&name).map_or(Expr::Parameter(name), Expr::Counter)
            }
            _ => Expr::Int(self.int_get_val().integer().unwrap_or_else(|| fail())),
        }
    }
}

impl Expr {
    /// The depth of the generated counter that has this name. No parameter may have such a name.
    pub fn counter_named(name: &str) -> Option<usize> {
        name.strip_prefix('c')?.parse().ok()
    }

    /// A function of the parameters, simplified for those in `context`.
    pub fn of_function(function: &PwAff, context: &Set) -> Expr {
        context.aligned_with(&function.domain()).to_build().expression(&function.gist(context).coalesce())
    }

    /// The test for a set of parameters, simplified for those in `context`.
    pub fn of_set(set: &Set, context: &Set) -> Expr {
        let build = context.aligned_with(set).to_build();
        unsafe { RawExpr::from_raw(isl_ast_build_expr_from_set(build.0, set.take())) }.convert()
    }

    /// Replaces each parameter and counter by what `replace` makes of it.
    pub fn substitute(&mut self, replace: &dyn Fn(&Expr) -> Option<Expr>) {
        match self {
            Expr::Op(_, operands) => operands.iter_mut().for_each(|operand| operand.substitute(replace)),
            leaf => replace(leaf).into_iter().for_each(|new| *leaf = new),
        }
    }

    pub fn uses(&self, depth: usize) -> bool {
        match self {
            Expr::Op(_, operands) => operands.iter().any(|operand| operand.uses(depth)),
            other => *other == Expr::Counter(depth),
        }
    }

    /// How much the value grows with the counter at `depth`, if that is a constant.
    pub fn slope(&self, depth: usize) -> Option<i64> {
        match self {
            _ if !self.uses(depth) => Some(0),
            Expr::Op(operator, operands) => match (operator, operands.as_slice()) {
                (Operator::Neg, [a]) => a.slope(depth)?.checked_neg(),
                (Operator::Add, [a, b]) => a.slope(depth)?.checked_add(b.slope(depth)?),
                (Operator::Sub, [a, b]) => a.slope(depth)?.checked_sub(b.slope(depth)?),
                (Operator::Mul, [Expr::Int(factor), a] | [a, Expr::Int(factor)]) => {
                    a.slope(depth)?.checked_mul(*factor)
                }
                _ => None,
            },
            _ => Some(1),
        }
    }
}

struct Generation<'a> {
    maps_of: &'a dyn Fn(&str) -> Vec<Map>,
    instances: Vec<Ast>,
    /// Unwinding may not cross isl's frames, so it waits here.
    unwinding: Option<Box<dyn Any + Send>>,
}

impl Generation<'_> {
    fn instance(&self, build: &Build) -> Ast {
        let schedule = build.get_schedule().maps().pop().unwrap_or_else(|| fail());
        let statement = schedule.name(Dim::In).unwrap_or_default();
        let instance = schedule.reverse().to_function();
        let outputs = |map: &Map| {
            let composed = map.outputs().into_iter().map(|output| output.coalesce().pullback_pw_multi_aff(&instance));
            composed.map(|output| build.expression(&output)).collect()
        };
        Ast::Instance { outputs: (self.maps_of)(&statement).iter().map(outputs).collect(), statement }
    }

    unsafe extern "C" fn visit(node: Raw, build: Raw, this: Raw) -> Raw {
        let this = unsafe { &mut *this.cast::<Generation>() };
        let build = std::mem::ManuallyDrop::new(Build(build));
        match catch_unwind(AssertUnwindSafe(|| this.instance(&build))) {
            Ok(instance) => unsafe {
                this.instances.push(instance);
                let index = std::ptr::without_provenance_mut(this.instances.len());
                isl_ast_node_set_annotation(node, isl_id_alloc(crate::context::context(), std::ptr::null(), index))
            },
            Err(payload) => {
                this.unwinding = Some(payload);
                drop(Node(node));
                std::ptr::null_mut()
            }
        }
    }

    fn convert(&self, node: &Node) -> Ast {
        let boxed = |node: Node| Box::new(self.convert(&node));
        // In the order of `enum isl_ast_node_type`.
        match node.get_type() {
            1 => {
                let (Expr::Counter(depth), Expr::Int(step), Expr::Op(comparison, mut sides)) =
                    (node.for_get_iterator().convert(), node.for_get_inc().convert(), node.for_get_cond().convert())
                else {
                    fail()
                };
                let last = match (comparison, sides.pop()) {
                    (Operator::Le, Some(bound)) => bound,
                    (Operator::Lt, Some(Expr::Int(bound))) => Expr::Int(bound - 1),
                    (Operator::Lt, Some(bound)) => Expr::Op(Operator::Sub, vec![bound, Expr::Int(1)]),
                    _ => fail(),
                };
                Ast::For { depth, first: node.for_get_init().convert(), last, step, body: boxed(node.for_get_body()) }
            }
            2 => Ast::If {
                condition: node.if_get_cond().convert(),
                then: boxed(node.if_get_then_node()),
                otherwise: node.if_has_else_node().then(|| boxed(node.if_get_else_node())),
            },
            3 => Ast::Block(node.block_get_children().items().iter().map(|child| self.convert(child)).collect()),
            4 => {
                Ast::Mark { name: node.mark_get_id().get_name().unwrap_or_default(), body: boxed(node.mark_get_node()) }
            }
            _ => self.instances[unsafe { isl_id_get_user(node.get_annotation().0) }.addr() - 1].clone(),
        }
    }
}

impl Ast {
    /// Generates loops for a schedule tree in isl's YAML syntax, whose bands each have one row and a mark above.
    /// `maps_of` names, for each statement, the single-valued maps on its instances whose outputs the loops need.
    pub fn generate(tree: &str, context: &Set, maps_of: &dyn Fn(&str) -> Vec<Map>) -> Ast {
        let schedule = Schedule::new(tree);
        let mut generation = Generation { maps_of, instances: Vec::new(), unwinding: None };
        let root = unsafe {
            let user = (&raw mut generation).cast();
            let build = Build::from_raw(isl_ast_build_set_at_each_domain(
                (&context.to_build()).take(),
                Generation::visit,
                user,
            ));
            isl_ast_build_node_from_schedule(build.0, (&schedule).take())
        };
        if let Some(payload) = generation.unwinding.take() {
            resume_unwind(payload);
        }
        let mut ast = generation.convert(&unsafe { Node::from_raw(root) });
        ast.number_by_marks(0, &[]);
        ast
    }

    /// isl numbers counters by its own dimensions, and adds one of those where it lines up strided statements.
    /// `outer` pairs the numbers of the enclosing loops with their depths.
    fn number_by_marks(&mut self, marks: usize, outer: &[(usize, usize)]) {
        let renumber = |leaf: &Expr| {
            outer.iter().find(|(number, _)| *leaf == Expr::Counter(*number)).map(|&(_, depth)| Expr::Counter(depth))
        };
        self.expressions_mut().into_iter().for_each(|expr| expr.substitute(&renumber));
        match self {
            Ast::For { .. } if outer.last().map_or(0, |&(_, depth)| depth + 1) == marks => fail(),
            Ast::For { depth, body, .. } => {
                body.number_by_marks(marks, &[outer, &[(*depth, marks - 1)]].concat());
                *depth = marks - 1;
            }
            Ast::Mark { body, .. } => body.number_by_marks(marks + 1, outer),
            _ => self.children_mut().into_iter().for_each(|child| child.number_by_marks(marks, outer)),
        }
    }

    fn children_mut(&mut self) -> Vec<&mut Ast> {
        match self {
            Ast::Block(children) => children.iter_mut().collect(),
            Ast::For { body, .. } | Ast::Mark { body, .. } => vec![body],
            Ast::If { then, otherwise, .. } => std::iter::once(&mut **then).chain(otherwise.as_deref_mut()).collect(),
            Ast::Instance { .. } => Vec::new(),
        }
    }

    pub fn children(&self) -> Vec<&Ast> {
        match self {
            Ast::Block(children) => children.iter().collect(),
            Ast::For { body, .. } | Ast::Mark { body, .. } => vec![body],
            Ast::If { then, otherwise, .. } => std::iter::once(&**then).chain(otherwise.as_deref()).collect(),
            Ast::Instance { .. } => Vec::new(),
        }
    }

    /// Applies `edit` to each node, children first.
    pub fn edit(&mut self, edit: &mut dyn FnMut(&mut Ast)) {
        self.children_mut().into_iter().for_each(|child| child.edit(edit));
        edit(self);
    }

    /// This node's own expressions.
    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Ast::For { first, last, .. } => vec![first, last],
            Ast::If { condition, .. } => vec![condition],
            Ast::Instance { outputs, .. } => outputs.iter_mut().flatten().collect(),
            _ => Vec::new(),
        }
    }

    /// This node and all below it, parents first.
    pub fn walk(&self) -> Vec<&Ast> {
        std::iter::once(self).chain(self.children().into_iter().flat_map(Ast::walk)).collect()
    }
}
