//! Removes the inferred function attributes that a call of a nest invalidates: it allocates, synchronises with
//! threads and writes global state.

use hedra_llvm_api::{Value, attribute_kind};
use indexmap::IndexSet;
use llvm_sys::LLVMAttributeFunctionIndex;
use llvm_sys::core::*;

const INVALIDATED: [&str; 5] = ["memory", "nosync", "nofree", "norecurse", "speculatable"];

/// Removes them from `hosts`, from their transitive callers, and from those calls.
pub fn remove_inferred_attributes(hosts: impl Iterator<Item = Value>) {
    let (mut functions, mut index): (IndexSet<_>, _) = (hosts.collect(), 0);
    let kinds = INVALIDATED.map(attribute_kind);
    while let Some(&function) = functions.get_index(index) {
        index += 1;
        kinds
            .iter()
            .for_each(|&kind| unsafe { LLVMRemoveEnumAttributeAtIndex(function.0, LLVMAttributeFunctionIndex, kind) });
        for call in function.users().into_iter().filter(|user| user.callee() == Some(function)) {
            kinds
                .iter()
                .for_each(|&kind| unsafe { LLVMRemoveCallSiteEnumAttribute(call.0, LLVMAttributeFunctionIndex, kind) });
            functions.insert(Value(unsafe { LLVMGetBasicBlockParent(call.block().0) }));
        }
    }
}
