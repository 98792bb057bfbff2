//! What crosses a region's boundary.

use crate::filter::is_hint;
use crate::regions::Region;
use hedra_llvm_api::{Block, Module, Value, attribute_kind, list};
use indexmap::IndexSet;
use llvm_sys::core::*;
use llvm_sys::{LLVMLinkage, target};

/// For a constant offset from some pointer, or a value loaded from there, that offset.
pub fn field_offset(value: Value) -> Option<i64> {
    let address = if value.is(LLVMIsALoadInst) { value.operands()[0] } else { value };
    let address = Some(address).filter(|address| address.is(LLVMIsAGetElementPtrInst))?;
    let [_, offset] = address.operands()[..] else { return None };
    offset.is(LLVMIsAConstantInt).then(|| unsafe { LLVMConstIntGetSExtValue(offset.0) })
}

impl Region {
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        std::iter::once(self.entry.terminator()).chain(self.blocks.iter().flat_map(|block| block.instructions()))
    }

    pub fn defines(&self, value: Value) -> bool {
        value.is(LLVMIsAInstruction) && self.blocks.contains(&value.block())
    }

    /// The values from outside that it and its prelude use.
    pub fn inputs(&self) -> IndexSet<Value> {
        let prelude = self.prelude();
        let users = self
            .instructions()
            .filter(|&instruction| !is_hint(instruction))
            .chain(self.exit.phis())
            .chain(prelude.clone());
        let used = users.flat_map(|user| {
            let mut operands = user.operands();
            operands.truncate(operands.len() - usize::from(user.callee().is_some()));
            operands
        });
        let literals = [
            LLVMIsABasicBlock,
            LLVMIsAConstantInt,
            LLVMIsAConstantFP,
            LLVMIsAUndefValue,
            LLVMIsAConstantAggregateZero,
            LLVMIsAConstantDataVector,
            LLVMIsAConstantVector,
        ];
        used.filter(|&value| {
            !self.defines(value) && !prelude.contains(&value) && !literals.iter().any(|&test| value.is(test))
        })
        .collect()
    }

    /// How many bytes at an input can be read anywhere in the region.
    pub fn readable_bytes(&self, input: Value, module: Module) -> u64 {
        unsafe {
            let size = |kind| {
                if LLVMTypeIsSized(kind) == 0 {
                    0
                } else {
                    target::LLVMABISizeOfType(target::LLVMGetModuleDataLayout(module.0), kind)
                }
            };
            if input.is(LLVMIsAGlobalVariable) && LLVMGetLinkage(input.0) != LLVMLinkage::LLVMExternalWeakLinkage {
                return size(LLVMGlobalGetValueType(input.0));
            }
            let Some(position) =
                list(LLVMGetFirstParam(self.function.0), LLVMGetNextParam).position(|other| other == input.0)
            else {
                return 0;
            };
            let attribute = |name| {
                Some(LLVMGetEnumAttributeAtIndex(self.function.0, position as u32 + 1, attribute_kind(name)))
                    .filter(|found| !found.is_null())
            };
            // Nothing can free a Fortran argument that is only ever loaded from, so one load shows its size.
            let is_constant =
                attribute("noalias").is_some() && input.users().iter().all(|user| user.is(LLVMIsALoadInst));
            let loaded =
                input.users().into_iter().filter(|load| is_constant && self.dominators.contains(&load.block()));
            let promised = attribute("dereferenceable").map(|promise| LLVMGetEnumAttributeValue(promise));
            loaded.map(|load| size(load.kind())).chain(promised).max().unwrap_or(0)
        }
    }

    /// For an argument of the function, whether it is `noalias`.
    pub fn is_restricted(&self, input: Value) -> Option<bool> {
        let function = self.function.0;
        let position =
            list(unsafe { LLVMGetFirstParam(function) }, LLVMGetNextParam).position(|other| other == input.0)?;
        Some(
            !unsafe { LLVMGetEnumAttributeAtIndex(function, position as u32 + 1, attribute_kind("noalias")) }.is_null(),
        )
    }

    /// The uses of `value` that come after the exit's phis. Error exits do not count: they stay with the original.
    pub fn later_uses(&self, value: Value, errors: &IndexSet<Block>) -> Vec<(Value, usize)> {
        let uses = value.users().into_iter().flat_map(|user| {
            let positions = user.operands().into_iter().enumerate().filter(move |&(_, operand)| operand == value);
            positions.map(move |(position, _)| (user, position))
        });
        let later = |&(user, position): &(Value, usize)| {
            let place = if user.is(LLVMIsAPHINode) { user.incoming()[position].1 } else { user.block() };
            !self.blocks.contains(&place) && !errors.contains(&place)
        };
        uses.filter(later).collect()
    }

    /// The blocks that an error exit leads to.
    pub fn errors(&self) -> IndexSet<Block> {
        let next = self.blocks.iter().chain([&self.entry]).flat_map(|block| block.successors());
        let mut errors: IndexSet<_> =
            next.filter(|block| *block != self.exit && !self.blocks.contains(block)).collect();
        let mut visited = 0;
        while let Some(block) = errors.get_index(visited) {
            errors.extend(block.successors());
            visited += 1;
        }
        errors
    }

    /// The values that it leaves behind: the exit's phis, then those of its own that are used later.
    pub fn outputs(&self) -> Vec<Value> {
        let errors = self.errors();
        let escaping = self.instructions().filter(|&value| !self.later_uses(value, &errors).is_empty());
        self.exit.phis().into_iter().chain(escaping).collect()
    }
}
