//! Undoes the scalar promotion of LICM and GVN in a nest function: a value that memory holds too is loaded from there.
//!
//!   before: s = c[i]; for k { s += a[k]; c[i] = s }      left = a[0]; for j { .. left ..; left = a[j + 1] }
//!   after:  for k { c[i] = c[i] + a[k] }                 for j { .. a[j] .. }
//!
//! A scalar that is carried from one iteration to the next orders all the loops around it, and an array element does
//! not. Polly's DeLICM and ForwardOpTree have the same aim. The result is right only behind the nest's guard.

use crate::address::Addresses;
use crate::filter::may_write_memory;
use hedra_cfg::Cfg;
use hedra_llvm_api::{Block, Builder, Module, NO_NAME, Value, graph_of};
use hedra_raise::polynomial::Polynomial;
use indexmap::IndexSet;
use llvm_sys::LLVMTypeKind::*;
use llvm_sys::core::*;
use llvm_sys::debuginfo::LLVMInstructionGetDebugLoc;
use llvm_sys::target::{LLVMGetModuleDataLayout, LLVMStoreSizeOfType};

/// The most blocks that one query of memory's contents visits.
const MAX_VISITED_BLOCKS: usize = 128;

struct Demotion {
    module: Module,
    builder: Builder,
    blocks: IndexSet<Block>,
    cfg: Cfg,
    addresses: Addresses,
    moves_pointers: bool,
}

/// `nest` must be in LCSSA form, so that a value leaves a loop through a phi.
pub fn demote_scalars(module: Module, nest: Value) {
    let (blocks, cfg) = graph_of(nest);
    let stores: Vec<_> = nest.instructions().filter(|instruction| instruction.is(LLVMIsAStoreInst)).collect();
    let moves_pointers = stores.iter().any(|store| has_type(store.operands()[0], LLVMPointerTypeKind));
    let (builder, addresses) = (Builder::new(module), Addresses::default());
    let mut demotion = Demotion { module, builder, blocks, cfg, addresses, moves_pointers };
    // A window of carried values is reloaded from its newest value to its oldest.
    while {
        let phis: Vec<_> = nest.blocks().into_iter().flat_map(Block::phis).collect();
        phis.into_iter().filter(|&phi| demotion.replace_phi(phi).is_some()).count() > 0
    } {}
    stores.into_iter().for_each(|store| demotion.reload_stored_value(store));
}

fn has_type(value: Value, kind: llvm_sys::LLVMTypeKind) -> bool {
    unsafe { LLVMGetTypeKind(value.kind()) == kind }
}

fn is_float(value: Value) -> bool {
    has_type(value, LLVMFloatTypeKind) || has_type(value, LLVMDoubleTypeKind)
}

/// The value and the address of a load or a store.
fn get_access(instruction: Value) -> Option<(Value, Value)> {
    match instruction.operands()[..] {
        [address] if instruction.is(LLVMIsALoadInst) => Some((instruction, address)),
        [value, address] if instruction.is(LLVMIsAStoreInst) => Some((value, address)),
        _ => None,
    }
}

impl Demotion {
    fn get_index(&self, block: Block) -> usize {
        self.blocks.get_index_of(&block).expect("the block is in the nest")
    }

    fn get_loop(&self, instruction: Value) -> Option<usize> {
        self.cfg.loop_of[self.get_index(instruction.block())]
    }

    fn replace_phi(&mut self, phi: Value) -> Option<()> {
        let first = phi.block().first_step();
        unsafe {
            LLVMPositionBuilderBefore(self.builder.0, first.0);
            LLVMSetCurrentDebugLocation2(self.builder.0, LLVMInstructionGetDebugLoc(first.0));
        }
        let replacement = self.reload_phi(phi).or_else(|| self.sink_operation(phi))?;
        unsafe { LLVMReplaceAllUsesWith(phi.0, replacement.0) };
        phi.erase();
        // The phi may have been an atom.
        self.addresses = Addresses::default();
        Some(())
    }

