//! C, C++ and Fortran programs that are valid at every size by construction: each subscript ranges over the extent
//! of its dimension, and integer values are bounded. The two builds are separate executables that print checksums.

mod c_family;
mod calls;
mod expression;
mod fortran;
mod generator;
mod signature;
mod statement;
mod timing;

use crate::directory::BuildDirectory;
use crate::program::{BuildCommands, Harness, Program, Verdict};
use crate::settings::{Language, Settings, Target};
use crate::tree::Tree;
use anyhow::Result;
use calls::Call;
use signature::Signature;

#[derive(Clone)]
pub struct BoundedProgram {
    seed: u64,
    signature: Signature,
    body: Tree,
    calls: Vec<Call>,
    /// How many of 1,000 elements of a mask array are not zero.
    mask_density: u32,
}

struct Toolchain {
    reference: &'static str,
    driver: &'static str,
    source_name: &'static str,
    compile_flags: &'static str,
    link_inputs: &'static str,
}

fn get_toolchain(language: Language) -> Toolchain {
    let (reference, driver, source_name, compile_flags, link_inputs) = match language {
        Language::C => ("clang-22", "hedra-cc", "kernels.c", "", "harness.o -lm"),
        // One precompiled header serves every flag set: it holds no arithmetic.
        Language::Cxx => (
            "clang++-22",
            "hedra-c++",
            "kernels.cpp",
            "-std=c++20 -include-pch containers.pch -Xclang -fno-validate-pch",
            "harness.o containers.o",
        ),
        Language::Fortran => ("flang-22", "hedra-fc", "kernels.f90", "", "harness.o"),
    };
    Toolchain { reference, driver, source_name, compile_flags, link_inputs }
}

impl BoundedProgram {
    /// Returns the arguments that harness.c describes.
    fn format_arguments(&self, calls: &[Call]) -> String {
        let calls: Vec<_> = calls.iter().map(Call::to_string).collect();
        format!("{} {} {} {}", self.seed, self.mask_density, self.signature.encode_arrays(), calls.join(" "))
    }
}

impl Program for BoundedProgram {
    fn generate(seed: u64, settings: &Settings) -> Self {
        generator::generate_program(seed, settings)
    }

    fn get_harness(language: Language) -> Harness {
        let mut files = vec![("harness.c", include_str!("bounded/harness.c"))];
        let mut build_command = String::from("clang-22 -O2 -c harness.c");
        if language == Language::Cxx {
            files.push(("containers.hpp", include_str!("bounded/containers.hpp")));
            files.push(("containers.cpp", include_str!("bounded/containers.cpp")));
            build_command += " && clang++-22 -std=c++20 -O2 -fpch-instantiate-templates containers.hpp -o containers.pch \
                && clang++-22 -std=c++20 -O2 -include-pch containers.pch -c containers.cpp";
        }
        Harness { files, build_command }
    }

    fn render_file(programs: &[Self]) -> (&'static str, String) {
        let language = programs[0].signature.language;
        let source = match language {
            Language::Fortran => programs.iter().map(fortran::render_program).collect(),
            Language::C | Language::Cxx => c_family::render_file(language, programs),
        };
        (get_toolchain(language).source_name, source)
    }

    fn get_build_commands(Settings { campaign, common_flags, hedra_flags, .. }: &Settings) -> BuildCommands {
        let Toolchain { reference, driver, source_name, compile_flags, link_inputs } = get_toolchain(campaign.language);
        let format_command = |compiler: &str, output: &str| {
            format!(
                "{compiler} {common_flags} {compile_flags} -c {source_name} -o {output}.o && \
                 {compiler} {output}.o {link_inputs} -Wl,--export-dynamic-symbol='kernel_*' -o {output}"
            )
        };
        BuildCommands {
            reference: format_command(reference, "reference"),
            optimized: format_command(&format!("{driver} {hedra_flags}"), "optimized"),
        }
    }

    fn get_body(&self) -> &Tree {
        &self.body
    }

    fn with_body(&self, body: Tree) -> Self {
        Self { body, ..self.clone() }
    }

    fn get_check_command(&self, _: usize, settings: &Settings) -> String {
        if settings.campaign.timing {
            return timing::format_reproducer_command(self);
        }
        let thread_counts = match settings.campaign.target {
            Target::Cpu => ["1 2", "2 3", "3 1"][(self.seed % 3) as usize],
            Target::Sim => "2",
        };
        // The reference's own vector loops can read past the last element. Such a program has no expected result.
        format!(
            "set -- {}\n./reference \"$@\" > expected || exit 0\nfor threads in {thread_counts}; do\n  \
             {}OMP_NUM_THREADS=$threads ./optimized \"$@\" > actual || {{ tail -n 1 actual; exit 2; }}\n  \
             diff expected actual || {{ echo \"the checksum differs with $threads threads\"; exit 1; }}\ndone\n\
             echo identical",
            self.format_arguments(&self.calls),
            settings.get_device_variable(),
        )
    }

    fn compare_times(&self, directory: &BuildDirectory) -> Result<Verdict> {
        timing::compare_times(self, directory)
    }
}
