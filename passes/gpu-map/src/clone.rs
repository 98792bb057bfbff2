//! Gives each CPU nest a GPU twin that is tried first.
//!
//!   before: %ran = poly.scop "cpu"
//!   after:  %ran = (poly.scop "gpu") || (poly.scop "cpu")
//!
//! A nest that yields false has had no effect, so the next version starts from the same inputs.

use anyhow::Result;
use hedra_bridge::{Builder, Op, Options, Pass};
use hedra_poly::{Arith, Target};

pub static CLONE: Pass =
    Pass { name: "poly-gpu-clone", summary: "Try a GPU copy of each nest before the CPU's", options: &[], run };

fn run(root: Op, _: &Options) -> Result<()> {
    for cpu in root.find("poly.scop").into_iter().filter(|op| op.text("target") == Some(Target::Cpu.to_string())) {
        let b = Builder::before(cpu);
        let gpu = b.copy(cpu);
        gpu.set_attr("target", b.string(&Target::Gpu.to_string()));
        let either = b.choose(gpu.result(), &[b.kind("i1")], |b, ran| {
            vec![if ran { b.boolean(true) } else { b.copy(cpu).result() }]
        });
        cpu.replace_with(&either.results());
    }
    Ok(())
}
