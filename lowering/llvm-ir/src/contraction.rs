//! Finds the sums with a `contract` flag that the compiler will fuse with a product, as flang's all have.
//!
//! That depends on the blocks and the uses that are left after vectorising, unrolling and instruction selection, so
//! LLVM is asked: a copy of the module is compiled, and each sum is traced to its machine instructions.
//! A sum whose copies differ, as in a vector body and its remainder, has no single result: its loop is left to LLVM.

use crate::filter::OBSTACLE;
use crate::prepare::InputOptions;
use crate::target::has_fma;
use crate::trial_compilation::{Selection, TrialCompilation};
use anyhow::Result;
use hedra_llvm_api::{Module, Value};
use indexmap::IndexMap;
use llvm_sys::LLVMOpcode::{LLVMFAdd, LLVMFMul, LLVMFNeg, LLVMFSub};
use llvm_sys::core::*;
use llvm_sys::{LLVMFastMathAllowContract, LLVMFastMathAllowReassoc};

/// The metadata with the index of the operand that a sum is fused with.
const FUSED_OPERAND: &str = "hedra.fused";
const INCONSISTENT: &str = "LLVM fuses a multiplication and an addition in only some iterations";

#[derive(Clone, Copy, PartialEq)]
enum Contraction {
    Separate,
    Fused { product_index: usize },
    Unknown,
}

pub fn get_fused_operand(sum: Value) -> Option<usize> {
    sum.note(FUSED_OPERAND)?.parse().ok()
}

fn is_contractible_sum(instruction: Value) -> bool {
    matches!(instruction.opcode(), LLVMFAdd | LLVMFSub) && instruction.has_fast_math(LLVMFastMathAllowContract)
}

fn is_exact_sum(instruction: Value) -> bool {
    is_contractible_sum(instruction) && !instruction.has_fast_math(LLVMFastMathAllowReassoc)
}

fn is_product(term: Value) -> bool {
    term.is(LLVMIsAInstruction) && term.opcode() == LLVMFMul
}

/// The indices of the operands that are products in the same block as `sum`. Instruction selection sees one block.
fn find_product_operands(sum: Value) -> Vec<usize> {
    (0..2).filter(|&index| is_product(sum.operands()[index]) && sum.operands()[index].block() == sum.block()).collect()
}

pub fn mark_fused_sums(module: Module, options: &InputOptions) -> Result<()> {
    let mut exact_sums = IndexMap::<_, Vec<_>>::new();
    let regions = crate::regions::survey(module).regions;
    for function in regions.chunk_by(|a, b| a.function == b.function).map(|group| group[0].function) {
        let sums: Vec<_> = function.instructions().filter(|&instruction| is_contractible_sum(instruction)).collect();
        if sums.is_empty() || !has_fma(function) {
            continue;
        }
        for sum in sums {
            if is_exact_sum(sum) {
                exact_sums.entry(function).or_default().push(sum);
            } else if sum.opcode() == LLVMFSub
                && let Some(index) = find_product_operands(sum).pop()
            {
                // Any rounding will do. An addition keeps its flags, and may become a reduction.
                sum.set_note(FUSED_OPERAND, &index.to_string());
            }
        }
    }
    if exact_sums.is_empty() {
        return Ok(());
    }
    let trial = TrialCompilation::run(module, &exact_sums.keys().copied().collect(), options)?;
    let mut traced = IndexMap::new();
    for (function, sums) in &exact_sums {
        for copy in trial.list_copies(*function).filter(|&copy| is_exact_sum(copy)) {
            for sum in find_original_sums(&trial, copy, sums) {
                let contraction = classify_copy(&trial, sum, copy);
                let known = traced.entry(sum).or_insert(contraction);
                *known = if *known == contraction { contraction } else { Contraction::Unknown };
            }
        }
    }
    for &sum in exact_sums.values().flatten() {
        match traced.get(&sum).copied().unwrap_or_else(|| infer_from_neighbours(sum, &traced)) {
            Contraction::Separate => {}
            Contraction::Fused { product_index } => sum.set_note(FUSED_OPERAND, &product_index.to_string()),
            Contraction::Unknown => sum.set_note(OBSTACLE, INCONSISTENT),
        }
    }
    Ok(())
}

