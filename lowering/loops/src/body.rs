//! Emits the body of a statement, with branches around expensive runs of instructions that share a predicate.
//!
//!   before: c = a[j..] > 9; x = sin(a[j..]) if c; b[j..] = x if c
//!   after:  c = a[j..] > 9; if any(c) { x = sin(a[j..]) if c; b[j..] = x if c }

use crate::Emitter;
use crate::branch::get_conditions;
use crate::instance::Site;
use crate::lanes::is_vector;
use crate::predicate::{Literal, Literals, compute_predicates, get_implied_literals};
use hedra_bridge::{Builder, Value};
use hedra_isl::Expr;
use hedra_poly::{Arith, Instruction, Operand, Operation, Statement, Target};
use indexmap::IndexSet;
use std::ops::Range;

/// The cost of a mispredicted branch, in the units of [`Instruction::estimate_cost`]. Cheaper runs stay masked.
const BRANCH_COST: i64 = 32;

struct BodyEmitter<'a> {
    emitter: &'a Emitter<'a>,
    statement: &'a Statement,
    sites: Vec<Option<Site<'a>>>,
    /// The conditions of the branches that have been tested outside the enclosing loops.
    true_conditions: Vec<Operand>,
    /// The results that dominate the insertion point.
    results: Vec<Option<Value>>,
}

impl Emitter<'_> {
    pub(crate) fn instance(&self, b: Builder, statement: &Statement, outputs: &[Vec<Expr>]) {
        let (b, mut body) = (b.at(statement.location), BodyEmitter::new(self, statement, outputs));
        // Transposed blocks cache loaded values, which must dominate later instances.
        if statement.has_loop() || self.blocks.is_some() || self.code.target != Target::Cpu {
            return statement.build(b, hedra_poly::do_while, &mut |b, index, operands| body.build(b, index, operands));
        }
        // A constant is shared among predicates, so it must neither end a run nor be defined in one.
        let indices = 0..statement.body.len();
        indices.clone().filter(|&index| is_constant(&statement.body[index])).for_each(|index| body.emit(b, index));
        body.emit_range(b, indices, &compute_predicates(statement), &Literals::new());
    }

    /// Emits only the instructions at `indices`, and returns the value of `result`.
    pub(crate) fn evaluate_slice(
        &self,
        b: Builder,
        statement: &Statement,
        outputs: &[Vec<Expr>],
        indices: impl IntoIterator<Item = usize>,
        result: Operand,
    ) -> Value {
        let (b, mut body) = (b.at(statement.location), BodyEmitter::new(self, statement, outputs));
        indices.into_iter().for_each(|index| body.emit(b, index));
        body.get_value(result).expect("the slice computes its result")
    }
}

fn is_constant(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::Constant(_))
}

impl<'a> BodyEmitter<'a> {
    fn new(emitter: &'a Emitter<'a>, statement: &'a Statement, outputs: &'a [Vec<Expr>]) -> Self {
        let conditions = (!emitter.taken_branches.is_empty()).then(|| get_conditions(statement, outputs));
        let taken =
            conditions.into_iter().flatten().filter(|(execution, _)| emitter.taken_branches.contains(execution));
        let true_conditions = taken.map(|(_, condition)| condition).collect();
        let (sites, results) = (Site::all(statement, outputs), vec![None; statement.body.len()]);
        Self { emitter, statement, sites, true_conditions, results }
    }

    fn get_value(&self, operand: Operand) -> Option<Value> {
        match operand {
            Operand::Local(index) => self.results[index],
            Operand::Outer(value) => Some(value),
        }
    }

    /// Builds the instruction at `index` from `operands`, without a condition that is known to be true.
    fn build(&self, b: Builder, index: usize, operands: &[Value]) -> Option<Value> {
        let (instruction, mut operands) = (&self.statement.body[index], operands.to_vec());
        for (value, operand) in operands.iter_mut().zip(&instruction.operands) {
            if self.true_conditions.contains(operand) {
                *value = b.boolean(true);
            }
        }
        let is_true = self.statement.get_condition(index).is_some_and(|it| self.true_conditions.contains(&it));
        if is_true && instruction.index().is_none() {
            operands.remove(usize::from(instruction.is_store()));
        }
        self.emitter.emit_instruction(b, self.statement, instruction, self.sites[index].clone(), &operands)
    }

