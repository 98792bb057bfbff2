//! Which instructions may be copied into a nest.

use hedra_llvm_api::Value;
use hedra_poly::libm;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;
use llvm_sys::{LLVMAtomicOrdering, LLVMOpcode::*, LLVMTypeKind::*};

/// Intrinsics that only inform the optimiser.
const HINTS: [&str; 5] = ["lifetime", "assume", "experimental", "prefetch", "dbg"];

/// The metadata with the reason why an instruction that could be modelled must be left to LLVM.
pub const OBSTACLE: &str = "hedra.obstacle";

const MOST_CASES: usize = 8;

const INTRINSICS: &[&str] = &[
    "fmuladd",
    "minimumnum",
    "maximumnum",
    "fma",
    "sqrt",
    "fabs",
    "copysign",
    "floor",
    "ceil",
    "trunc",
    "round",
    "roundeven",
    "rint",
    "nearbyint",
    "minnum",
    "maxnum",
    "minimum",
    "maximum",
    "smin",
    "smax",
    "umin",
    "umax",
    "abs",
    "ctpop",
    "ctlz",
    "cttz",
    "fshl",
    "usub",
    "uadd",
    "memset",
    "memcpy",
    "memmove",
];

/// For a call of `llvm.smax.i32`, `smax`.
pub fn intrinsic(instruction: Value) -> Option<String> {
    Some(instruction.callee()?.name().strip_prefix("llvm.")?.split('.').next()?.into())
}

/// Whether `instruction` calls a libm function whose result is not exactly rounded, or the intrinsic for one.
pub fn calls_inexact_libm(instruction: Value) -> bool {
    let name = intrinsic(instruction).or_else(|| Some(instruction.callee()?.name()));
    name.and_then(|name| libm::find(&name)).is_some_and(|(name, _)| !matches!(name, "sqrt" | "fmod"))
}

/// Whether `instruction` may write to memory, errno aside.
pub fn may_write_memory(instruction: Value) -> bool {
    match instruction.opcode() {
        LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence | LLVMVAArg | LLVMInvoke | LLVMCallBr => true,
        LLVMCall => {
            let name = intrinsic(instruction).or_else(|| Some(instruction.callee()?.name())).unwrap_or_default();
            let is_known = intrinsic(instruction).is_some() || libm::find(&name).is_some();
            name.starts_with("mem") || name == "lifetime" || !is_known || obstacle(instruction).is_some()
        }
        LLVMLoad => obstacle(instruction).is_some(),
        _ => false,
    }
}

pub fn is_hint(instruction: Value) -> bool {
    intrinsic(instruction).is_some_and(|name| match name.as_str() {
        "experimental" => instruction.callee().is_some_and(|callee| callee.name().ends_with("noalias.scope.decl")),
        other => HINTS.contains(&other),
    })
}

fn is_plain(kind: LLVMTypeRef) -> bool {
    unsafe {
        match LLVMGetTypeKind(kind) {
            LLVMVoidTypeKind | LLVMLabelTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind => true,
            LLVMIntegerTypeKind => LLVMGetIntTypeWidth(kind) <= 64,
            // The calling convention passes a pair of floats so. Wider vectors are the program's own tuning.
            LLVMVectorTypeKind => {
                LLVMGetVectorSize(kind) == 2 && LLVMGetTypeKind(LLVMGetElementType(kind)) == LLVMFloatTypeKind
            }
            LLVMPointerTypeKind => LLVMGetPointerAddressSpace(kind) == 0,
            _ => false,
        }
    }
}

/// Whether `instruction` calls the language's own function of one of these names.
fn calls_or_invokes(instruction: Value, names: &[&str]) -> bool {
    let is_named = |callee: Value| {
        let name = callee.name();
        let is_builtin = || {
            if name.starts_with("_Z") {
                instruction.has_attribute("builtin")
            } else {
                !instruction.has_attribute("nobuiltin")
            }
        };
        names.contains(&name.as_str()) && is_builtin() && unsafe { LLVMIsDeclaration(callee.0) } != 0
    };
    instruction.callee().is_some_and(is_named)
}