    /// Builds a load that gives the value of `phi`, if there is an address that holds it on each incoming edge.
    fn reload_phi(&mut self, phi: Value) -> Option<Value> {
        let is_storable = is_float(phi) || has_type(phi, LLVMPointerTypeKind) || has_type(phi, LLVMIntegerTypeKind);
        // An induction variable is more useful as one, even if it is stored too.
        (is_storable && (is_float(phi) || self.depends_on_load_in_loop(phi))).then_some(())?;
        for (value, from) in phi.incoming().into_iter().filter(|(value, _)| value.is(LLVMIsAInstruction)) {
            let accesses = value.users().into_iter().chain([value]).filter_map(get_access);
            for (_, pointer) in accesses.filter(|&(accessed, _)| accessed == value).collect::<Vec<_>>() {
                let address = self.addresses.expand(pointer);
                if let Some(address) = self.translate_to_start(&address, phi.block(), from)
                    && self.holds_at_start(&address, phi, phi.block(), &mut IndexSet::new())
                    && let Some(pointer) = self.addresses.build(&self.builder, &address)
                {
                    return Some(self.build_load(phi, pointer));
                }
            }
        }
        None
    }

    fn build_load(&self, like: Value, pointer: Value) -> Value {
        Value(unsafe { LLVMBuildLoad2(self.builder.0, like.kind(), pointer.0, NO_NAME) })
    }

    /// Undoes GVN's PRE of an integer operation: `phi(x + 1, y + 1)` becomes `phi(x, y) + 1`, where x = y or a phi
    /// for them exists.
    fn sink_operation(&mut self, phi: Value) -> Option<Value> {
        let incoming = phi.incoming();
        let model = incoming[0].0;
        let is_arithmetic = |value: Value| {
            (value.is(LLVMIsACastInst) || value.is(LLVMIsAGetElementPtrInst) || value.is(LLVMIsABinaryOperator))
                && value.opcode() == model.opcode()
                && (!value.is(LLVMIsAGetElementPtrInst)
                    || unsafe { LLVMGetGEPSourceElementType(value.0) == LLVMGetGEPSourceElementType(model.0) })
        };
        (incoming.len() > 1 && !is_float(phi) && incoming.iter().all(|&(value, _)| is_arithmetic(value)))
            .then_some(())?;
        let merge_operand = |index: usize| {
            let operands: Vec<_> = incoming.iter().map(|&(value, from)| (value.operands()[index], from)).collect();
            if operands.iter().all(|&(operand, _)| operand == operands[0].0) {
                return Some(operands[0].0).filter(|&operand| self.is_defined_before(operand, phi.block()));
            }
            let is_merge = |other: &Value| *other != phi && other.incoming().iter().all(|it| operands.contains(it));
            phi.block().phis().into_iter().find(is_merge)
        };
        let operands: Vec<_> = (0..model.operands().len()).map(merge_operand).collect::<Option<_>>()?;
        unsafe {
            let sunk = Value(LLVMInstructionClone(model.0));
            // It promises only what all the incoming operations do.
            let clear_unless_common = |get: unsafe extern "C" fn(_) -> _, set: unsafe extern "C" fn(_, _)| {
                set(sunk.0, incoming.iter().all(|(value, _)| get(value.0) != 0).into())
            };
            match model.opcode() {
                llvm_sys::LLVMOpcode::LLVMZExt => clear_unless_common(LLVMGetNNeg, LLVMSetNNeg),
                llvm_sys::LLVMOpcode::LLVMOr => clear_unless_common(LLVMGetIsDisjoint, LLVMSetIsDisjoint),
                _ if may_promise_no_wrap(model) => clear_unless_common(LLVMGetNSW, LLVMSetNSW),
                _ => {}
            }
            operands.into_iter().enumerate().for_each(|(index, operand)| sunk.set_operand(index, operand));
            LLVMInsertIntoBuilder(self.builder.0, sunk.0);
            Some(sunk)
        }
    }

    /// Makes the loops after a store take the float from memory, where GVN has forwarded it.
    fn reload_stored_value(&self, store: Value) {
        let Some((value, pointer)) = get_access(store) else { return };
        if !is_float(value) || !value.is(LLVMIsAInstruction) || value.is(LLVMIsALoadInst) {
            return;
        }
        let is_in_later_loop = |user: &Value| {
            let blocks = [store, *user].map(|instruction| self.get_index(instruction.block()));
            !user.is(LLVMIsAPHINode)
                && self.get_loop(*user) != self.get_loop(store)
                && self.cfg.dominates(blocks[0], blocks[1])
        };
        let users: Vec<_> = value.users().into_iter().filter(is_in_later_loop).collect();
        if users.is_empty() {
            return;
        }
        unsafe {
            LLVMPositionBuilderBefore(self.builder.0, LLVMGetNextInstruction(store.0));
            LLVMSetCurrentDebugLocation2(self.builder.0, LLVMInstructionGetDebugLoc(store.0));
        }
        let load = self.build_load(value, pointer);
        for user in users {
            let indices = user.operands().into_iter().enumerate().filter(|&(_, operand)| operand == value);
            indices.for_each(|(index, _)| user.set_operand(index, load));
        }
    }

