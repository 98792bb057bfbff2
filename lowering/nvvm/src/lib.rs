//! From the gpu dialect to host code that calls the runtime, with the kernels embedded as PTX.
//!
//! Upstream's passes outline the kernels and compile them; these passes do what lies between and after.
//! Knows no polyhedra: its input is any function that uses `gpu.launch` and byte buffers.

mod exact;
mod grid;
mod host;
mod libdevice;
mod merge;
mod shuffle;
mod sim;

pub use libdevice::PASS as LIBDEVICE;

use hedra_bridge::{Builder, Op, Pass, Value};
use hedra_poly::{Arith, Scalar, memory};

pub static PASSES: [&Pass; 7] =
    [&merge::PASS, &shuffle::PASS, &exact::PASS, &sim::PASS, &grid::PASS, &LIBDEVICE, &host::PASS];

/// The PTX in a module that has been through `gpu-to-runtime`, or through upstream's `gpu-module-to-binary`.
pub fn ptx(module: Op) -> Vec<u8> {
    let text = |op: Op| match op.text("sym_name") {
        Some(name) if name.starts_with(host::PTX) => op.attr("value")?.as_bytes(),
        _ => host::assembly(op),
    };
    let ptx: Vec<_> = module.body().ops().into_iter().filter_map(text).flatten().filter(|&byte| byte != 0).collect();
    if ptx.is_empty() { b"// No GPU kernels.\n".into() } else { ptx }
}

/// The address of an element of an array of pointers or other 64-bit values.
fn slot(b: Builder, array: Value, number: usize) -> Value {
    memory::advance(b, array, b.int(number as i64), Scalar::I64)
}
