//! Irregular C programs that need not be valid at every size. An instrumented copy, the probe, finds which calls are
//! valid and which bytes they access.

mod generate;
mod kernel;

pub use kernel::Kernel;

use crate::program::{BuildCommands, Harness, Program};
use crate::settings::{BuildMode, Language, Settings, Target};
use crate::tree::Tree;

const BUILD_PROBE: &str = "clang-22 -w -DPROBE -DVERSION=probe -c kernels.c -o probe.o -fsanitize-trap=all \
    -fsanitize=signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,shift,pointer-overflow,builtin";

impl Program for Kernel {
    fn generate(seed: u64, settings: &Settings) -> Self {
        generate::generate_kernel(seed, settings.campaign.target)
    }

    fn get_harness(_: Language) -> Harness {
        let files =
            vec![("kernel.h", include_str!("probed/kernel.h")), ("harness.c", include_str!("probed/harness.c"))];
        Harness { files, build_command: "clang-22 -O2 -c harness.c".into() }
    }

    fn render_file(programs: &[Self]) -> (&'static str, String) {
        ("kernels.c", kernel::render_file(programs))
    }

    fn get_build_commands(Settings { common_flags, hedra_flags, .. }: &Settings) -> BuildCommands {
        let flags = format!("-w {common_flags} -c kernels.c");
        BuildCommands {
            reference: format!("{BUILD_PROBE} && clang-22 {flags} -DVERSION=reference -o reference.o"),
            optimized: format!(
                "hedra-cc {flags} -DVERSION=optimized -o optimized.o {hedra_flags} && \
                 hedra-cc harness.o probe.o reference.o optimized.o -lm -o harness {hedra_flags}"
            ),
        }
    }

    fn get_body(&self) -> &Tree {
        &self.body
    }

    fn with_body(&self, body: Tree) -> Self {
        Self { body, ..self.clone() }
    }

    fn get_check_command(&self, index: usize, settings: &Settings) -> String {
        let (max_iterations, run_count, call_count) = match (settings.campaign.target, settings.mode) {
            (Target::Sim, _) => (20_000, 1, 12),
            (Target::Cpu, BuildMode::Forced) => (200_000, 2, 12),
            (Target::Cpu, _) => (if self.seed.is_multiple_of(4) { 1_200_000 } else { 300_000 }, 3, 14),
        };
        let device = settings.get_device_variable();
        format!("{device}./harness {index} {} {max_iterations} {run_count} {call_count}", self.seed)
    }
}
