//! Turns the gpu dialect's host ops into calls to the runtime, and each `gpu.binary` into a string of PTX.
//!
//!   before: gpu.launch_func @kernels::@k blocks in (..) threads in (..) args(%a)
//!   after:  hedra_gpu_launch(@k, sizes, [&%a])
//!
//! `@k` is then a constant laid out as the runtime's `Kernel`. Upstream's `gpu-to-llvm` is not used because its
//! calls cannot fail; here a failure sticks in the runtime until the generated code asks.

use crate::{grid, sim, slot};
use anyhow::Result;
use hedra_bridge::{Builder, Op, Options, Pass, Value};
use hedra_gpu::{Side, buffer, start};
use hedra_loops::call;
use hedra_poly::{Arith, Scalar, memory};

pub static PASS: Pass = Pass {
    name: "gpu-to-runtime",
    summary: "Lowers GPU host ops to runtime calls, and embeds the PTX",
    options: &[],
    run,
};

/// A string of PTX is named by this and then its module's name.
pub const PTX: &str = "ptx.";

/// The PTX in a `gpu.binary`.
pub fn assembly(binary: Op) -> Option<Vec<u8>> {
    binary.attr("objects")?.elements().first()?.as_gpu_object()
}

fn run(root: Op, _: &Options) -> Result<()> {
    for op in root.walk() {
        let name = op.name();
        if name.starts_with("gpu.") && op.results().iter().any(|result| result.kind().to_string() == "!gpu.async.token")
        {
            return Err(op.error("asynchronous GPU ops are not supported"));
        }
        let b = || Builder::before(op);
        match name.as_str() {
            "gpu.alloc" => {
                let b = b();
                if op.result().kind() != b.kind(Side::Device.buffer_type()) {
                    return Err(op.error(format_args!("a device buffer must be a {}", Side::Device.buffer_type())));
                }
                let bytes = integer(b, op.operand(0));
                let address = call(b, "hedra_gpu_alloc", &[bytes], Some(b.kind("!llvm.ptr"))).result();
                op.result().replace_uses_with(buffer(b, address, bytes, Side::Device));
            }
            "gpu.dealloc" => _ = call(b(), "hedra_gpu_free", &[start(b(), op.operand(0))], None),
            "gpu.memset" => {
                let (b, buffer) = (b(), op.operand(0));
                side(op, buffer)?;
                let byte = b.op("arith.extui", &[op.operand(1)]).typed("i32");
                call(b, "hedra_gpu_memset", &[start(b, buffer), byte, length(b, buffer)], None);
            }
            "gpu.memcpy" => {
                let (b, to, from) = (b(), op.operand(0), op.operand(1));
                let function = match (side(op, to)?, side(op, from)?) {
                    (Side::Device, Side::Host) => "hedra_gpu_upload",
                    (Side::Host, Side::Device) if op.has(hedra_gpu::CHANGES_ONLY) => "hedra_gpu_download_changes",
                    (Side::Host, Side::Device) => "hedra_gpu_download",
                    _ => return Err(op.error("a copy must go between the host and the device")),
                };
                call(b, function, &[start(b, to), start(b, from), length(b, from)], None);
            }
            "gpu.launch_func" => launch(root, op)?,
            _ => continue,
        }
        op.erase();
    }
    for binary in root.find("gpu.binary") {
        let ptx = assembly(binary).ok_or_else(|| binary.error("this binary holds no PTX"))?;
        string(Builder::before(binary), &format!("{PTX}{}", binary.text("sym_name").unwrap_or_default()), &ptx);
        binary.erase();
    }
    root.remove_attr("gpu.container_module");
    Ok(())
}

fn side(op: Op, buffer: Value) -> Result<Side> {
    let side = [Side::Host, Side::Device].into_iter().find(|side| buffer.kind().to_string() == side.buffer_type());
    side.ok_or_else(|| op.error(format_args!("{} is not a buffer of bytes", buffer.kind())))
}

fn integer(b: Builder, value: Value) -> Value {
    if value.kind() == b.kind("index") { b.cast("arith.index_cast", value, "i64") } else { value }
}

