//! Removes a GPU nest's branches around loops, so that the mapping to threads is free to reorder those loops.
//!
//!   before: for i { if active[i] { for j { a[i][j] = .. } } }
//!   after:  for i { for j { a[i][j] = .. if active[i] } }

use hedra_bridge::Pass;
use hedra_poly::{Statement, Target, statements_mut, transform};

pub static IF_CONVERT: Pass = Pass {
    name: "poly-gpu-if-convert",
    summary: "Remove a GPU's branches around loops, which leaves the conditions on accesses and calls",
    options: &[],
    run: |root, _| {
        transform(root, Some(Target::Gpu), "poly-gpu-if-convert", |scop| {
            statements_mut(&mut scop.body).into_iter().for_each(Statement::remove_branches);
        })
    },
};
