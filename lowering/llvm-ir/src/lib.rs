//! Copies runs of loops out of an LLVM module into MLIR functions, and links their replacements back.
//!
//! The user's module never passes through MLIR, whose importer drops metadata: it travels as a resource.
//! Knows nothing of polyhedra. A nest function returns true if it did the work of the loops.

mod address;
mod alias_scopes;
mod assignment;
mod attributes;
mod boundary;
mod constant_folding;
mod contraction;
mod dead;
mod debug;
mod demotion;
mod extract;
mod filter;
mod finalize;
mod keep;
mod labels;
mod line_table;
mod link;
mod objects;
mod prelude;
mod prepare;
mod regions;
mod reuse;
mod spelling;
mod support;
mod target;
mod trial_compilation;
mod verify;

pub use extract::Host;
pub use link::{Linked, link};
pub use prepare::InputOptions;

/// The module attribute that holds the host's bitcode.
const HOST: &str = "hedra.host";

fn nest_name(number: usize) -> String {
    format!("hedra.nest.{number}")
}
