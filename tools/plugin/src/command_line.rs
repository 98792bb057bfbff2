//! Removes the driver's own arguments from the command line that `-grecord-command-line` and `-frecord-command-line`
//! put in the module.

use hedra_llvm_api::Module;
use llvm_sys::core::*;
use std::ffi::{CStr, OsString};

/// Each list of metadata nodes, with the index of the operand that holds the command line.
const RECORDS: [(&CStr, usize); 2] = [(c"llvm.dbg.cu", 2), (c"llvm.commandline", 0)];

pub fn remove_recorded_arguments(module: Module, arguments: &[OsString]) {
    for (list_name, index) in RECORDS {
        for node in module.named_metadata(list_name) {
            let operand = node.operands().get(index).copied().filter(|operand| !operand.0.is_null());
            let Some(recorded) = operand.and_then(|operand| operand.as_string()) else { continue };
            let remove = |line: String, argument: &OsString| line.replacen(&format!(" {}", argument.display()), "", 1);
            let line = arguments.iter().fold(recorded, remove);
            unsafe {
                let string = LLVMMDStringInContext2(module.context(), line.as_ptr().cast(), line.len());
                LLVMReplaceMDNodeOperandWith(node.0, index as u32, string);
            }
        }
    }
}
