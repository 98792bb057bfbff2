//! Links nest functions into the host: `if (!nest(inputs.., slots..)) { the original loops }`.

use crate::Host;
use crate::filter::intrinsic;
use crate::regions::Region;
use anyhow::{Context, Result, ensure};
use hedra_bridge::Op;
use hedra_llvm_api::{Block, Builder, Module, NO_NAME, Value, attribute_kind, take_message};
use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMDIBuilderCreateDebugLocation, LLVMGetSubprogram, LLVMInstructionGetDebugLoc};
use llvm_sys::prelude::LLVMTypeRef;
use llvm_sys::{LLVMLinkage, linker};
use std::path::Path;

/// A function with more nests only calls them, since LLVM takes more than linear time over one huge function.
const MOST_INLINED: usize = 16;

pub struct Linked {
    module: Module,
    /// Whether anything in the host changed.
    pub gained: bool,
}

impl Linked {
    pub fn bitcode(&self) -> Vec<u8> {
        self.module.bitcode()
    }

    pub fn text(&self) -> Vec<u8> {
        (unsafe { take_message(LLVMPrintModuleToString(self.module.0)) } + "\n").into_bytes()
    }
}

/// Translates `modules`, which are in the llvm dialect, and links them into `host`, or else into the host that
/// the first one carries. With neither there is only one module.
pub fn link(modules: &[Op], host: Option<&Host>) -> Result<Linked> {
    match (host, modules[0].attr(crate::HOST)) {
        (Some(host), _) => link_into(host, modules),
        (None, Some(carried)) => {
            let bitcode = carried.as_resource().context("the host's bitcode was left out of this IR")?;
            let host = Host::of_bitcode(bitcode, Path::new("host"))?;
            host.module.verify()?;
            link_into(&host, modules)
        }
        (None, None) => {
            let module = Module(unsafe { modules[0].export_llvm(LLVMContextCreate().cast()) }?.cast());
            crate::support::link_support(module)?;
            Ok(Linked { module, gained: true })
        }
    }
}

pub(crate) fn absorb(into: Module, other: Module) -> Result<Module> {
    ensure!(unsafe { linker::LLVMLinkModules2(into.0, other.0) } == 0, "LLVM cannot link the nests into their host");
    Ok(into)
}

/// Links in functions that are written as LLVM text, and returns those named, which become the host's own.
pub(crate) fn add_helpers<const N: usize>(host: Module, text: &str, names: [&str; N]) -> Result<[Value; N]> {
    let helpers = Module::parse(text.as_bytes(), Path::new("helpers"))?.copy_beside(host)?;
    helpers.take_target_from(host);
    absorb(host, helpers)?;
    let helpers = names.map(|name| host.function(name).expect("it was just linked"));
    helpers.iter().for_each(|helper| unsafe { LLVMSetLinkage(helper.0, LLVMLinkage::LLVMInternalLinkage) });
    Ok(helpers)
}

/// One LLVM module with all of `modules`.
fn export(host: &Host, modules: &[Op]) -> Result<Module> {
    let source = crate::debug::Source::of(&host.found.regions);
    let translate = |module: &Op| -> Result<Module> {
        if source.is_some() {
            module.run_passes(crate::debug::ADD_SCOPES)?;
        }
        // MLIR's exporter can be left with freed metadata if it has already made the same in that context.
        let is_first = *module == modules[0];
        let context = if is_first { host.module.context() } else { unsafe { LLVMContextCreate() } };
        let nests = Module(unsafe { module.export_llvm(context.cast()) }?.cast());
        let nests = if is_first { nests } else { nests.copy_beside(host.module)? };
        nests.take_target_from(host.module);
        crate::debug::share_version(host.module, nests);
        source.iter().for_each(|source| source.adopt(nests));
        Ok(nests)
    };
    modules[1..].iter().try_fold(translate(&modules[0])?, |all, module| absorb(all, translate(module)?))
}

