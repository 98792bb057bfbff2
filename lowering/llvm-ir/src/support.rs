//! Links the parts of `hedra-support` that nests call into their module.
//!
//! Each symbol becomes hidden and `linkonce_odr`, with a hash of the support code in its name. An executable or shared
//! library therefore has one copy, and one thread pool, for each version of Hedra that built its objects.

use anyhow::{Context, Result};
use hedra_llvm_api::{Block, Builder, Module, Value, list};
use indexmap::IndexSet;
use llvm_sys::comdat::{LLVMGetOrInsertComdat, LLVMSetComdat};
use llvm_sys::core::*;
use llvm_sys::{LLVMLinkage, LLVMVisibility};
use std::ffi::{CStr, CString};
use std::path::Path;

const SUPPORT: &str = include_str!(concat!(env!("OUT_DIR"), "/support.ll"));

/// The entry points for targets other than x86-64 Linux, where nests run serially.
const PORTABLE_SUPPORT: &str = "
define i32 @hedra_acquire_team(i64, i32) alwaysinline { ret i32 1 }
define void @hedra_release_team(i32) alwaysinline { ret void }
define i32 @hedra_are_exceptions_masked() alwaysinline { ret i32 1 }
define i64 @hedra_select_version(ptr, i64, i64, i64 %first_choice, i64) alwaysinline { ret i64 %first_choice }
define void @hedra_finish_call(ptr) alwaysinline { ret void }
define i32 @hedra_get_thread_index() { unreachable }
define i32 @hedra__kmpc_global_thread_num(ptr) { unreachable }
define void @hedra__kmpc_push_num_threads(ptr, i32, i32) { unreachable }
define void @hedra__kmpc_fork_call(ptr, i32, ptr, ptr) { unreachable }
define void @hedra__kmpc_dispatch_init_8u(ptr, i32, i32, i64, i64, i64, i64) { unreachable }
define i32 @hedra__kmpc_dispatch_next_8u(ptr, i32, ptr, ptr, ptr, ptr) { unreachable }";

/// The body of each of Hedra's parallel regions calls this.
const REGION_MARKER: &str = "hedra_get_thread_index";

pub fn link_support(nests: Module) -> Result<()> {
    let triple = unsafe { CStr::from_ptr(LLVMGetTarget(nests.0)) }.to_string_lossy();
    let is_native = triple.is_empty() || (triple.starts_with("x86_64-") && triple.ends_with("-linux-gnu"));
    let text = if is_native { SUPPORT } else { PORTABLE_SUPPORT };
    let support = Module::parse_in(nests.context(), text.as_bytes(), Path::new("support"))?;
    support.take_target_from(nests);
    redirect_openmp_calls(nests, support)?;

    for function in support.functions() {
        if function.blocks().is_empty() {
            // The program's own OpenMP runtime is optional.
            if function.name().starts_with("omp_") || function.name().starts_with("__kmpc_") {
                unsafe { LLVMSetLinkage(function.0, LLVMLinkage::LLVMExternalWeakLinkage) };
            }
            continue;
        }
        // Nothing unwinds. Without features, the back end would take those of its command line.
        unsafe { LLVMSetPersonalityFn(function.0, std::ptr::null_mut()) };
        if is_native {
            function.set_string_attribute("target-features", "+sse2");
        }
        nests.function(&function.name()).into_iter().for_each(add_abi_prefix);
        share_definition(support, function);
    }
    let globals = list(unsafe { LLVMGetFirstGlobal(support.0) }, LLVMGetNextGlobal).map(Value);
    let variables = globals.filter(|global| unsafe { LLVMIsGlobalConstant(global.0) } == 0);
    variables.for_each(|variable| share_definition(support, variable));
    // The linker takes only the `linkonce_odr` symbols that are referenced.
    crate::link::absorb(nests, support).map(drop)
}

/// If the function `nest` of `nests` measures its calls, defines the function that its host must call after either
/// version, and returns that function's name.
pub fn define_finish_hook(nests: Module, nest: &str) -> Option<String> {
    let record_name = CString::new(format!("{nest}.selection.0")).ok()?;
    let record = Value::present(unsafe { LLVMGetNamedGlobal(nests.0, record_name.as_ptr()) })?;
    let (name, builder) = (format!("{nest}.finish"), Builder::new(nests));
    unsafe {
        let void = LLVMVoidTypeInContext(nests.context());
        let finish = nests.declare("hedra_finish_call", LLVMFunctionType(void, &mut LLVMTypeOf(record.0), 1, 0));
        let hook = nests.add_function(&name, LLVMFunctionType(void, std::ptr::null_mut(), 0, 0));
        builder.call_before(Value(LLVMBuildRetVoid(builder.at_end(Block::append(hook)))), finish, &[record]);
    }
    Some(name)
}

fn add_abi_prefix(symbol: Value) {
    let name = format!("hedra.support.{}.{}", env!("HEDRA_SUPPORT_ABI"), symbol.name());
    unsafe { LLVMSetValueName2(symbol.0, name.as_ptr().cast(), name.len()) };
}

fn share_definition(support: Module, symbol: Value) {
    add_abi_prefix(symbol);
    let name = CString::new(symbol.name()).expect("a symbol of the support code has no NUL");
    unsafe {
        LLVMGlobalClearMetadata(symbol.0);
        LLVMSetLinkage(symbol.0, LLVMLinkage::LLVMLinkOnceODRLinkage);
        LLVMSetVisibility(symbol.0, LLVMVisibility::LLVMHiddenVisibility);
        LLVMSetComdat(symbol.0, LLVMGetOrInsertComdat(support.0, name.as_ptr()));
    }
}

fn find_referencing_functions(symbol: Value) -> impl Iterator<Item = Value> {
    let instructions = symbol.users().into_iter().filter(|user| user.is(LLVMIsAInstruction));
    instructions.map(|instruction| Value(unsafe { LLVMGetBasicBlockParent(instruction.block().0) }))
}

/// Makes Hedra's parallel regions call the support code in place of libomp. Each is launched by a function of its own,
/// so other `omp` ops of an MLIR input are unaffected.
fn redirect_openmp_calls(nests: Module, support: Module) -> Result<()> {
    let bodies = nests.function(REGION_MARKER).into_iter().flat_map(find_referencing_functions);
    let functions: IndexSet<_> = bodies.flat_map(|body| find_referencing_functions(body).chain([body])).collect();
    let builder = Builder::new(nests);
    for call in functions.into_iter().flat_map(Value::blocks).flat_map(Block::instructions) {
        let Some(callee) = call.callee().filter(|callee| callee.name().starts_with("__kmpc_")) else { continue };
        let name = format!("hedra{}", callee.name());
        let definition = support.function(&name).with_context(|| format!("the support code lacks {name}"))?;
        let replacement = nests.declare(&name, unsafe { LLVMGlobalGetValueType(definition.0) });
        let operands = call.operands();
        let redirected = builder.call_before(call, replacement, &operands[..operands.len() - 1]);
        unsafe { LLVMReplaceAllUsesWith(call.0, redirected.0) };
        call.erase();
        if callee.users().is_empty() {
            unsafe { LLVMDeleteFunction(callee.0) };
        }
    }
    Ok(())
}
