//! Makes a kernel's arithmetic round as the CPU's does.
//!
//!   before: math.sqrt %x fastmath<fast>
//!   after:  llvm.call_intrinsic "llvm.sqrt"(%x)
//!
//! With no fast-math flags NVPTX emits `.rn` instructions, which ptxas may not fuse. Upstream's conversion would
//! turn math ops into calls to libdevice, and rejects `llvm.intr` ops; it leaves an intrinsic called by name alone.

use anyhow::Result;
use hedra_bridge::{Builder, Op, Options, Pass};
use hedra_gpu_map::exact;

pub static PASS: Pass =
    Pass { name: "gpu-exact-math", summary: "Keeps GPU arithmetic correctly rounded and unfused", options: &[], run };

fn run(root: Op, _: &Options) -> Result<()> {
    for op in root.find("gpu.module").into_iter().flat_map(Op::walk) {
        if let Some(intrinsic) = exact::intrinsic(&op.name()) {
            let operands = op.operands();
            let call = Builder::before(op).op("llvm.call_intrinsic", &operands).string("intrin", intrinsic);
            let call = call.segments(&[operands.len(), 0]).parsed("op_bundle_sizes", "array<i32>");
            op.replace_with(&[call.value(op.result().kind())]);
        } else if exact::is_inexact(&op.name()) {
            return Err(op.error(format_args!("a GPU would not round {} as the CPU does", op.name())));
        } else if op.has("fastmath") {
            op.set_attr("fastmath", Builder::before(op).attr("#arith.fastmath<none>"));
        }
    }
    Ok(())
}
