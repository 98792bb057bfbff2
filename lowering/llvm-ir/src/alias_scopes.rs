//! Records as alias scopes what LLVM's GlobalsAA knows of internal pointers to private allocations:
//!
//!   static double *u = malloc(..), *v = malloc(..);    u[i] does not alias v[j]
//!
//! A nest's call captures such pointers, which ends that analysis. The original loops would then vectorise less well.

use crate::filter::intrinsic;
use hedra_llvm_api::{Module, Value, attribute_kind, list};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMMetadataRef;
use llvm_sys::{LLVMAttributeReturnIndex, LLVMLinkage};

/// The metadata grows with the square of the number of globals.
const MAX_GLOBAL_COUNT: usize = 256;
const SCOPE_KINDS: [&str; 2] = ["alias.scope", "noalias"];

/// Adds the loads and stores through `pointer` to `accesses`. Returns `None` if it escapes other than into `owner`.
fn collect_accesses(pointer: Value, owner: Option<Value>, accesses: &mut Vec<Value>) -> Option<()> {
    for user in pointer.users() {
        let is_store = user.is(LLVMIsAStoreInst);
        if user.is(LLVMIsAGetElementPtrInst) {
            collect_accesses(user, None, accesses)?;
        } else if user.is(LLVMIsALoadInst) || (is_store && user.operands()[0] != pointer) {
            accesses.push(user);
        } else {
            let is_harmless = (is_store && Some(user.operands()[1]) == owner)
                || user.is(LLVMIsAICmpInst)
                || matches!(intrinsic(user).as_deref(), Some("memset" | "memcpy" | "memmove"))
                || matches!(user.callee().map(Value::name).as_deref(), Some("free" | "_ZdaPv" | "_ZdlPv"));
            is_harmless.then_some(())?;
        }
    }
    Some(())
}

fn is_allocation(value: Value) -> bool {
    value.is(LLVMIsACallInst)
        && !unsafe { LLVMGetCallSiteEnumAttribute(value.0, LLVMAttributeReturnIndex, attribute_kind("noalias")) }
            .is_null()
}

/// Returns the accesses through `global`, if it holds only null and allocations that no other variable holds.
fn find_private_accesses(global: Value) -> Option<Vec<Value>> {
    let is_null = |value: Value| value.is(LLVMIsAConstantPointerNull);
    let is_internal = unsafe { LLVMGetLinkage(global.0) } == LLVMLinkage::LLVMInternalLinkage;
    (is_internal && is_null(global.initializer()?)).then_some(())?;
    let mut accesses = Vec::new();
    for user in global.users() {
        if user.is(LLVMIsALoadInst) {
            (user.kind() == global.kind()).then_some(())?;
            collect_accesses(user, None, &mut accesses)?;
        } else {
            let stored = user.is(LLVMIsAStoreInst).then(|| user.operands()[0])?;
            if !is_null(stored) {
                is_allocation(stored).then_some(())?;
                collect_accesses(stored, Some(global), &mut accesses)?;
            }
        }
    }
    Some(accesses).filter(|accesses| !accesses.is_empty())
}

/// Gives the accesses through each such global a scope that excludes those of the others.
pub fn add_alias_scopes(module: Module) {
    let globals = list(unsafe { LLVMGetFirstGlobal(module.0) }, LLVMGetNextGlobal).map(Value);
    let groups: Vec<_> = globals.filter_map(find_private_accesses).take(MAX_GLOBAL_COUNT).collect();
    if groups.len() < 2 {
        return;
    }
    let context = module.context();
    let create_node = |mut operands: Vec<LLVMMetadataRef>| unsafe {
        LLVMMDNodeInContext2(context, operands.as_mut_ptr(), operands.len())
    };
    let create_string = |text: &str| unsafe { LLVMMDStringInContext2(context, text.as_ptr().cast(), text.len()) };
    let domain = create_node(vec![create_string("hedra.globals")]);
    let create_scope = |index| create_node(vec![create_string(&format!("hedra.global.{index}")), domain]);
    let scopes: Vec<_> = (0..groups.len()).map(create_scope).collect();
    for (accesses, &scope) in groups.into_iter().zip(&scopes) {
        let lists = [vec![scope], scopes.iter().copied().filter(|&other| other != scope).collect()].map(create_node);
        for access in accesses.into_iter().filter(|it| SCOPE_KINDS.iter().all(|kind| it.metadata(kind).is_none())) {
            SCOPE_KINDS.iter().zip(lists).for_each(|(kind, node)| access.set_metadata(kind, node));
        }
    }
}