fn length(b: Builder, buffer: Value) -> Value {
    integer(b, b.op("memref.dim", &[buffer, b.zero(b.kind("index"))]).typed("index"))
}

fn launch(root: Op, op: Op) -> Result<()> {
    let (b, operands) = (Builder::before(op), op.operands());
    let count = op.attr("operandSegmentSizes").and_then(|sizes| sizes.as_i32s()).map_or(0, |sizes| sizes[11]);
    let (sizes, arguments) = operands.split_at(6);
    let is_scalar = |value: &Value| {
        Scalar::of(value.kind()).is_some() || ["index", "!llvm.ptr"].contains(&&*value.kind().to_string())
    };
    if arguments.len() != count as usize || !arguments.iter().all(is_scalar) {
        return Err(op.error("a launch must have only a grid, a block, and scalar and pointer arguments"));
    }
    let spill = |values: &[Value]| {
        let slots = memory::local(b, Scalar::I64, values.len() as i64);
        for (number, &value) in values.iter().enumerate() {
            memory::store(b, value, slot(b, slots, number), Scalar::I64);
        }
        slots
    };
    let sizes = spill(&sizes.iter().map(|&size| integer(b, size)).collect::<Vec<_>>());
    let arguments = spill(&arguments.iter().map(|&argument| spill(&[integer(b, argument)])).collect::<Vec<_>>());
    call(b, "hedra_gpu_launch", &[address(b, &describe(root, op)?), sizes, arguments], None);
    Ok(())
}

/// Adds the constant that describes the launched kernel to the runtime, and returns its name.
fn describe(root: Op, launch: Op) -> Result<String> {
    let symbol = |name: &str| root.body().ops().into_iter().find(|op| op.text("sym_name").as_deref() == Some(name));
    let module = launch.attr("kernel").and_then(|kernel| kernel.as_root_symbol()).unwrap_or_default();
    let binary = symbol(&module).filter(|op| op.is("gpu.binary"));
    let binary = binary.ok_or_else(|| launch.error("the kernel is not compiled: run gpu-module-to-binary first"))?;
    let (b, kernel) = (Builder::before(binary), launch.text("kernel").unwrap_or_default());
    if symbol(&kernel).is_some() {
        return Ok(kernel);
    }
    let (name, entry) = (format!("{kernel}.name"), symbol(&sim::entry_name(&kernel)));
    string(b, &name, kernel.as_bytes());
    let kind = "!llvm.struct<(ptr, ptr, ptr, i64, i64, i64)>";
    let b = b.inside(constant(b, &kernel, kind).region(&[]).build().body());
    let count = |name| b.int(entry.and_then(|entry| entry.int(name)).unwrap_or(0));
    let fields = [
        address(b, &name),
        address(b, &format!("{PTX}{module}")),
        entry.map_or_else(|| b.op("llvm.mlir.zero", &[]).typed("!llvm.ptr"), |_| address(b, &sim::entry_name(&kernel))),
        count(sim::SHARED_BYTES),
        count(sim::BARRIERS),
        b.int(launch.has(grid::RESIDENT).into()),
    ];
    b.op("llvm.return", &[memory::aggregate(b, kind, fields.into_iter().enumerate())]).build();
    Ok(kernel)
}

fn address(b: Builder, symbol: &str) -> Value {
    memory::symbol_address(b, symbol)
}

fn constant(b: Builder, name: &str, kind: &str) -> hedra_bridge::Spec {
    let global = b.op("llvm.mlir.global", &[]).string("sym_name", name).parsed("global_type", kind);
    global.parsed("linkage", "#llvm.linkage<private>").flag("constant", true)
}

fn string(b: Builder, name: &str, text: &[u8]) {
    let text = [text.strip_suffix(b"\0").unwrap_or(text), b"\0"].concat();
    constant(b, name, &format!("!llvm.array<{} x i8>", text.len()))
        .attr("value", b.string(&text))
        .empty_region()
        .build();
}
