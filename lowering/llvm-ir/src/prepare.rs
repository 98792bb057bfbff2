//! Readies a module for the search for candidates, and notes on its instructions how the compiler will round them.
//!
//! Input that the compiler has not simplified gets a light clean-up first: no hoisting, unrolling or vectorising.

use crate::target::run_passes;
use anyhow::Result;
use hedra_llvm_api::{Module, Value, attribute_kind, graph_of};
use indexmap::IndexSet;
use llvm_sys::core::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMFastMathNoSignedZeros};

const CLEAN_UP: &str = "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg";
const MARK: &str = "hedra-not-inlined";
/// The named metadata of a module that has left LLVM's simplification pipeline.
const SIMPLIFIED: &std::ffi::CStr = c"hedra.simplified";

/// What has been done to LLVM input, and what will be done to the output.
#[derive(Default)]
pub struct InputOptions {
    pub skips_preparation: bool,
    /// If the input has left LLVM's simplification pipeline: the passes that remain.
    pub later_passes: Option<String>,
    /// Whether the linker may still inline functions and propagate constants.
    pub is_pre_link: bool,
    pub has_vector_libm: bool,
}

pub fn prepare_module(module: Module, options: &InputOptions) -> Result<()> {
    if options.later_passes.is_none() && !options.skips_preparation {
        clean_up(module)?;
    }
    if options.later_passes.is_some() {
        run_passes(module, "function(loop-simplify)")?;
        unsafe {
            let empty = LLVMMDNodeInContext2(module.context(), std::ptr::null_mut(), 0);
            LLVMAddNamedMetadataOperand(module.0, SIMPLIFIED.as_ptr(), LLVMMetadataAsValue(module.context(), empty));
        }
    }
    crate::constant_folding::mark_foldable_operations(module, options);
    crate::contraction::mark_fused_sums(module, options)
}

pub fn is_simplified(module: Module) -> bool {
    !module.named_metadata(SIMPLIFIED).is_empty()
}

fn clean_up(module: Module) -> Result<()> {
    let graphs: Vec<_> = module.defined_functions().map(|function| (function, graph_of(function))).collect();
    let with_nests: IndexSet<_> = graphs
        .iter()
        .filter(|(_, (_, cfg))| cfg.loops.iter().any(|found| found.depth > 1))
        .map(|graph| graph.0)
        .collect();
    if graphs.iter().all(|(_, (_, cfg))| cfg.loops.is_empty()) {
        return Ok(());
    }
    hedra_annotate::record_source_names(module);
    hedra_annotate::mark_disabled_loops(module);
    // Inlining a nest outside any loop gains nothing here: it would be compiled once for each caller.
    for (_, (blocks, cfg)) in &graphs {
        let outside = cfg.order.iter().filter(|&&block| cfg.loop_of[block].is_none());
        let calls = outside.flat_map(|&block| blocks[block].instructions());
        calls
            .filter(|call| {
                call.callee().is_some_and(|it| with_nests.contains(&it) && !it.has_attribute("alwaysinline"))
            })
            .for_each(|call| mark_noinline(module, call));
    }
    run_passes(
        module,
        &format!("function(lower-expect,{CLEAN_UP}),cgscc(inline,function({CLEAN_UP})),function(loop-simplify)"),
    )?;
    let instructions = module.defined_functions().flat_map(Value::instructions);
    instructions.filter(|call| call.callee().is_some()).for_each(unmark_noinline);
    Ok(())
}

/// Rust's `min` and `max` call `minimumnum` and `maximumnum` with `nsz`, which on x86 compute what `minnum` and `maxnum`
/// do. MLIR has ops only for those. A constant NaN is left alone, since LLVM folds a signalling one otherwise.
pub fn use_plain_extrema(module: Module) {
    for function in module.functions() {
        let name = function.name();
        if !["llvm.minimumnum.", "llvm.maximumnum."].iter().any(|start| name.starts_with(start)) {
            continue;
        }
        let name = name.replace("imumnum", "num");
        let signature = unsafe { LLVMGlobalGetValueType(function.0) };
        let plain = module.declare(&name, signature);
        let is_nan =
            |side: &Value| side.is(LLVMIsAConstantFP) && unsafe { LLVMConstRealGetDouble(side.0, &mut 0) }.is_nan();
        for call in function.users() {
            let ignores_signs = call.has_fast_math(LLVMFastMathNoSignedZeros);
            if let [first, second, _] = call.operands()[..]
                && ignores_signs
                && ![first, second].iter().any(is_nan)
            {
                // Of two zeros, each then takes the one that it did.
                [second, first, plain].into_iter().enumerate().for_each(|(at, operand)| call.set_operand(at, operand));
            }
        }
        if function.users().is_empty() {
            unsafe { LLVMDeleteFunction(function.0) };
        }
    }
}

fn mark_noinline(module: Module, call: Value) {
    if !call.has_attribute("noinline") && !call.has_attribute("alwaysinline") {
        unsafe {
            let noinline = LLVMCreateEnumAttribute(module.context(), attribute_kind("noinline"), 0);
            let mark =
                LLVMCreateStringAttribute(module.context(), MARK.as_ptr().cast(), MARK.len() as u32, c"".as_ptr(), 0);
            [noinline, mark]
                .into_iter()
                .for_each(|added| LLVMAddCallSiteAttribute(call.0, LLVMAttributeFunctionIndex, added));
        }
    }
}

fn unmark_noinline(call: Value) {
    let (mark, length) = (MARK.as_ptr().cast(), MARK.len() as u32);
    unsafe {
        if !LLVMGetCallSiteStringAttribute(call.0, LLVMAttributeFunctionIndex, mark, length).is_null() {
            LLVMRemoveCallSiteStringAttribute(call.0, LLVMAttributeFunctionIndex, mark, length);
            LLVMRemoveCallSiteEnumAttribute(call.0, LLVMAttributeFunctionIndex, attribute_kind("noinline"));
        }
    }
}
