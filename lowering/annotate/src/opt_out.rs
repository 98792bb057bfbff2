//! Finds the functions and loops for which the program turns Hedra off, in spellings that plain clang accepts.

use hedra_llvm_api::{Module, Value, graph_of};
use indexmap::IndexSet;

/// As in `__attribute__((annotate("hedra.off")))`.
const ANNOTATION: &[u8] = b"hedra.off\0";
/// What `#pragma nounroll_and_jam` and `!dir$ nounroll_and_jam` leave on a loop. That pass is off by default, so
/// the directive changes nothing else.
const LOOP_PROPERTY: &str = "llvm.loop.unroll_and_jam.disable";

fn find_annotated_functions(module: Module) -> IndexSet<Value> {
    let get_subject = |entry: Value| match entry.operands()[..] {
        [subject, text, ..] => (text.initializer()?.as_constant_bytes()? == ANNOTATION).then_some(subject),
        _ => None,
    };
    let annotations = module.global(c"llvm.global.annotations").and_then(Value::initializer);
    annotations.into_iter().flat_map(Value::operands).filter_map(get_subject).collect()
}

/// Puts the directive on each loop of an annotated function, so that it survives inlining.
pub fn mark_disabled_loops(module: Module) {
    let annotated = find_annotated_functions(module);
    for function in module.defined_functions().filter(|function| annotated.contains(function)) {
        let (blocks, cfg) = graph_of(function);
        for found in &cfg.loops {
            let branches: Vec<_> = found.latches.iter().map(|&latch| blocks[latch].terminator()).collect();
            hedra_llvm_api::add_loop_property(&branches, LOOP_PROPERTY);
        }
    }
}

/// Whether `branch`, the terminator of a loop's latch, carries the directive.
pub fn is_disabled_loop(branch: Value) -> bool {
    let properties = branch.metadata("llvm.loop").into_iter().flat_map(Value::node_operands);
    properties.flat_map(Value::node_operands).filter_map(Value::as_string).any(|name| name == LOOP_PROPERTY)
}
