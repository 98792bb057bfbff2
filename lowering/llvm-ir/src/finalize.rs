//! Prepares the module of nest functions for linking into its host.

use crate::filter::calls_inexact_libm;
use crate::target::{CPU_ATTRIBUTES, run_passes};
use anyhow::Result;
use hedra_llvm_api::{Builder, Module, Value, attribute_kind};
use llvm_sys::core::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMFastMathAllowContract, LLVMOpcode};

/// The attributes for hardening, unwinding and stack layout, which all the functions of a program must have.
const INHERITED_ENUM_ATTRIBUTES: &str = "uwtable ssp sspstrong sspreq fn_ret_thunk_extern speculative_load_hardening \
    noredzone alignstack safestack null_pointer_is_valid";
const INHERITED_STRING_ATTRIBUTES: &str = "frame-pointer probe-stack stack-probe-size stack-protector-buffer-size \
    zero-call-used-regs stackrealign patchable-function-entry patchable-function-prefix no-jump-tables";
/// The prefixes of the target features that harden branches, and need no newer CPU.
const HARDENING_FEATURES: [&str; 4] = ["+retpoline", "+harden-sls", "+lvi", "+seses"];

/// `hosts` pairs the name of each nest function in `nests` with the host function that calls it.
pub fn finalize_nests(nests: Module, hosts: &[(String, Value)]) -> Result<()> {
    let host_module = Module(unsafe { LLVMGetGlobalParent(hosts[0].1.0) });
    let mut host_instructions = hosts.chunk_by(|a, b| a.1 == b.1).flat_map(|group| group[0].1.instructions());
    let may_contract = host_instructions.any(|instruction| instruction.has_fast_math(LLVMFastMathAllowContract));
    for function in nests.defined_functions() {
        let name = function.name();
        let is_part = |nest: &str| name.strip_prefix(nest).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let own_host = hosts.iter().find(|(nest, _)| is_part(nest)).map(|&(_, host)| host);
        inherit_attributes(function, own_host.unwrap_or(hosts[0].1), own_host.is_some());
        // New code has constants where the original has none, and LLVM would fold these calls to other bits.
        let calls = function.instructions().filter(|&instruction| calls_inexact_libm(instruction));
        calls.for_each(|call| call.add_attribute("nobuiltin"));
    }
    // The compiler will not simplify anything again. This pipeline stops where the host is now.
    if crate::prepare::is_simplified(host_module) {
        run_passes(nests, "thinlto-pre-link<O3>")?;
    }
    if may_contract {
        nests.defined_functions().for_each(|function| fence_products(nests, function));
    }
    Ok(())
}

fn inherit_attributes(function: Value, host: Value, has_host_cpu: bool) {
    for name in INHERITED_ENUM_ATTRIBUTES.split_whitespace() {
        let attribute =
            unsafe { LLVMGetEnumAttributeAtIndex(host.0, LLVMAttributeFunctionIndex, attribute_kind(name)) };
        if !attribute.is_null() {
            unsafe { LLVMAddAttributeAtIndex(function.0, LLVMAttributeFunctionIndex, attribute) };
        }
    }
    for key in INHERITED_STRING_ATTRIBUTES.split_whitespace() {
        host.string_attribute(key).into_iter().for_each(|value| function.set_string_attribute(key, &value));
    }
    if has_host_cpu {
        for key in CPU_ATTRIBUTES {
            host.string_attribute(key).into_iter().for_each(|value| function.set_string_attribute(key, &value));
        }
        return;
    }
    let [own_features, host_features] = [function, host].map(|it| it.string_attribute("target-features"));
    let host_features = host_features.iter().flat_map(|list| list.split(','));
    let hardening = host_features.filter(|name| HARDENING_FEATURES.iter().any(|prefix| name.starts_with(prefix)));
    let features: Vec<_> = own_features.as_deref().into_iter().chain(hardening).collect();
    if !features.is_empty() {
        function.set_string_attribute("target-features", &features.join(","));
    }
}

/// Under `-ffp-contract=fast`, clang's code generator fuses even the products that have no `contract` flag.
fn fence_products(nests: Module, function: Value) {
    let builder = Builder::new(nests);
    let is_exact_product =
        |it: &Value| it.opcode() == LLVMOpcode::LLVMFMul && !it.has_fast_math(LLVMFastMathAllowContract);
    for product in function.instructions().filter(is_exact_product).collect::<Vec<_>>() {
        let fence = nests.declare_intrinsic("llvm.arithmetic.fence", product.kind());
        let fenced = builder.call_before(Value(unsafe { LLVMGetNextInstruction(product.0) }), fence, &[product]);
        unsafe { LLVMReplaceAllUsesWith(product.0, fenced.0) };
        fenced.set_operand(0, product);
    }
}
