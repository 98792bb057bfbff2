//! Finds, for each instruction of a statement, the conditions without which it need not run.

use hedra_poly::{Operand, Operation, Statement};
use indexmap::IndexSet;

/// An i1, and the value that it must have.
pub type Literal = (Operand, bool);

/// A conjunction. Each literal comes before those that it implies.
pub type Literals = IndexSet<Literal>;

fn is_constant(statement: &Statement, operand: Operand, expected: bool) -> bool {
    let Operand::Local(index) = operand else { return false };
    let Operation::Constant(value) = &statement.body[index].operation else { return false };
    value.as_int().is_some_and(|value| (value != 0) == expected)
}

/// Returns `literal` and the literals that it implies through negations, conjunctions and disjunctions.
pub fn get_implied_literals(statement: &Statement, literal: Literal) -> Literals {
    let (mut implied, mut visited_count) = (Literals::from([literal]), 0);
    while let Some(&(operand, value)) = implied.get_index(visited_count) {
        visited_count += 1;
        let Operand::Local(index) = operand else { continue };
        let instruction = &statement.body[index];
        let Operation::Pure { name, .. } = &instruction.operation else { continue };
        match (name.as_str(), &instruction.operands[..], value) {
            ("arith.xori", &[a, b], _) if is_constant(statement, b, true) => implied.extend([(a, !value)]),
            ("arith.andi", &[a, b], true) | ("arith.ori", &[a, b], false) => implied.extend([(a, value), (b, value)]),
            ("arith.select", &[a, b, c], true) if is_constant(statement, c, false) => {
                implied.extend([(a, true), (b, true)]);
            }
            ("arith.select", &[a, b, c], false) if is_constant(statement, b, true) => {
                implied.extend([(a, false), (c, false)]);
            }
            _ => {}
        }
    }
    implied
}

/// Returns a conjunction for each instruction. Where that is false, the instruction has no effect, and its result is
/// zero or unused. `statement` must have no inner loop.
pub fn compute_predicates(statement: &Statement) -> Vec<Literals> {
    let imply = |operand, value| get_implied_literals(statement, (operand, value));
    let mut predicates = vec![Literals::new(); statement.body.len()];
    // The literals that all uses so far have in common.
    let mut demands: Vec<Option<Literals>> = vec![None; statement.body.len()];
    for (index, instruction) in statement.body.iter().enumerate().rev() {
        let demand = demands[index].take().filter(|_| !instruction.has_effect()).unwrap_or_default();
        let is_select = instruction.operation.is("arith.select");
        let condition = match instruction.operation {
            Operation::DomainError => Some(instruction.operands[0]),
            _ if is_select && is_constant(statement, instruction.operands[2], false) => Some(instruction.operands[0]),
            _ => statement.get_condition(index),
        };
        predicates[index] = &condition.map(|condition| imply(condition, true)).unwrap_or_default() | &demand;
        for (operand_index, &operand) in instruction.operands.iter().enumerate() {
            let Operand::Local(input) = operand else { continue };
            let literals = match operand_index {
                1 | 2 if is_select => &imply(instruction.operands[0], operand_index == 1) | &demand,
                _ if Some(operand) == condition => demand.clone(),
                _ => predicates[index].clone(),
            };
            demands[input] = Some(demands[input].take().map_or(literals.clone(), |known| &known & &literals));
        }
    }
    predicates
}
