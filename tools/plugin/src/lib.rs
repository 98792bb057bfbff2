//! The pass plugin that the drivers load into clang and flang.
//!
//! It acts between LLVM's simplification pipeline and its vectorisers, where inlining, constant propagation and full
//! unrolling have fixed what the program computes. hedra-opt gets the module as a child process, which contains its
//! crashes. Unless that replaces a nest, the compiler continues with its own module, untouched.

mod command_line;
mod optimizer;

use hedra_llvm_api::{Module, graph_of};
use hedra_plugin_settings::{ModuleLog, Settings};
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use std::ffi::{CStr, CString, c_char};
use std::sync::LazyLock;

/// `llvm::PassPluginLibraryInfo`
#[repr(C)]
struct PluginInfo([usize; 5]);

unsafe extern "C" {
    fn hedraGetPluginInfo() -> PluginInfo;
    fn hedraEmitError(context: LLVMContextRef, message: *const c_char);
}

static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::from_environment);

/// Reports an error through the compiler, which then fails and removes its output.
fn emit_error(module: Module, error: &anyhow::Error) {
    let message = CString::new(format!("{}: {error:#}", module.source_path().display())).unwrap_or_default();
    unsafe { hedraEmitError(module.context(), message.as_ptr()) }
}

#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    // New code has inline assembly, and flang does not register a parser for that.
    unsafe { llvm_sys::target::LLVMInitializeX86AsmParser() };
    unsafe { hedraGetPluginInfo() }
}

/// Runs before any optimisation.
#[unsafe(no_mangle)]
extern "C" fn hedraAnnotateModule(module: LLVMModuleRef) {
    let module = Module(module);
    command_line::remove_recorded_arguments(module, &SETTINGS.added_arguments);
    hedra_annotate::mark_disabled_loops(module);
    if SETTINGS.log_file.is_some() {
        hedra_annotate::record_source_names(module);
    }
}

#[unsafe(no_mangle)]
extern "C" fn hedraIsCandidate(module: LLVMModuleRef) -> bool {
    let (module, mut skip_reason) = (Module(module), SETTINGS.skip_reason.clone());
    let triple = module.target_triple();
    if !(triple.starts_with("x86_64-") && triple.ends_with("-linux-gnu")) {
        skip_reason.get_or_insert("the target is not x86-64 Linux with glibc".into());
    }
    let has_loop = || module.defined_functions().any(|function| !graph_of(function).1.loops.is_empty());
    if skip_reason.is_none() && has_loop() {
        return true;
    }
    if let Err(error) = SETTINGS.append_log(&ModuleLog { source: module.source_path(), skip_reason, remarks: vec![] }) {
        emit_error(module, &error.into());
    }
    false
}

/// Returns the module that replaces `module`, in the same context, or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedraOptimizeModule(
    module: LLVMModuleRef,
    later_passes: *const c_char,
    is_pre_link: bool,
) -> LLVMModuleRef {
    let (module, later_passes) = (Module(module), unsafe { CStr::from_ptr(later_passes) }.to_string_lossy());
    let optimized = optimizer::optimize_module(&SETTINGS, module, &later_passes, is_pre_link);
    optimized.inspect_err(|error| emit_error(module, error)).ok().flatten().map_or(std::ptr::null_mut(), |new| new.0)
}
