//! Calls into the C library: errno and trace lines.

use hedra_bridge::{Builder, Location, Op, Type, Value};
use hedra_poly::{Arith, Predicate, Scalar, function_of, memory};
use std::hash::{DefaultHasher, Hash, Hasher};

const INT: Scalar = Scalar::Int(32);

/// Inserts at the start of the module around `b`.
pub fn module_of(b: Builder) -> Builder {
    let module = std::iter::once(b.parent()).chain(b.parent().ancestors()).find(|outer| outer.is("builtin.module"));
    b.at_start(module.expect("a function is in a module").body())
}

/// Has `build` add a symbol to the module, unless it is there. Symbols go at the start, so the search is short.
pub fn declare(b: Builder, name: &str, build: impl FnOnce(Builder)) {
    let top = module_of(b);
    if !top.parent().body().iter().any(|op| op.text("sym_name").is_some_and(|known| known == name)) {
        build(top);
    }
}

/// Calls a C function, which it declares if need be.
pub fn call(b: Builder, name: &str, arguments: &[Value], result: Option<Type>) -> Op {
    declare(b, name, |top| {
        let kinds: Vec<_> = arguments.iter().map(|argument| argument.kind().to_string()).collect();
        let signature =
            format!("!llvm.func<{} ({})>", result.map_or("void".into(), |kind| kind.to_string()), kinds.join(", "));
        top.op("llvm.func", &[]).string("sym_name", name).parsed("function_type", signature).empty_region().build();
    });
    let op = b.op("llvm.call", arguments).attr("callee", b.symbol(name)).segments(&[arguments.len(), 0]);
    op.parsed("op_bundle_sizes", "array<i32>").results(result.as_slice()).build()
}

/// The address of some constant bytes.
pub fn text_constant(b: Builder, text: &[u8]) -> Value {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let name = format!("hedra.text.{:016x}", hasher.finish());
    declare(b, &name, |top| {
        let global = top
            .op("llvm.mlir.global", &[])
            .string("sym_name", &name)
            .attr("value", top.string(text))
            .flag("constant", true);
        global
            .parsed("global_type", format_args!("!llvm.array<{} x i8>", text.len()))
            .parsed("linkage", "#llvm.linkage<private>")
            .empty_region()
            .build();
    });
    memory::symbol_address(b, &name)
}

pub(crate) fn errno_address(b: Builder) -> Value {
    call(b, "__errno_location", &[], Some(b.kind("!llvm.ptr"))).result()
}

/// Leaves errno as it was before `body`, unless that stores a code in the slot that it is given.
pub fn keeping_errno<T>(b: Builder, body: impl FnOnce(Value) -> T) -> T {
    let (errno, slot, none) = (errno_address(b), memory::local(b, INT, 1), b.zero(b.kind(INT)));
    // LLVM takes malloc to leave errno alone, and would drop a plain store of the value that it had.
    let before = b.op("llvm.load", &[errno]).flag("volatile_", true).value(none.kind());
    memory::store(b, none, slot, INT);
    let result = body(slot);
    let code = memory::load(b, slot, none.kind(), INT);
    let after = b.select(b.compare(Predicate::Eq, code, none), before, code);
    b.op("llvm.store", &[after, errno]).flag("volatile_", true).build();
    result
}

/// Prints `hedra: ran VERSION FUNCTION FILE:LINE` to standard error.
pub fn trace(b: Builder, version: &str, nest: Location) {
    let (file, line) = nest.plain().file_and_line().unwrap_or(("?".into(), 0));
    let function = function_of(b.parent());
    let text = format!("hedra: ran {version} {function} {file}:{line}\n");
    let arguments = [b.literal(2, b.kind(INT)), text_constant(b, text.as_bytes()), b.int(text.len() as i64)];
    keeping_errno(b, |_| call(b, "write", &arguments, Some(b.kind("i64"))));
}
