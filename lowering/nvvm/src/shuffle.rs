//! Spells a warp's reduction out as a butterfly of shuffles, whose order is the same in every run.
//!
//!   before: %s = gpu.subgroup_reduce add %x
//!   after:  x += shfl.bfly(x, 16); x += shfl.bfly(x, 8); .. x += shfl.bfly(x, 1)

use anyhow::Result;
use hedra_bridge::{Builder, Op, Options, Pass, Value};
use hedra_poly::reduction::{ACROSS_WARP, WARP, operation_of};
use hedra_poly::{Arith, Scalar};

pub static PASS: Pass =
    Pass { name: "nvvm-shuffles", summary: "Lowers the reductions of warps to shuffles", options: &[], run };

pub const SHUFFLE: &str = "nvvm.shfl.sync";
pub const BUTTERFLY: &str = "#nvvm<shfl_kind bfly>";
const WORD: Scalar = Scalar::Int(32);

fn run(root: Op, _: &Options) -> Result<()> {
    for op in root.find(ACROSS_WARP) {
        let (Some(operation), Some(kind), false) =
            (operation_of(op), Scalar::of(op.result().kind()), op.has("cluster_size"))
        else {
            return Err(op.error("only a whole warp's scalars can be reduced"));
        };
        let b = Builder::before(op);
        let step = |own, bit: u32| b.apply(operation, &[own, exchanged(b, own, kind, 1 << bit)]);
        op.replace_with(&[(0..WARP.ilog2()).rev().fold(op.operand(0), step)]);
    }
    Ok(())
}

/// The `value` of the lane whose number differs in `bits`. A shuffle moves one word.
fn exchanged(b: Builder, value: Value, kind: Scalar, bits: i64) -> Value {
    let through = |other: Scalar, there: &str, back: &str| {
        b.cast(back, exchanged(b, b.cast(there, value, other), other, bits), kind)
    };
    match kind {
        WORD => {
            let [lanes, bits, last] = [-1, bits, WARP - 1].map(|number| b.literal(number, value.kind()));
            b.op(SHUFFLE, &[lanes, value, bits, last]).parsed("kind", BUTTERFLY).typed(WORD)
        }
        Scalar::F32 | Scalar::F64 => through(Scalar::Int(kind.bits()), "arith.bitcast", "arith.bitcast"),
        Scalar::Int(..32) => through(WORD, "arith.extui", "arith.trunci"),
        Scalar::Int(_) => {
            let width = b.literal(WORD.bits(), value.kind());
            let [low, high] = [value, b.apply("arith.shrui", &[value, width])]
                .map(|half| b.cast("arith.extui", exchanged(b, b.cast("arith.trunci", half, WORD), WORD, bits), kind));
            b.or(low, b.apply("arith.shli", &[high, width]))
        }
    }
}
