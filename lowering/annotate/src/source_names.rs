//! clang's names are on variables and field addresses, which optimisation removes. This copies them to the values.

use hedra_llvm_api::Module;
use indexmap::IndexMap;
use llvm_sys::core::{LLVMIsAAllocaInst, LLVMIsAInstruction, LLVMIsALoadInst, LLVMIsAStoreInst};

/// The kinds of metadata.
pub const VARIABLE_NAME: &str = "hedra.variable";
pub const FIELD_NAME: &str = "hedra.field";

/// Names each value that is stored to a variable, and each load of a field.
pub fn record_source_names(module: Module) {
    for function in module.defined_functions() {
        // LLVM appends a number to a name that is taken, so a field gets the name of its first address.
        let mut field_names = IndexMap::new();
        for instruction in function.instructions() {
            let (value, kind, name) = match instruction.operands()[..] {
                [value, address] if instruction.is(LLVMIsAStoreInst) && address.is(LLVMIsAAllocaInst) => {
                    (value, VARIABLE_NAME, address.name())
                }
                [address]
                    if instruction.is(LLVMIsALoadInst)
                        && let Some(struct_type) = address.indexed_struct_type() =>
                {
                    let field = field_names.entry((struct_type, address.operands().pop()));
                    (instruction, FIELD_NAME, field.or_insert_with(|| address.name()).clone())
                }
                _ => continue,
            };
            if value.is(LLVMIsAInstruction) && !name.is_empty() && !name.contains('.') && name != "retval" {
                value.set_note(kind, &name);
            }
        }
    }
}
