//! Makes kernels call libdevice in place of libm. Upstream's target links it in, so the PTX needs no other file.
//!
//!   before: llvm.call @expf(%x)
//!   after:  llvm.call @__nv_expf(%x)
//!
//! The clones for `sim` are made before this, and keep the host's libm.

use anyhow::Result;
use hedra_bridge::{Builder, Op, Options, Pass};
use hedra_gpu_map::libdevice::{OPTIONS, find};
use hedra_poly::libm;

pub static PASS: Pass = Pass {
    name: "nvvm-libdevice",
    summary: "Turns the libm calls of kernels into calls of libdevice, which the module's target is to link",
    options: OPTIONS,
    run,
};

pub fn declares_libm(op: Op) -> bool {
    op.is("llvm.func") && op.blocks(0).is_empty() && op.text("sym_name").is_some_and(|name| libm::find(&name).is_some())
}

fn run(root: Op, options: &Options) -> Result<()> {
    for module in root.find("gpu.module") {
        let declarations: Vec<_> = module.body().ops().into_iter().filter(|&op| declares_libm(op)).collect();
        if !declarations.is_empty() {
            link(
                module,
                &find(options)?.ok_or_else(|| module.error("a kernel calls libm, and libdevice is not found"))?,
            )?;
        }
        for declaration in declarations {
            let (b, name) = (Builder::before(declaration), declaration.text("sym_name").unwrap_or_default());
            // The host's declaration has the host's attributes.
            let (twin, kind) = (format!("__nv_{name}"), declaration.attr("function_type").expect("it is a function"));
            b.op("llvm.func", &[]).string("sym_name", &twin).attr("function_type", kind).empty_region().build();
            for call in module.find("llvm.call").into_iter().filter(|call| call.text("callee").as_ref() == Some(&name))
            {
                call.set_attr("callee", b.symbol(&twin));
            }
            declaration.erase();
        }
    }
    Ok(())
}

/// Adds what `nvvm-attach-target{l=FILE}` would. A module that calls nothing is built without reading the file.
fn link(module: Op, file: &str) -> Result<()> {
    let (b, targets) = (Builder::before(module), module.attr("targets").map(|all| all.to_string()).unwrap_or_default());
    let settings = targets.strip_prefix("[#nvvm.target<").filter(|settings| !settings.contains("link = "));
    let settings =
        settings.ok_or_else(|| module.error("the module needs an NVVM target that names a chip and no library"))?;
    module.set_attr("targets", b.attr(format_args!("[#nvvm.target<link = {}, {settings}", b.strings([file]))));
    Ok(())
}
