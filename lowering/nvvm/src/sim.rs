//! Clones each kernel, as it goes to NVPTX, into host code for the runtime's `sim` device.
//!
//!   before: %v = llvm.load %p                    nvvm.barrier0
//!   after:  %q = hedra_sim_global(%p, 8, read)   hedra_sim_barrier()
//!           %v = llvm.load %q
//!
//! Nothing else changes, so what the simulator tests is what a GPU would run.

use crate::libdevice::declares_libm;
use crate::shuffle::{BUTTERFLY, SHUFFLE};
use anyhow::Result;
use hedra_bridge::{Builder, Op, Options, Pass, Type, Value};
use hedra_loops::call;
use hedra_poly::Arith;
use indexmap::IndexMap;

pub static PASS: Pass =
    Pass { name: "nvvm-to-sim", summary: "Clones NVVM kernels into host code for the sim device", options: &[], run };

/// Attributes of a kernel's entry point, which `gpu-to-runtime` hands to the simulator.
pub const SHARED_BYTES: &str = "hedra.shared_bytes";
pub const BARRIERS: &str = "hedra.barriers";

/// The special registers, in the runtime's order.
const REGISTERS: [&str; 4] = ["tid", "ntid", "ctaid", "nctaid"];
/// The ops that touch memory, in the order of the runtime's `Access`, with the operand that is the address.
const ACCESSES: [(&str, usize); 3] = [("llvm.load", 0), ("llvm.store", 1), ("llvm.atomicrmw", 0)];
const ATOMIC: i64 = 2;

/// The function that runs one thread of `kernel`, given a pointer to each argument.
pub fn entry_name(kernel: &str) -> String {
    format!("{kernel}.sim")
}

fn run(root: Op, _: &Options) -> Result<()> {
    for module in root.find("gpu.module") {
        let shared = module.find("llvm.mlir.global");
        for kernel in module.find("llvm.func").into_iter().filter(|&function| !declares_libm(function)) {
            let entry = clone_for_host(Builder::before(module).at(kernel.location().plain()), kernel);
            let bytes = place_shared(entry, &shared)?;
            // A thread waits for others at a shuffle too.
            let barriers = entry.find("nvvm.barrier0").len() + entry.find(SHUFFLE).len();
            entry.walk().into_iter().zip(0..).try_for_each(|(op, site)| simulate(op, site))?;
            unpack_arguments(entry);
            for (name, value) in [(SHARED_BYTES, bytes), (BARRIERS, barriers as i64)] {
                entry.set_attr(name, Builder::before(entry).attr(value));
            }
        }
    }
    Ok(())
}

fn clone_for_host(b: Builder, kernel: Op) -> Op {
    let entry = b.op("llvm.func", &[]).string("sym_name", entry_name(&kernel.text("sym_name").unwrap_or_default()));
    let entry = entry.parsed("function_type", "!llvm.func<void (ptr)>").parsed("linkage", "#llvm.linkage<internal>");
    let (entry, clone) = (entry.empty_region().build(), b.copy(kernel));
    entry.take_body(clone);
    clone.erase();
    entry
}

fn unpack_arguments(entry: Op) {
    let (body, b) = (entry.body(), Builder::before(entry).at_start(entry.body()));
    let (parameters, pointer) = (body.arguments(), b.kind("!llvm.ptr"));
    let arguments = body.add_argument(pointer, b.location);
    for (number, parameter) in parameters.into_iter().enumerate() {
        let address = b.op("llvm.load", &[crate::slot(b, arguments, number)]).value(pointer);
        parameter.replace_uses_with(b.op("llvm.load", &[address]).value(parameter.kind()));
        body.erase_argument(0);
    }
}

/// Gives each shared buffer an address, counting from zero, and returns their total size.
fn place_shared(entry: Op, buffers: &[Op]) -> Result<i64> {
    let (mut addresses, mut end) = (IndexMap::new(), 0);
    for op in entry.find("llvm.mlir.addressof") {
        let name = op.text("global_name");
        if !addresses.contains_key(&name) {
            let buffer =
                buffers.iter().find(|buffer| buffer.text("sym_name") == name && buffer.int("addr_space") == Some(3));
            let array = buffer.and_then(|buffer| buffer.attr("global_type")?.as_type()?.as_llvm_array());
            let (length, element) =
                array.ok_or_else(|| op.error("sim knows no global but an array in shared memory"))?;
            let size = size_of(element, op)?;
            let start = (end + size - 1) / size * size;
            addresses.insert(name.clone(), start);
            end = start + length * size;
        }
        let b = Builder::before(op);
        op.replace_with(&[b.op("llvm.inttoptr", &[b.int(addresses[&name])]).value(op.result().kind())]);
    }
    Ok(end)
}

fn size_of(kind: Type, op: Op) -> Result<i64> {
    match kind.to_string().as_str() {
        "i1" | "i8" => Ok(1),
        "i16" => Ok(2),
        "i32" | "f32" => Ok(4),
        "i64" | "f64" => Ok(8),
        "i128" => Ok(16),
        other => Err(op.error(format_args!("sim cannot hold a value of type {other} in memory"))),
    }
}

/// Whether `address` is in the thread's own stack frame.
fn is_private(address: Value) -> bool {
    address
        .defining_op()
        .is_some_and(|op| op.is("llvm.alloca") || op.is("llvm.getelementptr") && is_private(op.operand(0)))
}

fn register_number(name: &str) -> Option<usize> {
    let (register, axis) = name.strip_prefix("nvvm.read.ptx.sreg.")?.split_once('.')?;
    Some(3 * REGISTERS.iter().position(|&known| known == register)? + "xyz".find(axis)?)
}

fn simulate(op: Op, site: i64) -> Result<()> {
    let (name, b) = (op.name(), Builder::before(op));
    let int = |value: i64| b.literal(value, b.kind("i32"));
    if let Some(access) = ACCESSES.iter().position(|&(known, _)| known == name) {
        let address = op.operand(ACCESSES[access].1);
        if !is_private(address) {
            let size = size_of(op.results().first().unwrap_or(&op.operand(0)).kind(), op)?;
            let check = if address.kind() == b.kind("!llvm.ptr<3>") { "hedra_sim_shared" } else { "hedra_sim_global" };
            let address = b.op("llvm.ptrtoint", &[address]).typed("i64");
            let arguments = [
                address,
                b.int(size),
                int(if op.int("ordering").unwrap_or(0) > 0 { ATOMIC } else { access as i64 }),
                int(site),
            ];
            op.set_operand(ACCESSES[access].1, call(b, check, &arguments, Some(b.kind("!llvm.ptr"))).result());
        }
    } else if let Some(number) = register_number(&name) {
        op.replace_with(&call(b, "hedra_sim_register", &[int(number as i64)], Some(b.kind("i32"))).results());
    } else if name == "nvvm.barrier0" {
        call(b, "hedra_sim_barrier", &[int(site)], None);
        op.erase();
    } else if name == SHUFFLE && op.attr("kind") == Some(b.attr(BUTTERFLY)) && op.result().kind() == b.kind("i32") {
        let arguments = [vec![int(site)], op.operands()].concat();
        op.replace_with(&call(b, "hedra_sim_shuffle", &arguments, Some(b.kind("i32"))).results());
    } else if hedra_gpu::is_grid_barrier(op) {
        call(b, "hedra_sim_grid_barrier", &[int(site)], None);
        op.erase();
    } else if name.starts_with("nvvm.") || name.starts_with("llvm.intr.mem") || name == "llvm.cmpxchg" {
        return Err(op.error(format_args!("sim cannot run {name}")));
    }
    Ok(())
}