    fn depends_on_load_in_loop(&self, phi: Value) -> bool {
        let (mut slice, mut visited_count) = (IndexSet::from([phi]), 0);
        while let Some(&value) = slice.get_index(visited_count) {
            if !value.is(LLVMIsALoadInst) {
                slice.extend(value.operands().into_iter().filter(|operand| operand.is(LLVMIsAInstruction)));
            } else if self.get_loop(value).is_some() {
                return true;
            }
            visited_count += 1;
        }
        false
    }

    fn is_defined_before(&self, value: Value, block: Block) -> bool {
        !value.is(LLVMIsAInstruction)
            || (value.block() != block && self.cfg.dominates(self.get_index(value.block()), self.get_index(block)))
    }

    /// A guess at the address, in values that are available at the start of `block`, that is `address` at the end of
    /// its predecessor `from`.
    fn translate_to_start(&mut self, address: &Polynomial, block: Block, from: Block) -> Option<Polynomial> {
        let (mut replacements, mut unavailable) = (Vec::new(), self.addresses.get_atoms(address));
        unavailable.retain(|&atom| !self.is_defined_before(atom, block));
        for atom in unavailable {
            // A phi that receives `atom + difference` stands for it.
            let own = self.addresses.expand(atom);
            let solve = |phi: Value| {
                let incoming = phi.incoming().into_iter().find(|&(_, source)| source == from)?.0;
                (incoming.kind() == atom.kind()).then_some(())?;
                let difference = self.addresses.expand(incoming).sub(&own)?;
                let atoms = self.addresses.get_atoms(&difference);
                atoms.into_iter().all(|atom| self.is_defined_before(atom, block)).then_some(())?;
                self.addresses.expand(phi).sub(&difference)
            };
            replacements.push((atom, block.phis().into_iter().find_map(solve)?));
        }
        self.addresses.substitute(address, |_, atom| Some(replacements.iter().find(|(old, _)| *old == atom)?.1.clone()))
    }

    /// Whether memory at `address` holds `value` at the start of `block`. The queries in `assumed` are under way.
    fn holds_at_start(
        &mut self,
        address: &Polynomial,
        value: Value,
        block: Block,
        assumed: &mut IndexSet<(Polynomial, Value, Block)>,
    ) -> bool {
        if !assumed.insert((address.clone(), value, block)) {
            return true;
        }
        let predecessors: Vec<_> =
            self.cfg.predecessors[self.get_index(block)].iter().map(|&it| self.blocks[it]).collect();
        let incoming = if value.is(LLVMIsAPHINode) && value.block() == block { value.incoming() } else { Vec::new() };
        let is_bounded = assumed.len() <= MAX_VISITED_BLOCKS && !predecessors.is_empty();
        is_bounded
            && predecessors.into_iter().all(|from| {
                let value = incoming.iter().find(|(_, source)| *source == from).map_or(value, |&(value, _)| value);
                let address = self.addresses.translate_through_phis(address, block, from);
                address.is_some_and(|address| self.holds_at_end(&address, value, from, assumed))
            })
    }

    fn holds_at_end(
        &mut self,
        address: &Polynomial,
        value: Value,
        block: Block,
        assumed: &mut IndexSet<(Polynomial, Value, Block)>,
    ) -> bool {
        let layout = unsafe { LLVMGetModuleDataLayout(self.module.0) };
        let get_size = |value: Value| unsafe { LLVMStoreSizeOfType(layout, value.kind()) } as i64;
        let atoms = self.addresses.get_atoms(address);
        for instruction in block.instructions().into_iter().rev().take_while(|it| !it.is(LLVMIsAPHINode)) {
            let is_clobbered = match get_access(instruction) {
                Some((accessed, pointer)) => {
                    let other = self.addresses.expand(pointer);
                    if accessed == value && other == *address {
                        return true;
                    }
                    let accesses = [(address, get_size(value)), (&other, get_size(accessed))];
                    instruction.is(LLVMIsAStoreInst) && self.addresses.may_overlap(accesses, self.moves_pointers)
                }
                None => may_write_memory(instruction),
            };
            if is_clobbered || instruction == value || atoms.contains(&instruction) {
                return false;
            }
        }
        self.holds_at_start(address, value, block, assumed)
    }
}

fn may_promise_no_wrap(instruction: Value) -> bool {
    use llvm_sys::LLVMOpcode::*;
    matches!(instruction.opcode(), LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMTrunc)
}