fn calls(instruction: Value, names: &[&str]) -> bool {
    instruction.is(LLVMIsACallInst) && calls_or_invokes(instruction, names)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Heap {
    Allocates,
    Releases,
}

/// What a call of the language's own allocator does.
pub fn heap_call(instruction: Value) -> Option<Heap> {
    let is_among = |arrays: &[&str], objects: &[&str]| calls_or_invokes(instruction, &[arrays, objects].concat());
    let allocates = is_among(&libm::ALLOCATORS, &["_Znwm"]).then_some(Heap::Allocates);
    allocates.or(is_among(&libm::DEALLOCATORS, &["_ZdlPv", "_ZdlPvm"]).then_some(Heap::Releases))
}

/// Whether `instruction` allocates memory in a loop that releases it again, or releases such memory.
fn is_temporary(instruction: Value) -> bool {
    const MOST_BLOCKS: usize = 512;
    let is_intrinsic = |name: &str| intrinsic(instruction).is_some_and(|own| own == name);
    if calls(instruction, &libm::DEALLOCATORS) || is_intrinsic("stackrestore") {
        return instruction
            .operands()
            .first()
            .is_some_and(|&memory| memory.is(LLVMIsACallInst) && is_temporary(memory));
    }
    let is_released = || instruction.users().into_iter().any(|user| calls(user, &libm::DEALLOCATORS));
    let allocates = instruction.is(LLVMIsAAllocaInst)
        || is_intrinsic("stacksave")
        || (calls(instruction, &libm::ALLOCATORS) && is_released());
    if !allocates || instruction.block().as_value().users().is_empty() {
        return false;
    }
    let (mut later, mut visited) = (instruction.block().successors().into_iter().collect::<indexmap::IndexSet<_>>(), 0);
    while let Some(block) =
        later.get_index(visited).filter(|_| visited < MOST_BLOCKS && !later.contains(&instruction.block()))
    {
        later.extend(block.successors());
        visited += 1;
    }
    later.contains(&instruction.block())
}

/// What, if anything, keeps a loop that holds `instruction` from being modelled.
pub fn obstacle(instruction: Value) -> Option<String> {
    if is_hint(instruction) || is_temporary(instruction) {
        return None;
    } else if let Some(reason) = instruction.note(OBSTACLE) {
        return Some(reason);
    }
    match instruction.opcode() {
        LLVMCall | LLVMInvoke => {
            let Some(callee) = instruction.callee() else { return Some("it calls through a pointer".into()) };
            let known = match intrinsic(instruction) {
                Some(name) => INTRINSICS.contains(&name.as_str()) || libm::find(&name).is_some(),
                None => {
                    let builtin =
                        !instruction.has_attribute("nobuiltin") && unsafe { LLVMIsDeclaration(callee.0) } != 0;
                    builtin && libm::find(&callee.name()).is_some()
                }
            };
            if !known || instruction.opcode() == LLVMInvoke {
                return Some(format!("it calls '{}', whose effects are unknown", callee.name()));
            }
        }
        LLVMLoad | LLVMStore => {
            let atomic = unsafe { LLVMGetOrdering(instruction.0) } != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic;
            if atomic || unsafe { LLVMGetVolatile(instruction.0) } != 0 {
                return Some("it makes a volatile or atomic access".into());
            }
        }
        LLVMBr | LLVMPHI | LLVMSelect | LLVMFreeze | LLVMGetElementPtr | LLVMICmp | LLVMFCmp | LLVMFNeg | LLVMAdd
        | LLVMFAdd | LLVMSub | LLVMFSub | LLVMMul | LLVMFMul | LLVMUDiv | LLVMSDiv | LLVMFDiv | LLVMURem | LLVMSRem
        | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor | LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFPToUI
        | LLVMFPToSI | LLVMUIToFP | LLVMSIToFP | LLVMFPTrunc | LLVMFPExt | LLVMBitCast | LLVMPtrToInt
        | LLVMIntToPtr | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector => {}
        LLVMSwitch if instruction.block().successors().len() <= MOST_CASES => {}
        other => return Some(format!("it holds an instruction of kind {}", format!("{other:?}")[4..].to_lowercase())),
    }
    let plain = is_plain(instruction.kind()) && instruction.operands().iter().all(|operand| is_plain(operand.kind()));
    (!plain).then(|| "it computes with vectors, aggregates or numbers of over 64 bits".into())
}
