//! Turns each barrier for a whole grid into PTX, and marks the launches whose blocks must therefore be resident.
//!
//! The first thread of each block adds to one counter, and waits for its top bit to flip. The amounts sum to 2^31, so
//! the counter needs no resetting. All launches go to one stream, so one counter serves the module.

use anyhow::Result;
use hedra_bridge::{Builder, Op, Options, Pass};
use hedra_gpu::is_grid_barrier;
use indexmap::IndexSet;

pub static PASS: Pass =
    Pass { name: "nvvm-grid-barriers", summary: "Lowers the barriers of resident kernels to PTX", options: &[], run };

/// On a `gpu.launch_func`.
pub const RESIDENT: &str = "hedra.resident";
const COUNTER: &str = "hedra_grid_counter";

/// The block's own barriers stand before and after this. A lone block needs no more.
const WAIT: &str = "{
\t.reg .pred %is;
\t.reg .b32 %blocks, %amount, %before, %now;
\tmov.u32 %blocks, %nctaid.x;
\tmov.u32 %now, %tid.x;
\tsetp.ne.u32 %is, %now, 0;
\tsetp.eq.or.u32 %is, %blocks, 1, %is;
\t@%is bra MET;
\tmov.u32 %now, %ctaid.x;
\tsetp.eq.u32 %is, %now, 0;
\tsub.u32 %amount, 0x80000001, %blocks;
\tselp.u32 %amount, %amount, 1, %is;
\tmembar.gl;
\tatom.global.add.u32 %before, [$0], %amount;
WAIT:
\tld.volatile.global.u32 %now, [$0];
\txor.b32 %now, %now, %before;
\tsetp.ge.s32 %is, %now, 0;
\t@%is bra WAIT;
\tmembar.gl;
MET:
\t}";

fn run(root: Op, _: &Options) -> Result<()> {
    let mut resident = IndexSet::new();
    for module in root.find("gpu.module") {
        let barriers: Vec<_> = module.walk().into_iter().filter(|&op| is_grid_barrier(op)).collect();
        if !barriers.is_empty() {
            let global = Builder::before(module).at_start(module.body()).op("llvm.mlir.global", &[]);
            let global = global.string("sym_name", COUNTER).parsed("global_type", "i32").parsed("value", "0 : i32");
            global.parsed("linkage", "#llvm.linkage<internal>").parsed("addr_space", "1 : i32").empty_region().build();
        }
        for barrier in barriers {
            let b = Builder::before(barrier);
            let counter = b.op("llvm.mlir.addressof", &[]).attr("global_name", b.symbol(COUNTER)).typed("!llvm.ptr<1>");
            let wait = b.op("llvm.inline_asm", &[counter]).string("asm_string", WAIT);
            wait.string("constraints", "l,~{memory}").flag("has_side_effects", true).build();
            resident.extend(barrier.ancestors().find_map(|kernel| kernel.text("sym_name")));
            barrier.erase();
        }
    }
    for launch in root.find("gpu.launch_func") {
        if launch.text("kernel").is_some_and(|kernel| resident.contains(&kernel)) {
            launch.set_attr(RESIDENT, Builder::before(launch).attr("unit"));
        }
    }
    Ok(())
}
