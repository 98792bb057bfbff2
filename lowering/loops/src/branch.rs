//! Tests the condition of a `poly.branch` once, outside the loops in which it is invariant.
//!
//!   before: for i { for j { if active[i]: a[i][j] = .. } }
//!   after:  for i { if active[i] { for j { a[i][j] = .. } } }
//!
//! The condition is evaluated as the loop's first instance would evaluate it, and only if that instance exists.

use crate::Emitter;
use crate::instance::Site;
use hedra_bridge::{Builder, Value};
use hedra_isl::{Ast, Expr};
use hedra_poly::{Arith, Operand, Operation, Predicate, Statement, Target};
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// A branch's name, and which of its executions is meant, in terms of the generated counters.
pub type Execution = (String, Vec<Expr>);

/// Returns the condition of each branch of an instance, outermost first.
pub fn get_conditions(statement: &Statement, outputs: &[Vec<Expr>]) -> IndexMap<Execution, Operand> {
    let sites = statement.body.iter().zip(Site::all(statement, outputs));
    let branches = sites.filter(|(instruction, _)| matches!(instruction.operation, Operation::Branch(_)));
    branches
        .filter_map(|(branch, site)| site.map(|site| ((site.array, site.subscripts.into()), branch.operands[0])))
        .collect()
}

/// Returns the indices of the instructions that compute `condition`, if they precede all effects and inner loops.
fn get_backward_slice(statement: &Statement, condition: Operand) -> Option<BTreeSet<usize>> {
    let Operand::Local(root) = condition else { return Some(BTreeSet::new()) };
    if statement.body[..=root].iter().any(|it| it.has_effect() || matches!(it.operation, Operation::Repeat)) {
        return None;
    }
    let mut slice = BTreeSet::from([root]);
    for index in (0..=root).rev() {
        if slice.contains(&index) {
            slice.extend(statement.body[index].inputs());
        }
    }
    Some(slice)
}

/// Returns true if `ast` runs no instance unless it runs the first child of each node, in the first iteration of each
/// loop. `depths` are those of the loops between the tested loop and `ast`.
fn is_probe_exact(ast: &Ast, depths: &[usize]) -> bool {
    let is_invariant = |expr: &Expr| depths.iter().all(|&depth| !expr.uses(depth));
    match ast {
        Ast::For { depth, first, last, body, .. } => {
            is_invariant(first) && is_invariant(last) && is_probe_exact(body, &[depths, &[*depth]].concat())
        }
        Ast::If { condition, then, otherwise } => {
            is_invariant(condition) && otherwise.is_none() && is_probe_exact(then, depths)
        }
        Ast::Mark { body, .. } => is_probe_exact(body, depths),
        Ast::Block(children) => matches!(children.first(), Some(Ast::Instance { .. })),
        Ast::Instance { .. } => true,
    }
}

impl Emitter<'_> {
    /// Emits the loop `ast` under a test of a branch that all its instances share, if there is one.
    pub(crate) fn emit_under_branch(&self, b: Builder, ast: &Ast) -> Option<()> {
        let Ast::For { depth, .. } = ast else { return None };
        let is_in_registers = self.lanes.is_some() || self.blocks.is_some() || !self.registers.values().is_empty();
        if self.code.target != Target::Cpu || is_in_registers {
            return None;
        }
        let execution = self.find_invariant_branch(ast, *depth)?;
        let is_exact = is_probe_exact(ast, &[]);
        b.when(self.probe_condition(b, ast, &execution, !is_exact), |b| {
            if is_exact {
                let mut inner = self.clone();
                inner.taken_branches.push(execution);
                inner.emit(b, ast);
            } else {
                self.emit_through_backend(b, ast);
            }
        });
        Some(())
    }

    /// Returns the outermost untested execution that all instances in the loop `ast`, at `depth`, belong to.
    fn find_invariant_branch(&self, ast: &Ast, depth: usize) -> Option<Execution> {
        let mut shared: Option<Vec<Execution>> = None;
        for node in ast.walk() {
            let Ast::Instance { statement, outputs } = node else { continue };
            let statement = self.code.statements[statement];
            statement.get_branches().next()?;
            let mut conditions = get_conditions(statement, outputs);
            conditions.retain(|(_, subscripts), condition| {
                let varies = |level| subscripts.iter().any(|subscript| subscript.uses(level));
                !(depth..statement.time.len()).any(varies) && get_backward_slice(statement, *condition).is_some()
            });
            let shared = shared.get_or_insert_with(|| conditions.keys().cloned().collect());
            shared.retain(|execution| conditions.contains_key(execution));
        }
        shared?.into_iter().find(|execution| !self.taken_branches.contains(execution))
    }

    /// Yields the condition of `execution` in the first instance of `ast`, or `default` if the first child of a node or
    /// the first iteration of a loop does not lead to an instance.
    fn probe_condition(&self, b: Builder, ast: &Ast, execution: &Execution, default: bool) -> Value {
        let probe_if = |is_entered, emitter: &Self, body| {
            let probe = |b: Builder, is_entered| {
                vec![if is_entered { emitter.probe_condition(b, body, execution, default) } else { b.boolean(default) }]
            };
            b.choose(is_entered, &[b.kind("i1")], probe).result()
        };
        match ast {
            Ast::For { body, .. } => {
                let [first, end, _] = self.range(b, ast);
                probe_if(b.compare(Predicate::Lt, first, end), &self.counting(ast, first), body)
            }
            Ast::If { condition, then, .. } => probe_if(self.bindings.test(b, condition), self, then),
            Ast::Mark { name, body } => self.below(name).probe_condition(b, body, execution, default),
            Ast::Block(children) => match children.first() {
                Some(first) => self.probe_condition(b, first, execution, default),
                None => b.boolean(default),
            },
            Ast::Instance { statement, outputs } => {
                let statement = self.code.statements[statement];
                let condition = get_conditions(statement, outputs)[execution];
                let slice = get_backward_slice(statement, condition).expect("find_invariant_branch has checked it");
                self.evaluate_slice(b, statement, outputs, slice, condition)
            }
        }
    }
}
