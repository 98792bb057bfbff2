//! Addresses and accesses in the llvm dialect.

use crate::{Arith, Scalar};
use hedra_bridge::{Builder, Spec, Type, Value};
use std::fmt::Display;

/// The address of a pointer's or a row-major memref's first element.
pub fn address_of(b: Builder, base: Value) -> Value {
    if base.kind().as_memref().is_none() {
        return base;
    }
    let address = b.cast("memref.extract_aligned_pointer_as_index", base, "index");
    b.cast("llvm.inttoptr", b.cast("arith.index_cast", address, "i64"), "!llvm.ptr")
}

/// `pointer + count` elements. A vector of counts gives a vector of pointers.
pub fn advance(b: Builder, pointer: Value, count: Value, element: Scalar) -> Value {
    let spread = count.kind().lanes().filter(|_| pointer.kind().lanes().is_none());
    let result = spread.map_or(pointer.kind(), |lanes| b.kind(format_args!("vector<{lanes}x{}>", pointer.kind())));
    let op = b.op("llvm.getelementptr", &[pointer, count]).parsed("elem_type", element);
    op.parsed("rawConstantIndices", format_args!("array<i32: {}>", i32::MIN)).value(result)
}

pub fn aligned(op: Spec, element: Scalar) -> Spec {
    op.parsed("alignment", element.bytes())
}

/// Loads a scalar or a vector of `element`.
pub fn load(b: Builder, pointer: Value, kind: Type, element: Scalar) -> Value {
    aligned(b.op("llvm.load", &[pointer]), element).value(kind)
}

pub fn store(b: Builder, value: Value, pointer: Value, element: Scalar) {
    aligned(b.op("llvm.store", &[value, pointer]), element).build();
}

/// Stack space for `count` elements, at the start of the enclosing function.
pub fn local(b: Builder, element: Scalar, count: i64) -> Value {
    let mut scopes = std::iter::once(b.parent()).chain(b.parent().ancestors());
    let function = scopes.find(|outer| outer.name().ends_with(".func") || outer.is("gpu.launch")).unwrap_or(b.parent());
    let b = b.at_start(function.body());
    b.op("llvm.alloca", &[b.int(count)]).parsed("elem_type", element).typed("!llvm.ptr")
}

/// A struct with each value at its position.
pub fn aggregate(b: Builder, kind: &str, fields: impl IntoIterator<Item = (impl Display, Value)>) -> Value {
    fields.into_iter().fold(b.op("llvm.mlir.poison", &[]).typed(kind), |whole, (position, field)| {
        let insert = b.op("llvm.insertvalue", &[whole, field]);
        insert.parsed("position", format_args!("array<i64: {position}>")).value(whole.kind())
    })
}

/// Makes a load or a store atomic, with no order against other accesses.
pub fn atomic(op: Spec, element: Scalar) -> Spec {
    const MONOTONIC: i64 = 2;
    aligned(op, element).parsed("ordering", MONOTONIC)
}

/// Joins `value` to what is at `pointer`, in one step for all the threads of a GPU.
pub fn update(b: Builder, operation: &str, value: Value, pointer: Value, element: Scalar) {
    let code = crate::reduction::atomic_code(operation).expect("the verifier has seen to that");
    let op = b.op("llvm.atomicrmw", &[pointer, value]).parsed("bin_op", code).string("syncscope", "device");
    atomic(op, element).typed(element);
}

/// The address of a global or a function.
pub fn symbol_address(b: Builder, name: &str) -> Value {
    b.op("llvm.mlir.addressof", &[]).attr("global_name", b.symbol(name)).typed("!llvm.ptr")
}
