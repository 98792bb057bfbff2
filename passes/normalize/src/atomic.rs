//! Makes the updates of a GPU's histogram of integers atomic, so that its loops become parallel.
//!
//!   before: for i { v = h[x[i]]; h[x[i]] = v + w[i] }
//!   after:  for i { atomic h[x[i]] += w[i] }
//!
//! Such updates commute exactly, and nothing else uses the value that they read.

use crate::histogram::{Update, update};
use hedra_bridge::Pass;
use hedra_poly::{Operand, Statement, Target, reduction, statements_mut, transform};

pub static ATOMICS: Pass = Pass {
    name: "poly-gpu-atomics",
    summary: "Make a GPU's updates of integers atomic where data picks the element, so that their loops become parallel",
    options: &[],
    run: |root, _| {
        transform(root, Some(Target::Gpu), "poly-gpu-atomics", |scop| {
            statements_mut(&mut scop.body).into_iter().for_each(|statement| _ = make_atomic(statement));
        })
    },
};

fn make_atomic(statement: &mut Statement) -> Option<()> {
    let Update { load, store, operation } = update(statement)?;
    let operation = reduction::atomic(&operation, statement.body[store].kind)?;
    let sum = &statement.body[statement.body[store].inputs().next()?];
    let term = sum.operands.iter().copied().find(|&operand| operand != Operand::Local(load))?;
    statement.body[store].operands[0] = term;
    statement.body[store].access_mut()?.atomic = Some(operation);
    statement.remove_dead_code();
    Some(())
}
