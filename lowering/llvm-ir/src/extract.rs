//! Copies each candidate into a function of its own, `i1 nest(inputs.., slots for outputs..)`, and imports those.
//!
//! Switches become branches, and pairs of floats scalars. Addresses become chains of single-index GEPs, so that raising needs no data layout. Error exits lead to
//! `unreachable`. Metadata is dropped, and source positions are kept.

use crate::assignment::Assignment;
use crate::contraction::get_fused_operand;
use crate::filter::is_hint;
use crate::line_table::LineTable;
use crate::prepare::InputOptions;
use crate::regions::{Region, Survey, survey};
use anyhow::{Context as _, Result};
use hedra_bridge::{Context, Location, Op};
use hedra_llvm_api::{Block, Builder, Module, NO_NAME, Position, Value};
use indexmap::{IndexMap, IndexSet};
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::{LLVMFastMathAllowReassoc, LLVMFastMathAllowReciprocal, LLVMFastMathApproxFunc};
use llvm_sys::{LLVMOpcode, LLVMTypeKind, target};
use std::path::Path;
use std::ptr::null_mut;

/// The user's module, with its candidates.
pub struct Host {
    pub(crate) module: Module,
    pub(crate) found: Survey,
    bitcode: Vec<u8>,
    demotes_scalars: bool,
}

impl Host {
    /// Reads LLVM text or bitcode.
    pub fn read(source: &[u8], name: &Path, options: &InputOptions) -> Result<Self> {
        let module = Module::parse(source, name)?;
        module.verify().with_context(|| name.display().to_string())?;
        crate::prepare::prepare_module(module, options)?;
        // Candidates are found in the module as a later run will read it from the IR.
        Ok(Self { demotes_scalars: !options.skips_preparation, ..Self::of_bitcode(module.bitcode(), name)? })
    }

    pub(crate) fn of_bitcode(bitcode: Vec<u8>, name: &Path) -> Result<Self> {
        let module = Module::parse(&bitcode, name)?;
        Ok(Self { module, found: survey(module), bitcode, demotes_scalars: false })
    }

    /// MLIR bytecode with every candidate, a declaration for each loop that is in none, and the host.
    pub fn extract(&self, context: &Context) -> Result<Vec<u8>> {
        let module = self.import(context, &self.found.regions.iter().enumerate().collect())?;
        let b = hedra_bridge::Builder::at_end(module.body(), module.location());
        for (number, opaque) in self.found.opaque.iter().enumerate() {
            let declaration = b
                .at(self.locate(b, &opaque.position))
                .op("llvm.func", &[])
                .string("sym_name", format_args!("hedra.opaque.{number}"));
            declaration
                .parsed("function_type", "!llvm.func<void ()>")
                .string("hedra.opaque", &opaque.reason)
                .empty_region()
                .build();
        }
        module.set_attr(crate::HOST, b.resource("host", self.bitcode.clone()));
        Ok(module.to_bytecode())
    }

    /// MLIR bytecode with the candidates inside those that proved too hard in `module`, if there are any.
    pub fn extract_parts(&self, context: &Context, module: Op) -> Option<Result<Vec<u8>>> {
        let hard = module.body().iter().filter(|function| function.has(hedra_poly::TRY_PARTS));
        let hard: IndexSet<_> = hard.filter_map(|function| function.text("sym_name")).collect();
        let mut parts = IndexMap::new();
        for (number, region) in self.found.regions.iter().enumerate() {
            if region
                .parent
                .is_some_and(|parent| parts.contains_key(&parent) || hard.contains(&crate::nest_name(parent)))
            {
                parts.insert(number, region);
            }
        }
        (!parts.is_empty()).then(|| Ok(self.import(context, &parts)?.to_bytecode()))
    }

    fn locate(&self, b: hedra_bridge::Builder, position: &Option<Position>) -> Location {
        match position {
            Some(Position { file, line, column, .. }) => b.file_location(file, *line, *column),
            None => b.file_location(&self.module.source_path().to_string_lossy(), 0, 0),
        }
    }

