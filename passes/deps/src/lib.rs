//! Dependence analysis. Knows no hardware and no schedules but the ones it is asked about.
//!
//! [`Dependences`] are the pairs of instances that touch one element, one of them to write it. They decide what
//! order is legal. [`ValueFlow`] says which write each read sees, which decides what storage is needed.

mod flow;
mod order;
mod reduction;
mod stride;

pub use flow::{Site, ValueFlow};
pub use order::{Dependence, Dependences, Row};
pub use reduction::{is_parallel_reduction, remove_accumulator};
pub use stride::{Movement, displacements, get_short_strides, movements, own_element, span, strides};

use hedra_bridge::Pass;
use hedra_poly::transform;

pub static PRINT: Pass = Pass {
    name: "poly-print-dependences",
    summary: "Remark on each statement's dependences, and on the writes that its reads see",
    options: &[],
    run: |root, _| {
        transform(root, None, "poly-print-dependences", |scop| {
            let statements = scop.statements();
            for dependence in Dependences::between(&statements, 0, &scop.assumed).iter() {
                let kind = if dependence.commutes { "commuting updates" } else { "dependence" };
                let pairs = dependence.pairs.gist_params(&scop.assumed).drop_unused_params();
                statements[dependence.sink].location.remark(format_args!("{kind}: {pairs}"));
            }
            for array in scop.arrays.keys() {
                let flow = ValueFlow::of(scop, &[array]);
                for (_, reader, pairs) in &flow.edges {
                    if let Some(statement) = flow.sites.get(*reader).map(|site| statements[site.statement]) {
                        statement.location.remark(format_args!(
                            "value of {array}: {}",
                            pairs.gist_params(&scop.assumed).drop_unused_params()
                        ));
                    }
                }
            }
        })
    },
};
