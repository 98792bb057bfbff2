//! Which arith and math ops give the same bits on a GPU as on the CPU.

/// The float ops with one right answer that are not plain instructions in LLVM, each with its intrinsic.
const INTRINSICS: [(&str, &str); 11] = [
    ("arith.maxnumf", "llvm.maxnum"),
    ("arith.minnumf", "llvm.minnum"),
    ("math.absf", "llvm.fabs"),
    ("math.ceil", "llvm.ceil"),
    ("math.copysign", "llvm.copysign"),
    ("math.floor", "llvm.floor"),
    ("math.fma", "llvm.fma"),
    ("math.round", "llvm.round"),
    ("math.roundeven", "llvm.roundeven"),
    ("math.sqrt", "llvm.sqrt"),
    ("math.trunc", "llvm.trunc"),
];

const ON_INTEGERS: [&str; 4] = ["math.absi", "math.ctlz", "math.ctpop", "math.cttz"];

/// The LLVM intrinsic that computes `op` with no help from libdevice.
pub fn intrinsic(op: &str) -> Option<&'static str> {
    INTRINSICS.into_iter().find_map(|(known, intrinsic)| (known == op).then_some(intrinsic))
}

pub fn is_inexact(op: &str) -> bool {
    // NVPTX computes a remainder from a rounded quotient.
    op == "arith.remf" || op.starts_with("math.") && intrinsic(op).is_none() && !ON_INTEGERS.contains(&op)
}
