//! Declarations of the C++ side, and string plumbing.

use mlir_sys::*;
use std::ffi::{c_char, c_int, c_void};

unsafe extern "C" {
    pub fn hedraRegisterDialects(registry: MlirDialectRegistry);
    pub fn hedraRegisterPass(pass: *const c_void, name: MlirStringRef, summary: MlirStringRef);
    pub fn hedraRegisterPipeline(pipeline: *const c_void, name: MlirStringRef, summary: MlirStringRef);
    pub fn hedraParseCommandLine(
        argc: c_int,
        argv: *const *const c_char,
        overview: MlirStringRef,
        registry: MlirDialectRegistry,
        callback: MlirStringCallback,
        input: *mut c_void,
        output: *mut c_void,
    );
    pub fn hedraOptMain(
        source: MlirStringRef,
        name: MlirStringRef,
        registry: MlirDialectRegistry,
        callback: MlirStringCallback,
        output: *mut c_void,
    ) -> bool;
    pub fn hedraImportLLVM(context: MlirContext, module: *mut c_void) -> MlirOperation;
    pub fn hedraProperties(op: MlirOperation) -> MlirAttribute;
    pub fn hedraEmit(location: MlirLocation, error: bool, message: MlirStringRef);
}

pub fn string_ref(text: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    MlirStringRef { data: text.as_ref().as_ptr().cast(), length: text.as_ref().len() }
}

/// # Safety
/// `text` must point at `length` live bytes.
pub unsafe fn bytes(text: MlirStringRef) -> Vec<u8> {
    if text.length == 0 {
        Vec::new()
    } else {
        unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) }.to_vec()
    }
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn string(text: MlirStringRef) -> String {
    String::from_utf8_lossy(&unsafe { bytes(text) }).into_owned()
}

/// Gathers what `produce` passes to an MLIR string callback.
pub fn collect<T>(produce: impl FnOnce(MlirStringCallback, *mut c_void) -> T) -> (T, Vec<u8>) {
    unsafe extern "C" fn append(text: MlirStringRef, buffer: *mut c_void) {
        unsafe { (*buffer.cast::<Vec<u8>>()).extend(bytes(text)) }
    }
    let mut buffer = Vec::new();
    (produce(Some(append), (&raw mut buffer).cast()), buffer)
}