fn link_into(host: &Host, modules: &[Op]) -> Result<Linked> {
    let (nests, regions, host) = (export(host, modules)?, &host.found.regions, host.module);
    let mut replaced = vec![false; regions.len()];
    // One comparison with the original cannot run inside another.
    let (mut chosen, verifies) = (Vec::new(), nests.function(crate::verify::BEGIN).is_some());
    for (number, region) in regions.iter().enumerate() {
        replaced[number] = region.parent.is_some_and(|parent| replaced[parent]);
        let Some(nest) = nests.function(&crate::nest_name(number)) else { continue };
        if replaced[number] || never_runs(nest) || (verifies && region.assigns) {
            unsafe { LLVMDeleteFunction(nest.0) };
        } else {
            replaced[number] = true;
            chosen.push((number, region, unsafe { LLVMGlobalGetValueType(nest.0) }));
        }
    }
    if chosen.is_empty() {
        return Ok(Linked { module: host, gained: false });
    }
    crate::alias_scopes::add_alias_scopes(host);
    for &(number, region, signature) in &chosen {
        let call = if verifies { crate::verify::call_both } else { call_first };
        unsafe { call(host, region, host.add_function(&crate::nest_name(number), signature)) }?;
    }
    for group in chosen.chunk_by(|a, b| a.1.function == b.1.function).filter(|group| group.len() > MOST_INLINED) {
        group.iter().filter_map(|(number, ..)| nests.function(&crate::nest_name(*number))).for_each(|nest| unsafe {
            let noinline = LLVMCreateEnumAttribute(host.context(), attribute_kind("noinline"), 0);
            LLVMAddAttributeAtIndex(nest.0, llvm_sys::LLVMAttributeFunctionIndex, noinline);
        });
    }
    let hosts: Vec<_> = chosen.iter().map(|(number, region, _)| (crate::nest_name(*number), region.function)).collect();
    let define_hook = |(number, region, _): &(usize, &Region, _)| {
        Some((crate::support::define_finish_hook(nests, &crate::nest_name(*number))?, region.exit))
    };
    let hooks: Vec<_> = chosen.iter().filter_map(define_hook).collect();
    crate::support::link_support(nests)?;
    crate::finalize::finalize_nests(nests, &hosts)?;
    absorb(host, nests)?;
    for nest in chosen.iter().filter_map(|(number, ..)| host.function(&crate::nest_name(*number))) {
        unsafe { LLVMSetLinkage(nest.0, LLVMLinkage::LLVMInternalLinkage) };
    }
    let callers: Vec<_> = chosen.iter().map(|(_, region, _)| (region.function, region.entry)).collect();
    crate::reuse::keep_temporaries(host, &callers)?;
    let linked = chosen.iter().filter_map(|(number, ..)| host.function(&crate::nest_name(*number)));
    crate::keep::keep_on_device(host, linked)?;
    for (name, exit) in hooks {
        let hook = host.function(&name).expect("the hook was linked with the nests");
        unsafe { LLVMSetLinkage(hook.0, LLVMLinkage::LLVMInternalLinkage) };
        Builder::new(host).call_before(exit.first_step(), hook, &[]);
    }
    crate::attributes::remove_inferred_attributes(callers.iter().map(|&(function, _)| function));
    host.verify()?;
    Ok(Linked { module: host, gained: true })
}

fn never_runs(nest: Value) -> bool {
    let returns = nest.blocks().into_iter().map(Block::terminator).filter(|last| last.is(LLVMIsAReturnInst));
    returns.flat_map(Value::operands).all(|ran| unsafe { LLVMIsNull(ran.0) } != 0)
}

/// What an output is stored as.
pub(crate) fn slot_type(output: Value) -> LLVMTypeRef {
    unsafe {
        let (kind, context) = (output.kind(), LLVMGetTypeContext(output.kind()));
        if kind == LLVMInt1TypeInContext(context) { LLVMInt8TypeInContext(context) } else { kind }
    }
}

unsafe fn call_first(host: Module, region: &Region, nest: Value) -> Result<()> {
    let (inputs, outputs, errors) = (region.inputs(), region.outputs(), region.errors());
    let builder = Builder::new(host);
    unsafe {
        ensure!(
            LLVMCountParams(nest.0) as usize == inputs.len() + outputs.len(),
            "{} does not fit its host",
            nest.name()
        );
        keep_locals_alive(region);
        let phis: Vec<_> = outputs.iter().map(|&output| phi_for(&builder, region, output, &errors)).collect();
        let b = builder.at_start(Block(LLVMGetFirstBasicBlock(region.function.0)));
        let slots: Vec<_> = outputs.iter().map(|&output| LLVMBuildAlloca(b, slot_type(output), NO_NAME)).collect();

        let (original, done) = (move_terminator(&builder, region), Block::append(region.function));
        let b = builder.at_end(region.entry);
        let (scope, known) =
            (LLVMGetSubprogram(region.function.0), LLVMInstructionGetDebugLoc(original.terminator().0));
        let unknown = || LLVMDIBuilderCreateDebugLocation(host.context(), 0, 0, scope, std::ptr::null_mut());
        LLVMSetCurrentDebugLocation2(b, if known.is_null() && !scope.is_null() { unknown() } else { known });
        let mut arguments: Vec<_> = inputs.iter().map(|input| input.0).chain(slots.iter().copied()).collect();
        let ran = LLVMBuildCall2(
            b,
            LLVMGlobalGetValueType(nest.0),
            nest.0,
            arguments.as_mut_ptr(),
            arguments.len() as u32,
            NO_NAME,
        );
        LLVMBuildCondBr(b, ran, done.0, original.0);

        let b = builder.at_end(done);
        for (phi, slot) in phis.into_iter().zip(slots) {
            let stored = LLVMBuildLoad2(b, slot_type(phi), slot, NO_NAME);
            phi.add_incoming(Value(LLVMBuildTruncOrBitCast(b, stored, phi.kind(), NO_NAME)), done);
        }
        LLVMBuildBr(b, region.exit.0);
    }
    Ok(())
}

