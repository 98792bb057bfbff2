//! The variable or block of memory that an address lies in.

use crate::filter::heap_call;
use hedra_llvm_api::{Module, Value};
use llvm_sys::core::*;
use llvm_sys::{LLVMLinkage::*, target};

/// What an address is an offset from.
pub fn object_of(address: Value) -> Value {
    let is_offset = address.is(LLVMIsAGetElementPtrInst) || address.is_constant_offset();
    if is_offset { object_of(address.operands()[0]) } else { address }
}

/// The bytes, as an i64, of a block from `malloc` or a variable whose size is fixed.
pub fn size_of(object: Value, module: Module) -> Option<Value> {
    if heap_call(object).is_some() {
        return object.callee().filter(|callee| callee.name() == "malloc").map(|_| object.operands()[0]);
    }
    unsafe {
        let (kind, count) = if object.is(LLVMIsAAllocaInst) && object.operands()[0].is(LLVMIsAConstantInt) {
            (LLVMGetAllocatedType(object.0), LLVMConstIntGetZExtValue(object.operands()[0].0))
        } else if object.is(LLVMIsAGlobalVariable) && LLVMIsDeclaration(object.0) == 0 {
            // The linker may pick a larger definition of any other.
            let is_own =
                matches!(LLVMGetLinkage(object.0), LLVMExternalLinkage | LLVMInternalLinkage | LLVMPrivateLinkage);
            (is_own && LLVMIsThreadLocal(object.0) == 0).then(|| (LLVMGlobalGetValueType(object.0), 1))?
        } else {
            return None;
        };
        let bytes = target::LLVMABISizeOfType(target::LLVMGetModuleDataLayout(module.0), kind).checked_mul(count)?;
        Some(Value(LLVMConstInt(LLVMInt64TypeInContext(module.context()), bytes, 0)))
    }
}
