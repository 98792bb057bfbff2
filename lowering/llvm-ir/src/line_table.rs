//! Debug info that carries nothing but source positions.

use hedra_llvm_api::{Module, NO_NAME, Value};
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;
use std::ptr::null_mut;

pub struct LineTable {
    module: Module,
    builder: LLVMDIBuilderRef,
    file: LLVMMetadataRef,
}

impl LineTable {
    /// With `is_emitted`, generated assembly has `.loc` directives.
    pub fn new(module: Module, is_emitted: bool) -> Self {
        use LLVMDWARFEmissionKind::*;
        let kind = if is_emitted { LLVMDWARFEmissionKindLineTablesOnly } else { LLVMDWARFEmissionKindNone };
        let (language, none) = (LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC, NO_NAME);
        unsafe {
            let builder = LLVMCreateDIBuilder(module.0);
            let file = LLVMDIBuilderCreateFile(builder, c"nests".as_ptr(), 5, none, 0);
            LLVMDIBuilderCreateCompileUnit(
                builder, language, file, none, 0, 1, none, 0, 0, none, 0, kind, 0, 0, 0, none, 0, none, 0,
            );
            Self { module, builder, file }
        }
    }

    pub fn add_subprogram(&self, function: Value) {
        let name = function.name();
        let (Self { builder, file, .. }, name, length) = (self, name.as_ptr().cast(), name.len());
        unsafe {
            let signature = LLVMDIBuilderCreateSubroutineType(*builder, *file, null_mut(), 0, 0);
            let scope = LLVMDIBuilderCreateFunction(
                *builder, *file, name, length, name, length, *file, 0, signature, 0, 1, 0, 0, 1,
            );
            LLVMSetSubprogram(function.0, scope);
        }
    }

    /// `function` must have a subprogram.
    pub fn create_location(&self, function: Value, file: &str, line: u32, column: u32) -> LLVMMetadataRef {
        unsafe {
            let file = LLVMDIBuilderCreateFile(self.builder, file.as_ptr().cast(), file.len(), NO_NAME, 0);
            let scope = LLVMDIBuilderCreateLexicalBlockFile(self.builder, LLVMGetSubprogram(function.0), file, 0);
            LLVMDIBuilderCreateDebugLocation(self.module.context(), line, column, scope, null_mut())
        }
    }
}

impl Drop for LineTable {
    fn drop(&mut self) {
        unsafe {
            LLVMDIBuilderFinalize(self.builder);
            LLVMDisposeDIBuilder(self.builder);
        }
    }
}
