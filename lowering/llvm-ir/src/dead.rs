//! Finds the inputs of a region that point into memory which nothing reads afterwards.
//!
//!   t = malloc(n); for .. { t[i] = .. }  for .. { b[i] = t[i] }  free(t);
//!
//! That is a local array or a block from the heap, whose address the function keeps to itself.

use crate::filter::{Heap, heap_call, intrinsic};
use crate::objects::object_of;
use crate::regions::Region;
use hedra_llvm_api::{Block, Value};
use indexmap::IndexSet;
use llvm_sys::LLVMOpcode::*;
use llvm_sys::core::*;

/// What is done with an object's address.
#[derive(Default)]
struct Uses {
    reads: IndexSet<Value>,
    /// The steps after which it holds no value.
    ends: IndexSet<Value>,
    phis: Vec<Value>,
}

/// `None` if the address may get out.
fn uses_of(object: Value) -> Option<Uses> {
    let (mut uses, mut addresses, mut visited) = (Uses::default(), IndexSet::from([object]), 0);
    uses.ends.insert(object);
    while let Some(&address) = addresses.get_index(visited) {
        for user in address.users() {
            let is_operand = |position: usize| user.operands()[position] == address;
            match (user.opcode(), intrinsic(user).as_deref()) {
                (LLVMGetElementPtr | LLVMSelect, _) => _ = addresses.insert(user),
                (LLVMPHI, _) => uses.phis.extend(addresses.insert(user).then_some(user)),
                (LLVMLoad, _) if unsafe { LLVMGetVolatile(user.0) } == 0 => _ = uses.reads.insert(user),
                (LLVMStore, _) if !is_operand(0) => {}
                (LLVMICmp, _) | (_, Some("memset")) => {}
                (_, Some("memcpy" | "memmove")) => uses.reads.extend(is_operand(1).then_some(user)),
                (_, Some("lifetime")) => uses.ends.extend((address == object).then_some(user)),
                _ if heap_call(user) == Some(Heap::Releases) => {}
                _ => return None,
            }
        }
        visited += 1;
    }
    Some(uses)
}

impl Region {
    pub fn leaves_dead(&self, input: Value) -> bool {
        let is_own = |object: &Value| object.is(LLVMIsAAllocaInst) || heap_call(*object) == Some(Heap::Allocates);
        let Some(mut uses) = Some(object_of(input)).filter(is_own).and_then(uses_of) else { return false };
        // Through a phi, an address can outlive the next allocation at the same place.
        if uses.phis.iter().any(|phi| !self.blocks.contains(&phi.block())) {
            uses.ends.clear();
        }
        let (mut later, mut visited) = (IndexSet::from([self.exit]), 0);
        while let Some(&block) = later.get_index(visited) {
            match block.instructions().into_iter().find(|step| uses.reads.contains(step) || uses.ends.contains(step)) {
                Some(step) if uses.reads.contains(&step) => return false,
                Some(_) => {}
                None => later.extend(block.successors()),
            }
            visited += 1;
        }
        // After `longjmp`, control is where no branch leads.
        let mut steps = self.function.blocks().into_iter().flat_map(Block::instructions);
        !steps.any(|step| step.callee().is_some_and(|it| [it, step].iter().any(|it| it.has_attribute("returns_twice"))))
    }
}
