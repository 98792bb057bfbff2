//! Compiles a copy of some functions as the compiler will, and traces their floating-point arithmetic to the assembly.
//!
//! Through LLVM's passes, an instruction is known by its line number, which the vectorisers keep, and by an annotation,
//! which hoisting keeps. Through the code generator, each instruction that is left has a line of its own.

use crate::line_table::LineTable;
use crate::prepare::InputOptions;
use crate::target::{emit_assembly, run_passes};
use anyhow::Result;
use hedra_llvm_api::{Module, Value};
use indexmap::{IndexMap, IndexSet};
use llvm_sys::LLVMLinkage::{LLVMAvailableExternallyLinkage, LLVMExternalLinkage};
use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMInstructionSetDebugLoc, LLVMStripModuleDebugInfo};
use std::path::Path;
use std::ptr::null_mut;

const FUSED_MNEMONICS: [&str; 4] = ["vfmadd", "vfmsub", "vfnmadd", "vfnmsub"];
const SEPARATE_MNEMONICS: [&str; 5] = ["vadd", "vsub", "vmul", "vhadd", "vhsub"];

/// The kind of machine instruction that an addition or a multiplication has become.
#[derive(Clone, Copy, PartialEq)]
pub enum Selection {
    Fused,
    Separate,
}

/// A copy is an instruction of the optimised functions.
pub struct TrialCompilation {
    optimized: Module,
    originals: IndexMap<Value, Value>,
    selections: IndexMap<Value, Selection>,
}

/// Parses a new module in which diagnostics are ignored.
fn copy_module(module: Module) -> Result<Module> {
    extern "C" fn ignore_diagnostic(_: llvm_sys::prelude::LLVMDiagnosticInfoRef, _: *mut std::ffi::c_void) {}
    let copy = Module::parse(&module.bitcode(), Path::new("copy"))?;
    unsafe {
        LLVMContextSetDiagnosticHandler(copy.context(), Some(ignore_diagnostic), null_mut());
        LLVMStripModuleDebugInfo(copy.0);
        LLVMSetModuleInlineAsm2(copy.0, c"".as_ptr(), 0);
    }
    Ok(copy)
}

fn find_functions(module: Module, names: &[String]) -> Vec<Value> {
    names.iter().filter_map(|name| module.function(name)).collect()
}

/// Gives the instructions of `functions` the lines 1, 2 and so on.
fn number_instructions(module: Module, functions: &[Value]) {
    let (lines, mut numbers) = (LineTable::new(module, true), 1..);
    for &function in functions {
        lines.add_subprogram(function);
        for (instruction, line) in function.instructions().zip(&mut numbers) {
            unsafe { LLVMInstructionSetDebugLoc(instruction.0, lines.create_location(function, "copy", line, 0)) };
        }
    }
}

fn list_instructions(functions: &[Value]) -> Vec<Value> {
    functions.iter().flat_map(|function| function.instructions()).collect()
}

impl TrialCompilation {
    pub fn run(module: Module, functions: &IndexSet<Value>, options: &InputOptions) -> Result<Self> {
        let names: Vec<_> = functions.iter().map(|function| function.name()).collect();
        let (optimized, later_passes) = (copy_module(module)?, options.later_passes.as_deref());
        let (later_passes, copied) = (later_passes.filter(|_| !options.is_pre_link), find_functions(optimized, &names));
        number_instructions(optimized, &copied);
        for (instruction, line) in list_instructions(&copied).into_iter().zip(1..) {
            instruction.set_note("annotation", &u32::to_string(&line));
        }
        for function in optimized.defined_functions() {
            if copied.contains(&function) {
                function.add_attribute("noinline");
                unsafe { LLVMSetLinkage(function.0, LLVMExternalLinkage) };
            } else if later_passes.is_some() && !function.has_attribute("alwaysinline") {
                // It stays in the module, since alias analysis reads it.
                ["noinline", "optnone"].into_iter().for_each(|name| function.add_attribute(name));
            }
        }
        run_passes(optimized, later_passes.unwrap_or("default<O3>"))?;

        let mut trial = Self { optimized, originals: IndexMap::new(), selections: IndexMap::new() };
        let originals = list_instructions(&find_functions(module, &names));
        let copies = list_instructions(&find_functions(optimized, &names));
        for &copy in &copies {
            let line = copy.position().map(|position| position.line as usize);
            if let Some(line) = line.or_else(|| copy.note("annotation")?.parse().ok())
                && let Some(&original) = originals.get(line - 1)
            {
                trial.originals.insert(copy, original);
            }
        }
        trial.select_instructions(&names, &copies)?;
        Ok(trial)
    }

    /// The code generator changes its input, so it gets another copy.
    fn select_instructions(&mut self, names: &[String], copies: &[Value]) -> Result<()> {
        let module = copy_module(self.optimized)?;
        let functions = find_functions(module, names);
        number_instructions(module, &functions);
        // The code generator skips these.
        for function in module.defined_functions().filter(|function| !functions.contains(function)) {
            unsafe { LLVMSetLinkage(function.0, LLVMAvailableExternallyLinkage) };
        }
        let mut current = None;
        for line in emit_assembly(module)?.lines() {
            let mut words = line.split_whitespace();
            let mnemonic = words.next().unwrap_or_default();
            let is_any_of = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
            if mnemonic == ".loc" {
                current = words.nth(1).and_then(|number| copies.get(number.parse::<usize>().ok()?.checked_sub(1)?));
            } else if is_any_of(&FUSED_MNEMONICS) || is_any_of(&SEPARATE_MNEMONICS) {
                // An instruction with no line follows without a directive, so only the first one counts.
                let selection = if is_any_of(&FUSED_MNEMONICS) { Selection::Fused } else { Selection::Separate };
                self.selections.extend(current.take().map(|&copy| (copy, selection)));
            }
        }
        Ok(())
    }

    pub fn list_copies(&self, function: Value) -> impl Iterator<Item = Value> {
        self.optimized.function(&function.name()).into_iter().flat_map(Value::instructions)
    }

    pub fn get_original(&self, copy: Value) -> Option<Value> {
        self.originals.get(&copy).copied()
    }

    /// `None` if no arithmetic instruction has the line of `copy`.
    pub fn get_selection(&self, copy: Value) -> Option<Selection> {
        self.selections.get(&copy).copied()
    }
}
