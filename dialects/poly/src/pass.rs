//! What passes over models have in common.

use crate::{Arith, Scop, Target};
use anyhow::Result;
use hedra_bridge::{Builder, Op};
use hedra_isl::Failure;
use std::fmt::Display;

/// The isl operations that one pass may spend on one nest.
pub const BUDGET: u64 = 30_000_000;

/// The attribute of a nest function whose parts are to be tried in its place.
pub const TRY_PARTS: &str = "hedra.try_parts";

/// The attribute of a nest function whose fast-math flags let its versions give different bits.
pub const FAST_MATH: &str = "hedra.fast_math";

pub fn register_verifier() {
    hedra_bridge::set_scop_verifier(|op| Scop::read(op).map(drop));
}

/// Runs `work` within [`BUDGET`].
pub fn within_budget<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    hedra_isl::attempt(BUDGET, work).inspect_err(|_| crate::cache::forget())
}

/// Applies `edit` to each nest under `root` that is for `target`, or to all. Where isl fails, the nest stays as it
/// was, with a remark. One that runs over the budget is given up, as it would most likely do so again.
pub fn transform(root: Op, target: Option<Target>, pass: &str, edit: impl Fn(&mut Scop)) -> Result<()> {
    for op in root.find("poly.scop") {
        if target.is_none_or(|target| is_for(op, target)) {
            let mut scop = Scop::read(op)?;
            match within_budget(|| edit(&mut scop)) {
                Ok(()) => scop.write(),
                Err(failure @ Failure::Invalid) => op.location().remark(format_args!("{pass} skipped: {failure}")),
                Err(failure @ Failure::OverBudget) => abandon_for_parts(op, format_args!("{failure} in {pass}")),
            }
        }
    }
    Ok(())
}

fn is_for(op: Op, target: Target) -> bool {
    op.text("target") == Some(target.to_string())
}

/// Like [`abandon`], for a nest that is too hard as a whole. If it came from LLVM IR, its parts are tried.
pub fn abandon_for_parts(op: Op, reason: impl Display) {
    if let Some(function) = op.ancestors().find(|outer| outer.has("hedra.function") && is_for(op, Target::Cpu)) {
        function.set_attr(TRY_PARTS, Builder::before(op).attr("unit"));
    }
    abandon(op, reason);
}

/// Removes a `poly.scop`, so that the next version runs: the CPU's after the GPU's, and else the original loops.
pub fn abandon(op: Op, reason: impl Display) {
    let outcome = if is_for(op, Target::Gpu) { "stays on the CPU" } else { "left as written" };
    op.location().remark(format_args!("nest {outcome}: {reason}"));
    op.replace_with(&[Builder::before(op).boolean(false)]);
}

/// The linkage name of the program's function that is or holds `op`.
pub fn function_of(op: Op) -> String {
    std::iter::once(op)
        .chain(op.ancestors())
        .find_map(|outer| outer.text("hedra.function").or_else(|| outer.text("sym_name")))
        .unwrap_or_default()
}