/// A local array whose life starts inside the loops must be alive for the nest function too.
pub(crate) fn keep_locals_alive(region: &Region) {
    let markers: indexmap::IndexSet<_> = region.instructions().filter(is_lifetime_marker).collect();
    let locals: indexmap::IndexSet<_> = markers.iter().map(|marker| marker.operands()[0]).collect();
    let builder = Builder::new(Module(unsafe { LLVMGetGlobalParent(region.function.0) }));
    for local in locals.into_iter().filter(|local| local.is(LLVMIsAAllocaInst)) {
        // A local that only the region uses lives from its entry to its exit, and can share a stack slot outside it.
        let is_confined = local.users().iter().filter(|user| is_lifetime_marker(user)).all(|it| markers.contains(it));
        let find_intrinsic = |prefix: &str| {
            let mut callees = local.users().into_iter().filter(|user| markers.contains(user)).filter_map(Value::callee);
            callees.find(|callee| callee.name().starts_with(prefix))
        };
        let intrinsics = find_intrinsic("llvm.lifetime.start").zip(find_intrinsic("llvm.lifetime.end"));
        let is_dead_at_exit = is_confined && intrinsics.is_some() && is_dead_after(region, local);
        local.users().into_iter().filter(is_lifetime_marker).for_each(Value::erase);
        if let Some((start, end)) = intrinsics.filter(|_| is_dead_at_exit) {
            builder.call_before(region.entry.terminator(), start, &[local]);
            builder.call_before(region.exit.first_step(), end, &[local]);
        }
    }
}

fn is_lifetime_marker(instruction: &Value) -> bool {
    intrinsic(*instruction).is_some_and(|name| name == "lifetime")
}

/// Returns true if every path from a `lifetime.start` of `local` ends that lifetime before the exit of `region`.
fn is_dead_after(region: &Region, local: Value) -> bool {
    let is_start = |marker: Value| marker.callee().is_some_and(|callee| callee.name().contains(".start"));
    let find_last_marker =
        |block: Block| block.instructions().into_iter().rfind(|it| is_lifetime_marker(it) && it.operands()[0] == local);
    let starts = region.blocks.iter().copied().filter(|&block| find_last_marker(block).is_some_and(is_start));
    let (mut live_out, mut index): (indexmap::IndexSet<_>, _) = (starts.collect(), 0);
    while let Some(&block) = live_out.get_index(index) {
        index += 1;
        if block == region.exit {
            return false;
        }
        live_out.extend(block.successors().into_iter().filter(|&next| find_last_marker(next).is_none()));
    }
    true
}

/// Makes each local whose life starts or ends among `instructions` live as long as its function.
pub(crate) fn erase_lifetimes(instructions: impl Iterator<Item = Value>) {
    let locals: indexmap::IndexSet<_> =
        instructions.filter(is_lifetime_marker).map(|marker| marker.operands()[0]).collect();
    let locals = locals.into_iter().filter(|local| local.is(LLVMIsAAllocaInst));
    locals.flat_map(Value::users).filter(is_lifetime_marker).for_each(Value::erase);
}

/// The phi of the exit block through which `output` leaves.
unsafe fn phi_for(builder: &Builder, region: &Region, output: Value, errors: &indexmap::IndexSet<Block>) -> Value {
    if output.block() == region.exit {
        return output;
    }
    let uses = region.later_uses(output, errors);
    let phi = Value(unsafe { LLVMBuildPhi(builder.at_start(region.exit), output.kind(), NO_NAME) });
    let branches = region.exit.as_value().users().into_iter().filter(|user| user.is(LLVMIsAInstruction));
    branches.for_each(|branch| phi.add_incoming(output, branch.block()));
    uses.into_iter().for_each(|(user, position)| user.set_operand(position, phi));
    phi
}

/// Moves the entry's terminator to a new block.
unsafe fn move_terminator(builder: &Builder, region: &Region) -> Block {
    let (last, moved) = (region.entry.terminator(), Block::append(region.function));
    unsafe {
        // Replacing a block renames it in its successors' phis, which the C API cannot do otherwise.
        LLVMReplaceAllUsesWith(region.entry.as_value().0, moved.as_value().0);
        LLVMInstructionRemoveFromParent(last.0);
        LLVMReplaceAllUsesWith(moved.as_value().0, region.entry.as_value().0);
        LLVMSetCurrentDebugLocation2(builder.0, LLVMInstructionGetDebugLoc(last.0));
        LLVMInsertIntoBuilder(builder.at_end(moved), last.0);
    }
    moved
}
