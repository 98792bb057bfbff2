//! The CPU pipeline, in the stages that the GPU pipeline shares.

use anyhow::Result;
use hedra_bridge::{Options, Pipeline};

pub static CPU: Pipeline = Pipeline {
    name: "hedra-cpu",
    summary: "Optimise loop nests for the CPU, down to the llvm dialect",
    options: &["always", "trace", "threads", "vectorize", "report", "verify"],
    expand: |options| {
        Ok([model(options)?, format!("{LOOSEN},poly-schedule"), tune(options)?, lower(options)?, TO_LLVM.into()]
            .join(","))
    },
};

pub static FINISH: Pipeline = Pipeline {
    name: "hedra-to-llvm",
    summary: "Convert what the lowerings leave to the llvm dialect, as the last step of a pipeline of one's own",
    options: &[],
    expand: |_| Ok(TO_LLVM.into()),
};

/// Raises the nests, and removes what only their spelling demands.
pub fn model(options: &Options) -> Result<String> {
    let raise = format!("poly-raise{{always={}}}", options.flag("always")?) + &crate::observe::raised(options)?;
    let screen = if options.flag("always")? { "" } else { ",poly-screen" };
    Ok(format!("{raise}{screen},poly-simplify,poly-privatize,poly-check,poly-simplify"))
}

/// Frees loops that a reduction or a single row holds in order.
pub const LOOSEN: &str = "poly-partial-sums,poly-split";

/// Tunes the CPU's nests once they are scheduled, and checks all nests.
pub fn tune(options: &Options) -> Result<String> {
    let threads = if options.get("threads")?.unwrap_or(true) { "poly-parallelize," } else { "" };
    let vectorize = if options.get("vectorize")?.unwrap_or(true) { "poly-vectorize," } else { "" };
    Ok(format!("poly-tile,poly-fuse,{threads}{vectorize}poly-check") + &crate::observe::tuned(options)?)
}

pub fn lower(options: &Options) -> Result<String> {
    Ok(format!("poly-lower-cpu{{always={} trace={}}}", options.flag("always")?, options.flag("trace")?))
}

/// Upstream's conversions. Folding first shows which nests were given up.
pub const TO_LLVM: &str = "cse,canonicalize{region-simplify=disabled max-iterations=1},lower-affine,arith-expand,\
    convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,convert-openmp-to-llvm,reconcile-unrealized-casts";
