//! Copies to metadata what unoptimised IR says about the source, before LLVM's passes remove it.
//!
//! Links no MLIR: the pass plugin runs this inside the compiler, and hedra-opt on its own LLVM input.

mod opt_out;
mod source_names;

pub use opt_out::{is_disabled_loop, mark_disabled_loops};
pub use source_names::{FIELD_NAME, VARIABLE_NAME, record_source_names};
