//! Gathers the outlined kernels into one `gpu.module`.
//!
//! Upstream's outlining makes a module for each launch. The driver compiles and loads a module at a time, so one
//! for the whole file starts sooner, and is a single valid PTX file.

use crate::libdevice::declares_libm;
use anyhow::Result;
use hedra_bridge::{Builder, Op, Options, Pass};
use indexmap::IndexMap;

pub static PASS: Pass =
    Pass { name: "gpu-merge-kernels", summary: "Gathers all GPU kernels into one module", options: &[], run };

const MODULE: &str = "hedra_kernels";

fn run(root: Op, _: &Options) -> Result<()> {
    let modules = root.find("gpu.module");
    let (mut names, mut library) = (IndexMap::new(), IndexMap::new());
    for (number, module) in modules.iter().enumerate() {
        let (declarations, own): (Vec<_>, Vec<_>) = module.body().ops().into_iter().partition(|&op| declares_libm(op));
        let [kernel] = own[..] else {
            return Err(module.error("a kernel must call no function but libm's, and use no global"));
        };
        for declaration in declarations {
            library.entry(declaration.text("sym_name")).or_insert(declaration);
        }
        // PTX allows fewer characters in a name than an object file does.
        let function = kernel.text("sym_name").unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = format!("hedra_{}_{number}", function.trim_end_matches("_kernel").trim_start_matches("hedra_"));
        names.insert(module.text("sym_name"), (kernel, name));
    }
    let Some((&merged, emptied)) = modules.split_first() else { return Ok(()) };
    let b = Builder::at_end(merged.body(), merged.location());
    for launch in root.find("gpu.launch_func") {
        if let Some((_, name)) = names.get(&launch.attr("kernel").and_then(|kernel| kernel.as_root_symbol())) {
            launch.set_attr("kernel", b.attr(format_args!("@{MODULE}::@{name}")));
        }
    }
    for (kernel, name) in names.values() {
        kernel.set_attr("sym_name", b.string(name));
        if suits_two_blocks(*kernel) {
            kernel.set_attr("nvvm.minctasm", b.attr("2 : i32"));
        }
        b.adopt(*kernel);
    }
    library.into_values().for_each(|declaration| b.adopt(declaration));
    merged.set_attr("sym_name", b.string(MODULE));
    emptied.iter().for_each(|module| module.erase());
    Ok(())
}

/// Whether to ask ptxas for two blocks on a multiprocessor. Left alone, it spends so many registers on the tests of
/// a stencil or a resident kernel that only one fits, or spills a factorisation's or a filter's to fit more. A product
/// of 256 threads needs all the registers that it takes, and is never resident.
fn suits_two_blocks(kernel: Op) -> bool {
    let constant = |op: &Op| op.operand(0).defining_op()?.int("value");
    let private: i64 = kernel.find("llvm.alloca").iter().filter_map(constant).max().unwrap_or(0);
    let has = |threads: i64| {
        kernel.attr("known_block_size").is_some_and(|size| size.to_string() == format!("array<i32: {threads}, 1, 1>"))
    };
    let shares = kernel.int("workgroup_attributions") > Some(0);
    let is_resident = kernel.find("llvm.fence").into_iter().any(hedra_gpu::is_grid_barrier);
    has(128) && shares || has(256) && (is_resident || shares && private < 16)
}
