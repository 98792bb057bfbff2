//! LLVM's names for the blocks and values of a nest. MLIR's importer drops them, and JSCoP files are made of them.

use crate::regions::Region;
use hedra_llvm_api::{Block, Value};
use indexmap::IndexMap;
use llvm_sys::LLVMOpcode::{LLVMAdd, LLVMGetElementPtr, LLVMSExt, LLVMSub, LLVMZExt};
use llvm_sys::LLVMTypeKind::LLVMVoidTypeKind;
use llvm_sys::core::*;

#[derive(Default)]
pub struct Labels {
    /// For each function, the numbers that LLVM prints for its values without a name.
    numbers: IndexMap<Value, IndexMap<Value, usize>>,
}

fn numbers(function: Value) -> IndexMap<Value, usize> {
    let arguments =
        (0..unsafe { LLVMCountParams(function.0) }).map(|at| Value(unsafe { LLVMGetParam(function.0, at) }));
    let is_numbered =
        |value: &Value| value.name().is_empty() && unsafe { LLVMGetTypeKind(value.kind()) } != LLVMVoidTypeKind;
    arguments.chain(contents(function.blocks())).filter(is_numbered).zip(0..).collect()
}

fn contents(blocks: Vec<Block>) -> impl Iterator<Item = Value> {
    blocks.into_iter().flat_map(|block| std::iter::once(block.as_value()).chain(block.instructions()))
}

/// The value that an integer or a pointer was made from, and the constant that was added; `None` for an address.
fn origin(value: Value) -> (Value, Option<i64>) {
    let operands =
        if value.is(LLVMIsAInstruction) || value.is(LLVMIsAConstantExpr) { value.operands() } else { Vec::new() };
    let kind = if value.is(LLVMIsAInstruction) { value.opcode() } else { LLVMGetElementPtr };
    let step = match (kind, &operands[..]) {
        (LLVMSExt | LLVMZExt, _) => Some(0),
        (LLVMAdd | LLVMSub, [_, by]) if by.is(LLVMIsAConstantInt) => {
            unsafe { LLVMConstIntGetSExtValue(by.0) }.checked_mul(if kind == LLVMAdd { 1 } else { -1 })
        }
        (LLVMGetElementPtr, [_, ..]) => None,
        _ => return (value, Some(0)),
    };
    let (root, offset) = origin(operands[0]);
    (root, offset.zip(step).and_then(|(offset, step)| offset.checked_add(step)))
}

impl Labels {
    /// One word for each input, such as `n+-1`; then for each block of `nest` and each instruction in it, given the
    /// `copies` of the region's values. The function's own entry block is in no region of Polly's, and gets no name.
    pub fn of(&mut self, region: &Region, nest: Value, copies: &IndexMap<Value, Value>) -> String {
        let numbers = self.numbers.entry(region.function).or_insert_with(|| numbers(region.function));
        let name = |value: Value| numbers.get(&value).map_or_else(|| value.name().replace(' ', "_"), usize::to_string);
        let input = |input: Value| match origin(input) {
            (root, Some(offset)) => format!("{}+{offset}", name(root)),
            (root, None) => format!("{}+?", name(root)),
        };
        let first = unsafe { Block(LLVMGetFirstBasicBlock(region.function.0)) }.as_value();
        let originals: IndexMap<_, _> = copies.iter().map(|(&original, &copy)| (copy, original)).collect();
        let label =
            |copy: Value| originals.get(&copy).filter(|&&own| own != first).map_or(String::new(), |&own| name(own));
        let mut blocks = nest.blocks();
        // The importer drops the block for error exits if there are none.
        blocks.pop_if(|last| last.as_value().users().is_empty());
        region.inputs().into_iter().map(input).chain(contents(blocks).map(label)).collect::<Vec<_>>().join(" ")
    }
}
