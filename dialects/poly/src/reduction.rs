//! The operations under which the order of updates does not matter.

use crate::{Instruction, Loop, Operation, Role, Scalar};
use hedra_bridge::Op;

/// The threads of a GPU that can exchange registers.
pub const WARP: i64 = 32;
/// The op that combines a value from each thread of a warp.
pub const ACROSS_WARP: &str = "gpu.subgroup_reduce";

/// Each with its name in the gpu dialect.
const COMMUTING: [(&str, &str); 15] = [
    ("arith.maxnumf", "maxnumf"),
    ("arith.minnumf", "minnumf"),
    ("arith.maximumf", "maximumf"),
    ("arith.minimumf", "minimumf"),
    ("arith.addf", "add"),
    ("arith.mulf", "mul"),
    ("arith.addi", "add"),
    ("arith.muli", "mul"),
    ("arith.andi", "and"),
    ("arith.ori", "or"),
    ("arith.xori", "xor"),
    ("arith.maxsi", "maxsi"),
    ("arith.minsi", "minsi"),
    ("arith.maxui", "maxui"),
    ("arith.minui", "minui"),
];

pub(crate) fn operations() -> impl Iterator<Item = &'static str> {
    COMMUTING.into_iter().map(|(operation, _)| operation)
}

/// Those that a GPU can apply to memory in one step, each with its code in `llvm.atomicrmw`.
const ATOMIC: [(&str, i64); 8] = [
    ("arith.addi", 1),
    ("arith.andi", 3),
    ("arith.ori", 5),
    ("arith.xori", 6),
    ("arith.maxsi", 7),
    ("arith.minsi", 8),
    ("arith.maxui", 9),
    ("arith.minui", 10),
];

pub fn atomic_code(operation: &str) -> Option<i64> {
    ATOMIC.into_iter().find_map(|(known, code)| (known == operation).then_some(code))
}

/// `operation`, if it can be atomic on this type.
pub fn atomic(operation: &str, kind: Scalar) -> Option<&'static str> {
    operations()
        .find(|&known| known == operation && atomic_code(known).is_some() && kind.bits() >= 32 && !kind.is_float())
}

/// The literal that `operation` leaves other values alone with.
pub fn identity(operation: &str, kind: Scalar) -> String {
    let greatest = i64::MAX >> (64 - kind.bits());
    let bits = |single: f32, double: f64| {
        if kind == Scalar::F32 { format!("{:#x}", single.to_bits()) } else { format!("{:#x}", double.to_bits()) }
    };
    match operation.trim_start_matches("arith.") {
        "addf" => "-0.0".into(),
        "mulf" => "1.0".into(),
        "maxnumf" | "minnumf" => bits(f32::NAN, f64::NAN),
        "maximumf" | "greater" => bits(f32::NEG_INFINITY, f64::NEG_INFINITY),
        "minimumf" | "less" => bits(f32::INFINITY, f64::INFINITY),
        "muli" => "1".into(),
        "andi" | "minui" => "-1".into(),
        "minsi" => greatest.to_string(),
        "maxsi" => (-greatest - 1).to_string(),
        _ => "0".into(),
    }
}

/// [`ACROSS_WARP`] for a commuting operation. Only lowering makes one, as every thread of the warp must reach it.
pub fn across_warp(operation: &str) -> Operation {
    let code = operations().position(|known| known == operation).expect("the operation commutes");
    Operation::Pure { name: ACROSS_WARP.into(), predicate: Some(code as i64) }
}

pub(crate) fn attribute(code: i64) -> String {
    format!("#gpu<all_reduce_op {}>", COMMUTING[code as usize].1)
}

/// The arith op that an [`ACROSS_WARP`] combines with.
pub fn operation_of(op: Op) -> Option<&'static str> {
    let (named, is_float) = (op.attr("op")?.to_string(), Scalar::of(op.result().kind())?.is_float());
    let fits = |&(operation, code): &(&str, i64)| attribute(code) == named && operation.ends_with('f') == is_float;
    operations().zip(0..).find(fits).map(|(operation, _)| operation)
}

/// Whether a loop has the shape that [`Loop::combines`] needs.
pub(crate) fn can_combine(lanes: &Loop) -> bool {
    let [update] = lanes.statements()[..] else { return false };
    lanes.role == Role::Thread
        && lanes.extent.is_some_and(|threads| threads % WARP == 0)
        && lanes.loops()[1..].iter().all(|inner| !inner.role.is_concurrent())
        && (update.commuting_update().is_some() || update.atomic_update().is_some())
        && update.order.is_some()
        && update.body.iter().filter_map(Instruction::access).all(|access| !access.held)
}
