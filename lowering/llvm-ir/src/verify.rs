//! Links a nest function that `poly-verify` has made: `nest(inputs.., slots..); the original loops; finish()`.

use crate::link::{keep_locals_alive, slot_type};
use crate::regions::Region;
use hedra_llvm_api::{Block, Builder, Module, NO_NAME, Value};
use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMDIBuilderCreateDebugLocation, LLVMGetSubprogram};
use std::ptr::null_mut;

/// Only what `poly-verify` has made calls this.
pub const BEGIN: &str = "hedra_verify_begin";
const FINISH: &str = "hedra_verify_finish";

pub unsafe fn call_both(host: Module, region: &Region, nest: Value) -> anyhow::Result<()> {
    let (inputs, outputs, builder) = (region.inputs(), region.outputs(), Builder::new(host));
    keep_locals_alive(region);
    unsafe {
        let b = builder.at_start(Block(LLVMGetFirstBasicBlock(region.function.0)));
        let slots: Vec<_> = outputs.iter().map(|&output| LLVMBuildAlloca(b, slot_type(output), NO_NAME)).collect();
        let scope = LLVMGetSubprogram(region.function.0);
        let place_before = |instruction: Value| {
            LLVMPositionBuilderBefore(b, instruction.0);
            if !scope.is_null() {
                let nowhere = LLVMDIBuilderCreateDebugLocation(host.context(), 0, 0, scope, null_mut());
                LLVMSetCurrentDebugLocation2(b, nowhere);
            }
        };
        let call = |callee: Value, arguments: &mut [_]| {
            let count = arguments.len() as u32;
            LLVMBuildCall2(b, LLVMGlobalGetValueType(callee.0), callee.0, arguments.as_mut_ptr(), count, NO_NAME)
        };
        place_before(region.entry.terminator());
        call(nest, &mut inputs.iter().map(|input| input.0).chain(slots.iter().copied()).collect::<Vec<_>>());

        // What the original leaves in registers is compared like the rest, in the slots that the nest wrote.
        place_before(region.exit.instructions()[region.exit.phis().len()]);
        for (&output, slot) in outputs.iter().zip(slots) {
            LLVMBuildStore(b, LLVMBuildZExtOrBitCast(b, output.0, slot_type(output), NO_NAME), slot);
        }
        let procedure = LLVMFunctionType(LLVMVoidTypeInContext(host.context()), null_mut(), 0, 0);
        call(host.declare(FINISH, procedure), &mut []);
    }
    Ok(())
}
