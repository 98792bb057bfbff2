//! What tile sizes are derived from.

use crate::Scalar;
use anyhow::{Result, ensure};
use hedra_bridge::{Builder, Op, Options, Pass};

pub static MACHINE: Pass = Pass {
    name: "poly-machine",
    summary: "Override the vector width, registers or second-level cache that the target implies, or the cores to tile for",
    options: &["vector-bytes", "registers", "l2-bytes", "cores"],
    run,
};

/// Each option, with the least and greatest value that it takes.
const OVERRIDES: [(&str, i64, i64); 4] =
    [("vector-bytes", 8, 64), ("registers", 8, 64), ("l2-bytes", 1 << 10, 1 << 30), ("cores", 1, 1 << 16)];

fn attribute(option: &str) -> String {
    format!("hedra.{}", option.replace('-', "_"))
}

fn run(root: Op, options: &Options) -> Result<()> {
    for (option, least, greatest) in OVERRIDES {
        let Some(value) = options.get::<i64>(option)? else { continue };
        ensure!((least..=greatest).contains(&value), "option '{option}' must be from {least} to {greatest}");
        ensure!(option != "vector-bytes" || value.count_ones() == 1, "option '{option}' must be a power of two");
        root.set_attr(&attribute(option), Builder::at_end(root.body(), root.location()).attr(value));
    }
    Ok(())
}

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub vector_bytes: i64,
    pub vector_registers: i64,
    /// Whether `llvm.fmuladd` is fused.
    pub has_fma: bool,
    /// The bytes of one core's second-level cache.
    pub l2_bytes: i64,
    /// How many threads the tiles should keep busy at middling sizes. Any number may run them.
    pub cores: i64,
}

impl Machine {
    /// Reads the target features of the function around `op`, and what [`MACHINE`] has set. With neither it is
    /// x86-64-v3.
    pub fn of(op: Op) -> Self {
        let nearest = |name: &str| std::iter::once(op).chain(op.ancestors()).find_map(|outer| outer.attr(name));
        let features = nearest("target_features").map_or("\"+avx\" \"+fma\"".into(), |features| features.to_string());
        let has = |feature: &str| features.contains(&format!("\"+{feature}\""));
        let [bytes, registers, cache] = match () {
            _ if has("avx512f") => [64, 32, 1024 << 10],
            _ if has("avx") => [32, 16, 512 << 10],
            _ if has("neon") => [16, 32, 512 << 10],
            _ => [16, 16, 256 << 10],
        };
        let preferred_bits = nearest("prefer_vector_width").and_then(|bits| bits.as_text()?.parse::<i64>().ok());
        let bytes = preferred_bits.map_or(bytes, |bits| bytes.min(1 << (bits / 8).max(16).ilog2()));
        let implied = [bytes, registers, cache, 8];
        let [vector_bytes, vector_registers, l2_bytes, cores] = std::array::from_fn(|at| {
            let (option, least, greatest) = OVERRIDES[at];
            nearest(&attribute(option)).and_then(|value| value.as_int()).unwrap_or(implied[at]).clamp(least, greatest)
        });
        let has_fma = ["fma", "fma4", "avx512f", "fp-armv8"].into_iter().any(has);
        Self { vector_bytes, vector_registers, has_fma, l2_bytes, cores }
    }

    /// One of two sizes: for few cores, and for many.
    pub fn for_cores(&self, few: i64, many: i64) -> i64 {
        if self.cores < 32 { few } else { many }
    }

    pub fn lanes(&self, element: Scalar) -> i64 {
        self.vector_bytes / element.bytes()
    }
}