    fn emit(&mut self, b: Builder, index: usize) {
        let operands = self.statement.body[index].operands.iter();
        let values: Vec<_> =
            operands.map(|&operand| self.get_value(operand).expect("operands dominate uses")).collect();
        self.results[index] = self.build(b, index, &values);
    }

    /// Emits the instructions at `indices` but the constants, inside branches on the `tested` literals.
    fn emit_range(&mut self, b: Builder, mut indices: Range<usize>, predicates: &[Literals], tested: &Literals) {
        while !indices.is_empty() {
            let index = indices.start;
            indices.start = match self.find_run(indices.clone(), predicates, tested) {
                _ if is_constant(&self.statement.body[index]) => index + 1,
                Some((literal, end)) => {
                    let tested = tested | &get_implied_literals(self.statement, literal);
                    self.emit_branch(b, literal, index..end, |body, b| {
                        body.emit_range(b, index..end, predicates, &tested)
                    });
                    end
                }
                None => {
                    self.emit(b, index);
                    index + 1
                }
            };
        }
    }

    /// Returns the literal and the end of the longest run at the start of `indices` that is worth a branch.
    fn find_run(&self, indices: Range<usize>, predicates: &[Literals], tested: &Literals) -> Option<(Literal, usize)> {
        let body = &self.statement.body;
        let measure_run = |&literal: &Literal| {
            let is_scalar = !is_vector(self.get_value(literal.0)?);
            let is_member = |&index: &usize| is_constant(&body[index]) || predicates[index].contains(&literal);
            let run = indices.start..indices.clone().take_while(is_member).last()? + 1;
            let estimate_cost = |index: usize| match body[index].condition() {
                // This access would have a branch of its own.
                Some(_) if is_scalar => BRANCH_COST / 2,
                _ if is_constant(&body[index]) => 0,
                _ => body[index].estimate_cost(),
            };
            (run.clone().map(estimate_cost).sum::<i64>() >= BRANCH_COST).then_some((literal, run.end))
        };
        let is_known = |literal: &Literal| {
            let mut known = self.true_conditions.iter();
            tested.contains(literal)
                || known.any(|&it| get_implied_literals(self.statement, (it, true)).contains(literal))
        };
        let candidates = predicates[indices.start].iter().rev().filter(|literal| !is_known(literal));
        candidates.filter_map(measure_run).max_by_key(|&(_, end)| end)
    }

    /// Has `emit_run` emit `run` for when `literal` holds in some lane. Otherwise the run's results are zero.
    fn emit_branch(
        &mut self,
        b: Builder,
        literal: Literal,
        run: Range<usize>,
        emit_run: impl FnOnce(&mut Self, Builder),
    ) {
        let body = &self.statement.body;
        // The second operand of a conjunction may be poison where the first is false.
        let value = b.apply("llvm.freeze", &[self.get_value(literal.0).expect("find_run has checked it")]);
        let condition = if literal.1 { value } else { b.apply("arith.xori", &[value, b.literal(1, value.kind())]) };
        let condition = self.emitter.test_any_lane(b, condition);

        // The types of the results are known only once the run is built.
        let untyped = b.op("scf.if", &[condition]).region(&[]).empty_region().build();
        emit_run(self, b.inside(untyped.body()));
        let is_defined = |index: &usize| run.contains(index) && !is_constant(&body[*index]);
        let live_outs: IndexSet<_> = body[run.end..].iter().flat_map(Instruction::inputs).filter(is_defined).collect();
        let values: Vec<_> = live_outs.iter().map(|&index| self.results[index].expect("it is an operand")).collect();
        b.inside(untyped.body()).op("scf.yield", &values).build();
        let types: Vec<_> = values.iter().map(|value| value.kind()).collect();
        let branch = b.choose(condition, &types, |b, _| types.iter().map(|&ty| b.zero(ty)).collect());
        branch.take_body(untyped);
        untyped.erase();

        run.clone().filter(is_defined).for_each(|index| self.results[index] = None);
        live_outs.into_iter().zip(branch.results()).for_each(|(index, value)| self.results[index] = Some(value));
    }
}
