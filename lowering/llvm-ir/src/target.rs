//! Asks LLVM about the module's target, and runs LLVM's passes and code generator for it.

use anyhow::{Context, Result, bail};
use hedra_llvm_api::{Module, Value, take_message, text};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

unsafe extern "C" {
    /// In hedra-bridge, since the C API lacks it.
    fn hedraHasTargetFeature(machine: LLVMTargetMachineRef, feature: *const c_char) -> bool;
}

/// The function attributes that select instructions.
pub const CPU_ATTRIBUTES: [&str; 4] = ["target-cpu", "target-features", "tune-cpu", "prefer-vector-width"];
/// Those of x86's features that [`hedra_poly::Machine`] reads.
const MODELLED_FEATURES: [&CStr; 4] = [c"+avx", c"+avx512f", c"+fma", c"+fma4"];

struct TargetMachine(LLVMTargetMachineRef);

impl TargetMachine {
    /// `None` unless `module` is for x86.
    fn new(module: Module, cpu: &str, features: &str) -> Option<Self> {
        let (cpu, features, mut target) = (CString::new(cpu).ok()?, CString::new(features).ok()?, null_mut());
        module.target_triple().starts_with("x86_64").then_some(())?;
        unsafe {
            LLVMInitializeX86TargetInfo();
            LLVMInitializeX86Target();
            LLVMInitializeX86TargetMC();
            LLVMInitializeX86AsmPrinter();
            LLVMInitializeX86AsmParser();
            let triple = LLVMGetTarget(module.0);
            (LLVMGetTargetFromTriple(triple, &mut target, null_mut()) == 0).then_some(())?;
            Some(Self(LLVMCreateTargetMachine(
                target,
                triple,
                cpu.as_ptr(),
                features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            )))
        }
    }

    /// Each function's own attributes override this machine's CPU.
    fn new_baseline(module: Module) -> Option<Self> {
        Self::new(module, "x86-64", "")
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        unsafe { LLVMDisposeTargetMachine(self.0) }
    }
}

/// The modelled features that an x86 function has, through its `target-cpu` or its `target-features`.
fn resolve_features(function: Value) -> Option<Vec<&'static str>> {
    let [cpu, features] = ["target-cpu", "target-features"].map(|key| function.string_attribute(key));
    let module = Module(unsafe { LLVMGetGlobalParent(function.0) });
    let machine = TargetMachine::new(module, cpu.as_deref().unwrap_or("x86-64"), &features.unwrap_or_default())?;
    let present = MODELLED_FEATURES.iter().filter(|name| unsafe { hedraHasTargetFeature(machine.0, name.as_ptr()) });
    Some(present.filter_map(|name| name.to_str().ok()).collect())
}

pub fn has_fma(function: Value) -> bool {
    resolve_features(function).is_some_and(|features| features.iter().any(|name| name.starts_with("+fma")))
}

/// Gives `nest` the CPU of `host`, with the features that the CPU's name implies spelled out.
pub fn describe_target(host: Value, nest: Value) {
    for key in CPU_ATTRIBUTES {
        host.string_attribute(key).into_iter().for_each(|value| nest.set_string_attribute(key, &value));
    }
    if let Some(features) = resolve_features(host) {
        nest.set_string_attribute("target-features", &[&["+sse2"], &features[..]].concat().join(","));
    }
}

pub fn run_passes(module: Module, pipeline: &str) -> Result<()> {
    let (text, machine) = (CString::new(pipeline)?, TargetMachine::new_baseline(module));
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
        let error = LLVMRunPasses(module.0, text.as_ptr(), machine.as_ref().map_or(null_mut(), |it| it.0), options);
        LLVMDisposePassBuilderOptions(options);
        if !error.is_null() {
            let message = LLVMGetErrorMessage(error);
            let cause = CStr::from_ptr(message).to_string_lossy().into_owned();
            LLVMDisposeErrorMessage(message);
            bail!("LLVM cannot run its passes: {cause}");
        }
    }
    Ok(())
}

pub fn emit_assembly(module: Module) -> Result<String> {
    let machine = TargetMachine::new_baseline(module).context("the module is not for x86-64")?;
    let (mut message, mut buffer, file_type) = (null_mut(), null_mut(), LLVMCodeGenFileType::LLVMAssemblyFile);
    unsafe {
        if LLVMTargetMachineEmitToMemoryBuffer(machine.0, module.0, file_type, &mut message, &mut buffer) != 0 {
            bail!("LLVM cannot generate code: {}", take_message(message));
        }
        let assembly = text(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
        LLVMDisposeMemoryBuffer(buffer);
        Ok(assembly)
    }
}
