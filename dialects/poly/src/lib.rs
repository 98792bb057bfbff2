//! The poly dialect as plain Rust values: read from a `poly.scop`, edited by a pass, and written back.
//!
//! Says what a model means and whether it is well formed. Knows no dependences and makes no decisions.

mod arith;
mod body;
mod branch;
mod cache;
mod declined;
mod integer;
pub mod libm;
mod machine;
pub mod memory;
mod pass;
mod read;
pub mod reduction;
mod repeat;
mod scop;
mod statement;
mod tree;
mod write;

pub use arith::{Arith, Predicate, SATURATED};
pub use body::{ANY_ORDER, Access, Instruction, Operand, Operation, Scalar, has_fast_math, predicate_of, pure_op};
pub use cache::remembered;
pub use declined::Declined;
pub use integer::{Bindings, PARAMETER_LIMIT};
pub use machine::{MACHINE, Machine};
pub use pass::{
    BUDGET, FAST_MATH, TRY_PARTS, abandon, abandon_for_parts, function_of, register_verifier, transform, within_budget,
};
pub use repeat::{Round, USUAL_ROUNDS, do_while};
pub use scop::{Array, Scop, Storage, Stride, Target, add_array, free_name};
pub use statement::{Statement, Touch};
pub use tree::{Loop, Node, Role, into_statements, order_by_tree, replace_statements, statements, statements_mut};