/// Those of `sums` that `copy` may have been made from. If it has lost its line, its operands and users narrow them down.
fn find_original_sums(trial: &TrialCompilation, copy: Value, sums: &[Value]) -> Vec<Value> {
    if let Some(original) = trial.get_original(copy).filter(|original| sums.contains(original)) {
        return vec![original];
    }
    let trace = |values: Vec<Value>| values.into_iter().filter_map(|it| trial.get_original(it)).collect::<Vec<_>>();
    let (operands, users) = (trace(copy.operands()), trace(copy.users()));
    let count_links = |sum: &Value| {
        let operand_count = sum.operands().iter().filter(|operand| operands.contains(operand)).count();
        operand_count + usize::from(sum.users().iter().any(|user| users.contains(user)))
    };
    let max_link_count = sums.iter().map(count_links).max();
    sums.iter().copied().filter(|sum| Some(count_links(sum)) == max_link_count).collect()
}

/// What the code generator does with `copy`, an instruction that LLVM's passes have made from `sum`.
fn classify_copy(trial: &TrialCompilation, sum: Value, copy: Value) -> Contraction {
    let strip_negation = |term: Value| {
        if term.is(LLVMIsAInstruction) && term.opcode() == LLVMFNeg { term.operands()[0] } else { term }
    };
    let mut products: Vec<_> = copy.operands().into_iter().map(strip_negation).collect();
    products.retain(|&term| is_product(term) && term.block() == copy.block());
    let product = match trial.get_selection(copy) {
        Some(Selection::Separate) => return Contraction::Separate,
        Some(Selection::Fused) => {
            products.into_iter().find(|&it| it.users().len() == 1 && trial.get_selection(it).is_none())
        }
        // An instruction that is moved after selection loses its line. Selection fuses the first product that has one
        // use, once it has merged equal products.
        None => {
            let is_repeated = |product: &Value| {
                let mut others = copy.block().instructions().into_iter().filter(|it| it != product && is_product(*it));
                others.any(|other| other.operands().iter().all(|operand| product.operands().contains(operand)))
            };
            products.retain(|product| product.users().len() == 1);
            if products.is_empty() {
                return Contraction::Separate;
            }
            (!products.iter().any(is_repeated)).then(|| products[0])
        }
    };
    let original = product.and_then(|product| trial.get_original(product));
    let index = find_product_operands(sum).into_iter().find(|&index| Some(sum.operands()[index]) == original);
    index.map_or(Contraction::Unknown, |product_index| Contraction::Fused { product_index })
}

/// The SLP vectoriser gives a vector the line of its first lane, so the sums in the other lanes cannot be traced. They
/// follow the rule for scalars, if all the traced sums of their block do.
fn infer_from_neighbours(sum: Value, traced: &IndexMap<Value, Contraction>) -> Contraction {
    let apply_rule = |sum: Value| {
        let mut products = find_product_operands(sum);
        products.retain(|&index| sum.operands()[index].users().len() == 1);
        match products[..] {
            [] => Contraction::Separate,
            [product_index] => Contraction::Fused { product_index },
            // The vectoriser may swap them.
            _ => Contraction::Unknown,
        }
    };
    if !sum.operands().into_iter().any(is_product) {
        return Contraction::Separate;
    }
    let neighbours = sum.block().instructions().into_iter().filter_map(|it| Some((it, *traced.get(&it)?)));
    let neighbours: Vec<_> = neighbours.filter(|(other, _)| other.operands().into_iter().any(is_product)).collect();
    let follow_rule = neighbours.iter().all(|&(other, contraction)| apply_rule(other) == contraction);
    if follow_rule && !neighbours.is_empty() { apply_rule(sum) } else { Contraction::Unknown }
}
