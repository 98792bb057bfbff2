//! The byte buffers that the gpu dialect's ops take, and the plain addresses that all other code takes.

use hedra_bridge::{Builder, Value};
use hedra_poly::{Arith, memory};

/// Marks a `gpu.memcpy` to the host that must not store to a byte which has that value already.
pub const CHANGES_ONLY: &str = "hedra.changes_only";

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
}

impl Side {
    pub fn buffer_type(self) -> &'static str {
        match self {
            Side::Host => "memref<?xi8>",
            Side::Device => "memref<?xi8, 1>",
        }
    }
}

/// Views `bytes` bytes from `start` as a memref.
pub fn buffer(b: Builder, start: Value, bytes: Value, side: Side) -> Value {
    let start = if side == Side::Host { start } else { b.cast("llvm.addrspacecast", start, "!llvm.ptr<1>") };
    let kind = format!("!llvm.struct<({0}, {0}, i64, array<1 x i64>, array<1 x i64>)>", start.kind());
    let fields = [("0", start), ("1", start), ("2", b.int(0)), ("3, 0", bytes), ("4, 0", b.int(1))];
    b.cast("builtin.unrealized_conversion_cast", memory::aggregate(b, &kind, fields), side.buffer_type())
}

/// The address of a memref's first element, which is in NVVM's space 3 if the memref is in shared memory.
pub fn start(b: Builder, buffer: Value) -> Value {
    let address = b.cast("memref.extract_aligned_pointer_as_index", buffer, "index");
    let shared = buffer.kind().to_string().contains("workgroup");
    b.cast(
        "llvm.inttoptr",
        b.cast("arith.index_cast", address, "i64"),
        if shared { "!llvm.ptr<3>" } else { "!llvm.ptr" },
    )
}
