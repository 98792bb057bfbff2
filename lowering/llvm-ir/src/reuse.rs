//! Keeps a temporary array from one iteration to the next, in a loop around a nest that was replaced.
//!
//!   before: for t { p = malloc(n); nest(p); ..; free(p) }
//!   after:  for t { p = take(&kept, n); nest(p); ..; keep(&kept, p, n) }  keep(&kept, null, 0)
//!
//! glibc gives a large block back to the system at each `free`, and faulting its pages in again can take longer than
//! the nest. flang makes such temporaries for array assignments. A function retains one block, which the next
//! allocation reuses or frees, so these allocations never total more than they did in the original.

use anyhow::Result;
use hedra_llvm_api::{Block, Builder, Module, NO_NAME, Value, graph_of};
use indexmap::IndexSet;
use llvm_sys::core::*;

pub const TAKE: &str = "hedra.take";
pub const KEEP: &str = "hedra.keep";

/// A slot holds a block, or null, and its size.
const HELPERS: &str = "
declare ptr @malloc(i64)
declare void @free(ptr)

define ptr @hedra.take(ptr %slot, i64 %bytes) noinline nounwind {
  %held = load {ptr, i64}, ptr %slot
  %block = extractvalue {ptr, i64} %held, 0
  %size = extractvalue {ptr, i64} %held, 1
  store {ptr, i64} zeroinitializer, ptr %slot
  %some = icmp ne ptr %block, null
  %same = icmp eq i64 %size, %bytes
  %fits = and i1 %some, %same
  br i1 %fits, label %again, label %anew
again:
  ret ptr %block
anew:
  call void @free(ptr %block)
  %new = call ptr @malloc(i64 %bytes)
  ret ptr %new
}

define void @hedra.keep(ptr %slot, ptr %block, i64 %bytes) noinline nounwind {
  %old = load ptr, ptr %slot
  call void @free(ptr %old)
  %half = insertvalue {ptr, i64} poison, ptr %block, 0
  %held = insertvalue {ptr, i64} %half, i64 %bytes, 1
  store {ptr, i64} %held, ptr %slot
  ret void
}";

struct Temporary {
    allocation: Value,
    releases: Vec<Value>,
    /// Where the outermost loop around it leads.
    exits: IndexSet<Block>,
}

fn calls(instruction: Value, name: &str, arguments: usize) -> bool {
    instruction.is(LLVMIsACallInst)
        && !instruction.has_attribute("nobuiltin")
        && instruction.operands().len() == arguments + 1
        && instruction.callee().is_some_and(|callee| callee.name() == name && callee.blocks().is_empty())
}

fn temporaries(function: Value, nests: &[Block]) -> Vec<Temporary> {
    let ((blocks, cfg), mut found) = (graph_of(function), Vec::new());
    for outer in cfg.loops.iter().filter(|outer| outer.parent.is_none()) {
        let inside: IndexSet<_> = outer.blocks.iter().map(|&block| blocks[block]).collect();
        let next = inside.iter().flat_map(|block| block.successors());
        let exits: IndexSet<_> = next.filter(|block| !inside.contains(block)).collect();
        let instructions = inside.iter().flat_map(|block| block.instructions());
        let is_variable = |call: &Value| calls(*call, "malloc", 1) && !call.operands()[0].is(LLVMIsAConstant);
        for allocation in instructions.filter(is_variable).filter(|_| nests.iter().any(|nest| inside.contains(nest))) {
            let is_release = |user: &Value| calls(*user, "free", 1) && inside.contains(&user.block());
            let releases: Vec<_> = allocation.users().into_iter().filter(is_release).collect();
            found.extend((!releases.is_empty()).then(|| Temporary { allocation, releases, exits: exits.clone() }));
        }
    }
    found
}

/// `nests` are the blocks of `host` that call a nest function, each with its own function.
pub fn keep_temporaries(host: Module, nests: &[(Value, Block)]) -> Result<()> {
    let in_function = |group: &[(Value, Block)]| {
        let blocks: Vec<_> = group.iter().map(|&(_, block)| block).collect();
        temporaries(group[0].0, &blocks).into_iter().map(|temporary| (group[0].0, temporary)).collect::<Vec<_>>()
    };
    let found: Vec<_> = nests.chunk_by(|a, b| a.0 == b.0).flat_map(in_function).collect();
    if found.is_empty() {
        return Ok(());
    }
    let [take, keep] = crate::link::add_helpers(host, HELPERS, [TAKE, KEEP])?;
    let builder = Builder::new(host);
    let mut slots = indexmap::IndexMap::new();
    unsafe {
        for (function, Temporary { allocation, releases, exits }) in found {
            let bytes = allocation.operands()[0];
            let mut fields = [allocation.kind(), bytes.kind()];
            let kind = LLVMStructTypeInContext(host.context(), fields.as_mut_ptr(), 2, 0);
            let b = builder.at_start(function.blocks()[0]);
            LLVMSetCurrentDebugLocation2(b, std::ptr::null_mut());
            let slot = *slots.entry(function).or_insert_with(|| {
                let slot = LLVMBuildAlloca(b, kind, NO_NAME);
                LLVMBuildStore(b, LLVMConstNull(kind), slot);
                Value(slot)
            });
            for release in releases {
                builder.call_before(release, keep, &[slot, allocation, bytes]);
                release.erase();
            }
            LLVMReplaceAllUsesWith(allocation.0, builder.call_before(allocation, take, &[slot, bytes]).0);
            allocation.erase();
            for first in exits.iter().map(|exit| exit.first_step()) {
                builder.call_before(
                    first,
                    keep,
                    &[slot, Value(LLVMConstNull(fields[0])), Value(LLVMConstNull(fields[1]))],
                );
            }
        }
    }
    Ok(())
}
