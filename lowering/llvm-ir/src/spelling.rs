//! What the source calls the values that a nest uses, for reports.
//!
//! clang's names are in the metadata that hedra-annotate has added, and flang's are in its alias tags.
//! A value is found again by its path: `2` is the nest's third
//! input, and `2+8*` is what is loaded from 8 bytes past that.

use crate::boundary::field_offset;
use crate::regions::Region;
use hedra_annotate::{FIELD_NAME, VARIABLE_NAME};
use hedra_llvm_api::Value;
use indexmap::{IndexMap, IndexSet};
use llvm_sys::core::*;

/// No name is followed through more loads and casts than this.
const LONGEST_PATH: usize = 6;

/// The variable that a load or a store accesses, from a tag such as `dummy arg data/_QFsolveEa`.
fn fortran_name(access: Value) -> Option<String> {
    let tag = access.metadata("tbaa")?.node_operands().first()?.node_operands().first()?.as_string()?;
    Some(tag.split_once("data/_Q")?.1.rsplit_once('E')?.1.into())
}

fn is_cast(value: Value) -> bool {
    [LLVMIsASExtInst, LLVMIsAZExtInst, LLVMIsAFreezeInst].into_iter().any(|test| value.is(test))
}

/// The pointer that an address is computed from.
fn base(address: Value) -> Value {
    let bases = std::iter::successors(Some(address), |it| it.is(LLVMIsAGetElementPtrInst).then(|| it.operands()[0]));
    bases.last().unwrap_or(address)
}

fn name(value: Value, depth: usize) -> Option<String> {
    let inner = |value| name(value, depth.checked_sub(1)?);
    if !value.is(LLVMIsAInstruction) || value.is(LLVMIsAAllocaInst) {
        return Some(value.name()).filter(|name| !name.is_empty() && !name.starts_with('_'));
    }
    value.note(VARIABLE_NAME).or_else(|| {
        let operand = *value.operands().first()?;
        if !value.is(LLVMIsALoadInst) {
            return is_cast(value).then(|| inner(operand))?;
        }
        // Loads that were merged have lost their note, but their address keeps its name.
        let is_field = |name: &String| {
            name.starts_with(char::is_alphabetic) && !name.starts_with("arrayidx") && !name.contains('.')
        };
        let field = value.note(FIELD_NAME).or_else(|| field_offset(value).map(|_| operand.name()).filter(is_field));
        fortran_name(value).or_else(|| match (inner(base(operand)), field) {
            // The fields of the C++ library's containers stand for the container.
            (owner, Some(field)) if field.starts_with("_M_") => owner,
            (Some(owner), Some(field)) if owner != "this" => Some(format!("{owner}.{field}")),
            (_, Some(field)) => Some(field),
            (owner, None) => owner.filter(|_| operand.is(LLVMIsAGlobalVariable)),
        })
    })
}

fn path(value: Value, inputs: &IndexSet<Value>, depth: usize) -> Option<String> {
    inputs.get_index_of(&value).map(|input| input.to_string()).or_else(|| {
        let (operand, depth) =
            (*value.is(LLVMIsAInstruction).then(|| value.operands())?.first()?, depth.checked_sub(1)?);
        if !value.is(LLVMIsALoadInst) {
            return is_cast(value).then(|| path(operand, inputs, depth))?;
        }
        let (pointer, offset) = match field_offset(value).filter(|_| !inputs.contains(&operand)) {
            Some(offset) => (operand.operands()[0], offset),
            None => (operand, 0),
        };
        Some(format!("{}+{offset}*", path(pointer, inputs, depth)?))
    })
}

/// Each entry is a path, a space and a name.
pub fn names(region: &Region) -> Vec<String> {
    let (inputs, mut names) = (region.inputs(), IndexMap::new());
    let accesses = || region.instructions().filter(|step| step.is(LLVMIsALoadInst) || step.is(LLVMIsAStoreInst));
    let arrays = accesses().filter_map(|access| Some((base(*access.operands().last()?), fortran_name(access)?)));
    let values = inputs.iter().copied().chain(accesses().filter(|step| step.is(LLVMIsALoadInst)));
    for (value, name) in values.filter_map(|value| Some((value, name(value, LONGEST_PATH)?))).chain(arrays) {
        if let Some(path) = path(value, &inputs, LONGEST_PATH) {
            names.entry(path).or_insert(name);
        }
    }
    names.into_iter().map(|(path, name)| format!("{path} {name}")).collect()
}