    /// A module with a function for each of `regions`, which are keyed by their numbers.
    fn import(&self, context: &Context, regions: &IndexMap<usize, &Region>) -> Result<Op> {
        let host = self.module;
        let nests = Module(unsafe { LLVMModuleCreateWithNameInContext(c"nests".as_ptr(), host.context()) });
        nests.take_target_from(host);
        let mut copier = Copier::new(nests);
        let mut copied = Vec::new();
        for (&number, region) in regions {
            let nest = unsafe { copier.copy(region, &crate::nest_name(number)) };
            copied.push((region, nest, std::mem::take(&mut copier.copies)));
        }
        drop(copier);
        crate::prepare::use_plain_extrema(nests);
        crate::target::run_passes(nests, "function(lower-switch,scalarizer<load-store>)")?;
        if self.demotes_scalars {
            crate::target::run_passes(nests, "function(lcssa)")?;
            copied.iter().for_each(|&(_, nest, _)| crate::demotion::demote_scalars(nests, nest));
            nests.defined_functions().for_each(remove_trivial_phis);
        }
        let mut namer = crate::labels::Labels::default();
        let labels: Vec<_> = copied.iter().map(|(region, nest, copies)| namer.of(region, *nest, copies)).collect();

        let module = unsafe { context.import_llvm(nests.0.cast()) }?;
        module.walk().into_iter().for_each(|op| op.set_location(op.location().plain()));
        let b = hedra_bridge::Builder::at_end(module.body(), module.location());
        let functions = module.body().ops().into_iter().filter_map(|op| Some((op.text("sym_name")?, op)));
        let functions: IndexMap<String, Op> = functions.collect();
        for ((&number, region), labels) in regions.iter().zip(labels) {
            let function = functions[&crate::nest_name(number)];
            function.set_location(self.locate(b, &region.position));
            let inlined = region.position.as_ref().filter(|position| position.inlined > 0);
            let source_function = inlined.map_or_else(|| region.function.name(), |position| position.function.clone());
            function.set_attr("hedra.function", b.string(&source_function));
            function.set_attr("hedra.names", b.strings(region.inputs().iter().map(|input| input.name())));
            let readable: Vec<_> = region.inputs().iter().map(|&input| region.readable_bytes(input, host)).collect();
            function.set_attr("hedra.readable", b.attr(format_args!("{readable:?}")));
            let spelling = b.strings(crate::spelling::names(region));
            module.set_attr(&format!("{}.spelling", crate::nest_name(number)), spelling);
            function.set_attr("hedra.labels", b.string(&labels));
            let fields: Vec<_> =
                region.inputs().into_iter().map(|input| crate::boundary::field_offset(input).unwrap_or(-1)).collect();
            function.set_attr("hedra.fields", b.attr(format_args!("{fields:?}")));
            let restricted: Vec<_> =
                region.inputs().into_iter().map(|input| region.is_restricted(input).map_or(-1, i64::from)).collect();
            function.set_attr("hedra.restricted", b.attr(format_args!("{restricted:?}")));
            let dead = region.inputs().into_iter().enumerate().filter(|&(_, input)| region.leaves_dead(input));
            let dead: Vec<_> = dead.map(|(position, _)| position).collect();
            if !dead.is_empty() {
                function.set_attr("hedra.dead", b.attr(format_args!("{dead:?}")));
            }
            let inexact_flags = LLVMFastMathAllowReassoc | LLVMFastMathApproxFunc | LLVMFastMathAllowReciprocal;
            if region.instructions().any(|instruction| instruction.has_fast_math(inexact_flags)) {
                function.set_attr(hedra_poly::FAST_MATH, b.attr("unit"));
            }
            if let Some(parent) = region.parent {
                function.set_attr("hedra.inside", b.string(&crate::nest_name(parent)));
            }
        }
        Ok(module)
    }
}

/// Leaves LCSSA form.
fn remove_trivial_phis(function: Value) {
    for phi in function.blocks().into_iter().flat_map(Block::phis) {
        if let [(value, _)] = phi.incoming()[..] {
            unsafe { LLVMReplaceAllUsesWith(phi.0, value.0) };
            phi.erase();
        }
    }
}

struct Copier {
    module: Module,
    builder: Builder,
    lines: LineTable,
    /// From the host's values and blocks to those of the current nest.
    copies: IndexMap<Value, Value>,
}

impl Copier {
    fn new(module: Module) -> Self {
        Self { module, builder: Builder::new(module), lines: LineTable::new(module, false), copies: IndexMap::new() }
    }

