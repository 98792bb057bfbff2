//! Finds the operations whose result depends on what LLVM can still fold to a constant.
//!
//!   for (k = 0; k < 1001; k++) a[i][k] += 0.1 * k;
//!
//! Here the vector body is fused, but the remainder has `k = 1000`, and its product is rounded at compile time. A libm
//! call with a constant argument is folded or rewritten too. The loop around such an operation is left to LLVM.

use crate::filter::{OBSTACLE, calls_inexact_libm, intrinsic};
use crate::objects::object_of;
use crate::prepare::InputOptions;
use hedra_cfg::Cfg;
use hedra_llvm_api::{Block, Module, Value, graph_of};
use indexmap::IndexSet;
use llvm_sys::LLVMOpcode::*;
use llvm_sys::core::*;
use llvm_sys::{LLVMFastMathAllowReassoc, LLVMFastMathApproxFunc};

const FOLDABLE: &str = "LLVM may evaluate a multiply-add or a libm call at compile time in some iterations";
const VECTOR_LIBM: &str = "LLVM may call the vector library of -fveclib in only some iterations";

pub fn mark_foldable_operations(module: Module, options: &InputOptions) {
    for function in module.defined_functions() {
        let is_exact_call = |call: Value| calls_inexact_libm(call) && !call.has_fast_math(LLVMFastMathApproxFunc);
        let is_exact_sum = |call: Value| {
            intrinsic(call).is_some_and(|name| name == "fmuladd") && !call.has_fast_math(LLVMFastMathAllowReassoc)
        };
        let operations: Vec<_> = function.instructions().filter(|&it| is_exact_call(it) || is_exact_sum(it)).collect();
        if operations.is_empty() {
            continue;
        }
        let future_constants = find_future_constants(function, options.is_pre_link);
        // With FMA, a constant product is rounded. Without, only three constants are folded with a single rounding.
        let folded_operand_count = if crate::target::has_fma(function) { 2 } else { 3 };
        for operation in operations {
            let mut operands = operation.operands();
            operands.pop();
            let is_foldable = if is_exact_call(operation) {
                operands.iter().any(|operand| future_constants.contains(operand))
            } else {
                let operands = &operands[..folded_operand_count];
                operands.iter().all(|operand| operand.is(LLVMIsAConstant) || future_constants.contains(operand))
            };
            if is_foldable {
                operation.set_note(OBSTACLE, FOLDABLE);
            } else if options.has_vector_libm && is_exact_call(operation) {
                operation.set_note(OBSTACLE, VECTOR_LIBM);
            }
        }
    }
}

/// The values that are not constants yet, but may be in some copy of their block.
fn find_future_constants(function: Value, is_pre_link: bool) -> IndexSet<Value> {
    let (blocks, cfg) = graph_of(function);
    let mut constants = IndexSet::new();
    if is_pre_link {
        constants.extend(hedra_llvm_api::list(unsafe { LLVMGetFirstParam(function.0) }, LLVMGetNextParam).map(Value));
    }
    for &block in &cfg.order {
        let headed_loop = cfg.loop_of[block].filter(|&index| cfg.loops[index].header == block);
        for instruction in blocks[block].instructions() {
            let is_constant = |value: &Value| value.is(LLVMIsAConstant) || constants.contains(value);
            let operands = instruction.operands();
            let may_fold = match instruction.opcode() {
                // At least its first iteration may be split off.
                LLVMPHI => headed_loop.is_some_and(|index| {
                    let is_outside = |from: &Block| {
                        blocks.get_index_of(from).is_some_and(|from| !cfg.loops[index].blocks.contains(&from))
                    };
                    instruction.incoming().iter().any(|(value, from)| is_outside(from) && is_constant(value))
                        && is_recurrence_of_constants(instruction, &is_constant)
                        && may_be_unrolled_fully(&blocks, &cfg, index, &is_constant)
                }),
                LLVMLoad => {
                    let object = object_of(operands[0]);
                    let is_table = object.is(LLVMIsAGlobalVariable)
                        && unsafe { LLVMIsGlobalConstant(object.0) != 0 || (is_pre_link && object == operands[0]) };
                    is_table && is_constant(&operands[0])
                }
                LLVMAlloca => false,
                _ => !operands.is_empty() && operands.iter().all(is_constant),
            };
            constants.extend(may_fold.then_some(instruction));
        }
    }
    constants
}

/// Whether each incoming value of `phi` is computed from constants and phis of its block alone.
fn is_recurrence_of_constants(phi: Value, is_constant: &dyn Fn(&Value) -> bool) -> bool {
    let (mut slice, mut visited_count) = (IndexSet::from([phi]), 0);
    while let Some(&value) = slice.get_index(visited_count) {
        if !value.is(LLVMIsAInstruction) || value.is(LLVMIsALoadInst) {
            return false;
        }
        slice.extend(value.operands().into_iter().filter(|operand| !is_constant(operand)));
        visited_count += 1;
    }
    true
}

/// Whether a loop is innermost, and an exit test gives it a constant trip count or a constant bound on that.
fn may_be_unrolled_fully(
    blocks: &IndexSet<Block>,
    cfg: &Cfg,
    index: usize,
    is_constant: &dyn Fn(&Value) -> bool,
) -> bool {
    fn is_bounded(limit: Value, depth: usize, is_constant: &dyn Fn(&Value) -> bool) -> bool {
        if is_constant(&limit) || !limit.is(LLVMIsAInstruction) || depth == 0 {
            return is_constant(&limit);
        }
        let is_operand_bounded = |index: usize| is_bounded(limit.operands()[index], depth - 1, is_constant);
        match (limit.opcode(), intrinsic(limit).as_deref()) {
            (LLVMZExt | LLVMSExt | LLVMTrunc | LLVMFreeze, _) => is_operand_bounded(0),
            (LLVMURem | LLVMSRem, _) => is_operand_bounded(1),
            (LLVMAnd, _) => limit.operands()[1].as_int().is_some_and(|mask| (0..1024).contains(&mask)),
            (_, Some("smin" | "umin")) => (0..2).any(is_operand_bounded),
            (LLVMAdd, _) | (_, Some("smax" | "umax")) => (0..2).all(is_operand_bounded),
            (LLVMSelect, _) => (1..3).all(is_operand_bounded),
            _ => false,
        }
    }
    let has_bounded_limit = |test: Value| {
        let is_comparison = test.is(LLVMIsAICmpInst);
        let is_counter = |side: &Value| is_recurrence_of_constants(*side, is_constant);
        is_comparison && test.operands().iter().all(|side| is_counter(side) || is_bounded(*side, 4, is_constant))
    };
    let mut branches = cfg.exits(index).into_iter().map(|(from, _)| blocks[from].terminator());
    cfg.loops.iter().all(|inner| inner.parent != Some(index))
        && branches.any(|branch| branch.operands().first().is_some_and(|&test| has_bounded_limit(test)))
}
