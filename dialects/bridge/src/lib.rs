//! Safe access to MLIR: copyable handles over melior, and what MLIR's C API lacks.
//!
//! Knows no loops and no polyhedra. It declares the poly dialect's syntax only because that needs C++.
//! A handle is valid while its context lives and its op is not erased.

mod affine;
mod attribute;
mod builder;
mod ir;
mod pass;
mod sys;
mod tool;

pub use affine::{Affine, AffineOp};
pub use attribute::{Attr, Type};
pub use builder::{Builder, Spec};
pub use ir::{Block, Located, Location, Op, Value};
pub use pass::{Options, Pass, Pipeline, reference, set_scop_verifier};
pub use tool::{Context, Files, Tool};
