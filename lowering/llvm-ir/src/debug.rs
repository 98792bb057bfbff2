//! Lets debuggers and profilers see into nests: their lines join the host's line table.

use crate::regions::Region;
use hedra_llvm_api::{Block, Module, Value, list, take_message, text};
use indexmap::{IndexMap, IndexSet};
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::LLVMMetadataRef;
use std::ffi::c_char;
use std::path::PathBuf;

/// MLIR exports locations only in functions that have a scope.
pub const ADD_SCOPES: &str = "ensure-debug-info-scope-on-llvm-func";

/// Positions among the operands of a scope, and of a subprogram.
const FILE: u32 = 0;
const UNIT: u32 = 5;

/// The host's debug info.
pub struct Source {
    unit: LLVMMetadataRef,
    /// By the names that the nests' locations have.
    files: IndexMap<PathBuf, LLVMMetadataRef>,
}

unsafe fn field(
    file: LLVMMetadataRef,
    get: unsafe extern "C" fn(LLVMMetadataRef, *mut u32) -> *const c_char,
) -> PathBuf {
    let mut length = 0;
    unsafe { text(get(file, &mut length), length as usize) }.into()
}

/// The scopes of an instruction and of the calls that it was inlined through.
fn scopes(instruction: Value) -> impl Iterator<Item = LLVMMetadataRef> {
    let locations = list(unsafe { LLVMInstructionGetDebugLoc(instruction.0) }, LLVMDILocationGetInlinedAt);
    locations.map(|location| unsafe { LLVMDILocationGetScope(location) })
}

/// The compile unit of a function, unless that only tracks locations for remarks.
fn unit_of(function: Value) -> Option<LLVMMetadataRef> {
    unsafe {
        let subprogram = Some(LLVMGetSubprogram(function.0)).filter(|found| !found.is_null())?;
        let unit = LLVMGetOperand(LLVMMetadataAsValue(LLVMGetTypeContext(function.kind()), subprogram), UNIT);
        let is_emitted = !take_message(LLVMPrintValueToString(unit)).contains("emissionKind: NoDebug");
        is_emitted.then(|| LLVMValueAsMetadata(unit))
    }
}

impl Source {
    pub fn of(regions: &[Region]) -> Option<Self> {
        let unit = unit_of(regions.iter().find(|region| region.position.is_some())?.function)?;
        let outermost = regions.iter().filter(|region| region.parent.is_none());
        let scopes = outermost.flat_map(Region::instructions).flat_map(scopes);
        let files: IndexSet<_> = scopes.map(|scope| unsafe { LLVMDIScopeGetFile(scope) }).collect();
        let named = |file| (unsafe { field(file, LLVMDIFileGetFilename) }, file);
        Some(Self { unit, files: files.into_iter().filter(|file| !file.is_null()).map(named).collect() })
    }

    /// Moves the scopes of `nests` into the host's compile unit and files, which know their folder.
    pub fn adopt(&self, nests: Module) {
        let set = |node, position, to| unsafe {
            LLVMReplaceMDNodeOperandWith(LLVMMetadataAsValue(nests.context(), node), position, to)
        };
        for function in nests.functions() {
            let subprogram = unsafe { LLVMGetSubprogram(function.0) };
            if subprogram.is_null() || function.blocks().is_empty() {
                continue;
            }
            set(subprogram, UNIT, self.unit);
            let used = function.blocks().into_iter().flat_map(Block::instructions).flat_map(scopes);
            for scope in used.chain([subprogram]).collect::<IndexSet<_>>() {
                let file = unsafe { LLVMDIScopeGetFile(scope) };
                let name = unsafe { field(file, LLVMDIFileGetDirectory).join(field(file, LLVMDIFileGetFilename)) };
                self.files.get(&name).into_iter().for_each(|&own| set(scope, FILE, own));
            }
        }
    }
}

/// The module flag for the version of debug info: what a mismatch does, its name and the version.
fn version_flag(module: Module) -> Option<Value> {
    let is_version = |flag: &Value| flag.operands()[1].as_string().is_some_and(|name| name == "Debug Info Version");
    module.named_metadata(c"llvm.module.flags").into_iter().find(is_version)
}

/// Linking fails unless both modules say the same about a mismatch, and front ends differ in what they say.
pub fn share_version(host: Module, nests: Module) {
    if let Some((theirs, ours)) = version_flag(host).zip(version_flag(nests)) {
        unsafe { LLVMReplaceMDNodeOperandWith(ours.0, 0, LLVMValueAsMetadata(theirs.operands()[0].0)) }
    }
}
