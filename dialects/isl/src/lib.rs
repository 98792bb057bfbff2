//! A safe layer over the isl that isl-rs builds: sets, maps, functions, dataflow, scheduling and loop generation.
//!
//! Methods borrow their arguments, and each thread has one isl context. They return no errors: a failure or a
//! spent budget unwinds to the nearest [`attempt`]. Knows nothing of MLIR or of programs.

mod ast;
mod context;
mod ffi;
mod function;
mod relation;
mod schedule;
mod uncounted;

pub use ast::{Ast, Expr, Operator};
pub use context::{Failure, attempt};
pub use ffi::Dim;
pub use function::{PwAff, UnionPwAff};
pub use relation::{Map, Set, UnionMap, UnionSet};
pub use schedule::{Flow, outermost_band};
