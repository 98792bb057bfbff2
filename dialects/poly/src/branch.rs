//! Queries on the conditions on data that statements run under: [`Operation::Branch`]es and masks.

use crate::{Instruction, Loop, Operand, Operation, Scalar, Statement};
use hedra_isl::Map;

impl Statement {
    /// Returns the condition and { instance -> execution } of each branch around a loop, outermost first.
    pub fn get_branches(&self) -> impl DoubleEndedIterator<Item = (Operand, &Map)> {
        self.body.iter().filter_map(|instruction| match &instruction.operation {
            Operation::Branch(execution) => Some((instruction.operands[0], execution)),
            _ => None,
        })
    }

    /// Returns true if one iteration of the first `depth` loops can span several executions of a branch.
    pub fn has_varying_branch(&self, depth: usize) -> bool {
        self.get_branches().any(|(_, execution)| !self.schedule(depth).reverse().then(execution).is_single_valued())
    }

    /// Removes the branches, which leaves only the conditions on accesses and calls.
    pub fn remove_branches(&mut self) {
        if self.get_branches().next().is_some() {
            self.body.iter_mut().filter(|it| matches!(it.operation, Operation::Branch(_))).for_each(|branch| {
                branch.operation = Operation::pure("unused");
            });
            self.remove_dead_code();
        }
    }

    /// Returns true if an operation with no vector instruction runs under a condition: a libm call that has one, or an
    /// integer division by a variable beside an access that has one.
    pub fn has_masked_scalar_operation(&self) -> bool {
        let has_masked_access = self.body.iter().any(|it| it.condition().is_some() && it.index().is_none());
        (0..self.body.len()).any(|index| match self.body[index].operation {
            Operation::Call { .. } => self.get_condition(index).is_some(),
            _ => has_masked_access && self.is_integer_division(index),
        })
    }

    /// Returns true if the instruction at `index` divides integers by a value that is not a constant.
    fn is_integer_division(&self, index: usize) -> bool {
        let Instruction { operation, operands, .. } = &self.body[index];
        let is_constant = |operand| matches!(operand, Operand::Local(input) if matches!(self.body[input].operation, Operation::Constant(_)));
        ["arith.divsi", "arith.divui", "arith.remsi", "arith.remui"].into_iter().any(|name| operation.is(name))
            && !is_constant(operands[1])
    }

    /// Returns the condition of the access or the call at `index`, if it has one.
    pub fn get_condition(&self, index: usize) -> Option<Operand> {
        let instruction = &self.body[index];
        let is_boolean = |operand: &Operand| match *operand {
            Operand::Local(input) => self.body[input].kind == Scalar::BOOL,
            Operand::Outer(value) => Scalar::of(value.kind()) == Some(Scalar::BOOL),
        };
        match instruction.operation {
            Operation::Call { .. } => instruction.operands.first().copied().filter(is_boolean),
            _ => instruction.condition(),
        }
    }
}

impl Loop {
    /// Returns true if this loop, which is inside `depth` others, encloses a branch around an inner loop. It must then
    /// stay outside that loop, and scalar, for the branch to skip any work.
    pub fn encloses_branch(&self, depth: usize) -> bool {
        self.statements().iter().any(|statement| statement.has_varying_branch(depth))
    }
}