    fn copy_of(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    fn block_for(&self, block: Block) -> Option<Block> {
        self.copies.get(&block.as_value()).map(|copy| Block(unsafe { LLVMValueAsBasicBlock(copy.0) }))
    }

    unsafe fn declare(&mut self, region: &Region, name: &str, slots: usize) -> Value {
        let (context, inputs) = (self.module.context(), region.inputs());
        unsafe {
            let slots = std::iter::repeat_n(LLVMPointerTypeInContext(context, 0), slots);
            let mut kinds: Vec<_> = inputs.iter().map(|input| input.kind()).chain(slots).collect();
            let kind = LLVMFunctionType(LLVMInt1TypeInContext(context), kinds.as_mut_ptr(), kinds.len() as u32, 0);
            let function = self.module.add_function(name, kind);
            crate::target::describe_target(region.function, function);
            self.lines.add_subprogram(function);
            self.copies =
                inputs.iter().zip(0..).map(|(&input, at)| (input, Value(LLVMGetParam(function.0, at)))).collect();
            function
        }
    }

    unsafe fn copy(&mut self, region: &Region, name: &str) -> Value {
        let outputs = region.outputs();
        let function = unsafe { self.declare(region, name, outputs.len()) };
        let first_slot = self.copies.len() as u32;
        for block in [region.entry].iter().chain(&region.blocks).chain([&region.exit]) {
            self.copies.insert(block.as_value(), Block::append(function).as_value());
        }
        let (start, stop) = (function.blocks()[0], Block::append(function));
        self.copies.extend(region.errors().iter().map(|block| (block.as_value(), stop.as_value())));
        let assignments: Vec<_> = region.instructions().filter_map(Assignment::of).collect();
        let described: IndexSet<_> = assignments.iter().flat_map(|it| &it.stores).collect();
        let instructions: Vec<_> = region
            .prelude()
            .into_iter()
            .chain(region.instructions())
            .filter(|step| !is_hint(*step) && !described.contains(step))
            .chain(region.exit.phis())
            .collect();
        unsafe {
            // The fields of a global descriptor are constants, but must stay related to what is assigned to.
            self.builder.at_end(start);
            LLVMSetCurrentDebugLocation2(self.builder.0, null_mut());
            for field in region.inputs().into_iter().filter(|&input| assignments.iter().any(|it| it.has_field(input))) {
                self.copies.insert(field, self.copy_address(field));
            }
            for &original in &instructions {
                if original.is_constant_offset() {
                    self.builder.at_end(start);
                    self.copies.insert(original, self.copy_address(original));
                    continue;
                }
                self.builder.at_end(
                    self.block_for(original.block())
                        .filter(|_| region.blocks.contains(&original.block()) || original.block() == region.exit)
                        .unwrap_or(start),
                );
                self.locate(original, function);
                let copy = self.copy_instruction(original);
                self.copies.insert(original, copy);
            }
            for &phi in instructions.iter().filter(|step| step.is(LLVMIsAPHINode)) {
                let incoming =
                    phi.incoming().into_iter().filter_map(|(value, from)| Some((value, self.block_for(from)?)));
                incoming.for_each(|(value, from)| self.copy_of(phi).add_incoming(self.copy_of(value), from));
            }
            let b = self.builder.at_end(self.block_for(region.exit).expect("the exit is copied"));
            for (&output, slot) in outputs.iter().zip(first_slot..) {
                let stored = LLVMBuildZExtOrBitCast(b, self.copy_of(output).0, crate::link::slot_type(output), NO_NAME);
                LLVMBuildStore(b, stored, LLVMGetParam(function.0, slot));
            }
            LLVMBuildRet(b, LLVMConstInt(LLVMInt1TypeInContext(self.module.context()), 1, 0));
            LLVMBuildUnreachable(self.builder.at_end(stop));
        }
        function
    }

    /// Gives what is built next the source position of `original`.
    unsafe fn locate(&self, original: Value, function: Value) {
        let location = original.position().map_or(null_mut(), |Position { file, line, column, .. }| {
            self.lines.create_location(function, &file, line, column)
        });
        unsafe { LLVMSetCurrentDebugLocation2(self.builder.0, location) }
    }

    unsafe fn copy_instruction(&self, original: Value) -> Value {
        let b = self.builder.0;
        unsafe {
            match original.opcode() {
                LLVMOpcode::LLVMPHI => return Value(LLVMBuildPhi(b, original.kind(), NO_NAME)),
                LLVMOpcode::LLVMGetElementPtr => return self.copy_address(original),
                _ if let Some(product_index) = get_fused_operand(original) => {
                    return self.copy_fused_sum(original, product_index);
                }
                _ if let Some(assignment) = Assignment::of(original) => return self.copy_assignment(&assignment),
                _ => {}
            }
            let copy = Value(LLVMInstructionClone(original.0));
            let mut count = 0;
            let entries = LLVMInstructionGetAllMetadataOtherThanDebugLoc(copy.0, &mut count);
            (0..count as u32)
                .for_each(|at| LLVMSetMetadata(copy.0, LLVMValueMetadataEntriesGetKind(entries, at), null_mut()));
            LLVMDisposeValueMetadataEntries(entries);
            LLVMInstructionSetDebugLoc(copy.0, LLVMGetCurrentDebugLocation2(b));
            let mut operands: Vec<_> = original.operands().into_iter().map(|operand| self.copy_of(operand)).collect();
            if let (Some(callee), Some(last)) = (original.callee(), operands.last_mut()) {
                *last = self.module.declare(&callee.name(), LLVMGlobalGetValueType(callee.0));
            }
            operands.into_iter().enumerate().for_each(|(position, operand)| copy.set_operand(position, operand));
            LLVMInsertIntoBuilder(b, copy.0);
            copy
        }
    }

    /// Builds the `llvm.fma` for a sum or a difference, whose operand at `product_index` is a product.
    unsafe fn copy_fused_sum(&self, sum: Value, product_index: usize) -> Value {
        let (b, terms) = (self.builder.0, sum.operands());
        let operands = terms[product_index].operands().into_iter().chain([terms[1 - product_index]]);
        let mut operands: Vec<_> = operands.map(|operand| self.copy_of(operand).0).collect();
        unsafe {
            if sum.opcode() == LLVMOpcode::LLVMFSub {
                let negated = &mut operands[if product_index == 1 { 0 } else { 2 }];
                *negated = LLVMBuildFNeg(b, *negated, NO_NAME);
            }
            let callee = self.module.declare_intrinsic("llvm.fma", sum.kind());
            Value(LLVMBuildCall2(b, LLVMGlobalGetValueType(callee.0), callee.0, operands.as_mut_ptr(), 3, NO_NAME))
        }
    }

    unsafe fn copy_assignment(&self, assignment: &Assignment) -> Value {
        let mut arguments: Vec<_> = assignment.arguments.iter().map(|&argument| self.copy_of(argument).0).collect();
        let (name, count) = (format!("{}{}", hedra_poly::libm::ASSIGN, assignment.rank), arguments.len() as u32);
        unsafe {
            let mut kinds: Vec<_> = arguments.iter().map(|&argument| LLVMTypeOf(argument)).collect();
            let kind = LLVMFunctionType(LLVMVoidTypeInContext(self.module.context()), kinds.as_mut_ptr(), count, 0);
            let callee = self.module.declare(&name, kind);
            Value(LLVMBuildCall2(self.builder.0, kind, callee.0, arguments.as_mut_ptr(), count, NO_NAME))
        }
    }

    unsafe fn copy_address(&self, gep: Value) -> Value {
        let operands = gep.operands();
        unsafe {
            let (layout, byte) =
                (target::LLVMGetModuleDataLayout(self.module.0), LLVMInt8TypeInContext(self.module.context()));
            let (mut address, mut kind) = (self.copy_of(operands[0]).0, LLVMGetGEPSourceElementType(gep.0));
            for (position, index) in operands[1..].iter().enumerate() {
                let (mut index, size) = if position > 0 && LLVMGetTypeKind(kind) == LLVMTypeKind::LLVMStructTypeKind {
                    let field = LLVMConstIntGetZExtValue(index.0) as u32;
                    let offset = target::LLVMOffsetOfElement(layout, kind, field);
                    kind = LLVMStructGetTypeAtIndex(kind, field);
                    (LLVMConstInt(LLVMInt64TypeInContext(self.module.context()), offset, 0), 1)
                } else {
                    kind = if position > 0 { LLVMGetElementType(kind) } else { kind };
                    (self.copy_of(*index).0, target::LLVMABISizeOfType(layout, kind))
                };
                address = LLVMBuildGEP2(self.builder.0, LLVMArrayType2(byte, size), address, &mut index, 1, NO_NAME);
            }
            Value(address)
        }
    }
}
