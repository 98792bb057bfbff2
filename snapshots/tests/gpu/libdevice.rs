//! libm calls go to the GPU where the flags allow it and libdevice is found. A stand-in takes its place here.

use super::{CUDA, built, same_bits};
use hedra_snapshots::Sandbox;

const APPROXIMATE: &str = "-fapprox-func -fno-math-errno";

/// With a toolkit in `cuda, 1%/`.
fn with_toolkit() -> Sandbox {
    let sandbox = built(include_str!("../../gpu/approximate.c"), "");
    std::fs::write(sandbox.path().join("library.ll"), include_str!("../../gpu/libdevice.ll")).unwrap();
    sandbox.ok("mkdir -p 'cuda, 1%/nvvm/libdevice'
        clang-22 --target=nvptx64-nvidia-cuda -c -emit-llvm library.ll -o 'cuda, 1%/nvvm/libdevice/libdevice.10.bc'");
    sandbox
}

#[test]
fn calls_that_may_be_approximate_run_on_the_device() {
    let sandbox = with_toolkit();
    sandbox.ok(&format!(
        "hedra-cc -O3 -Werror program.c -lm -o ours {CUDA} --hedra-gpu-arch=sim {APPROXIMATE} '--cuda-path=cuda, 1%'"
    ));
    let trace = same_bits(&sandbox, "HEDRA_DEVICE=sim", "");
    assert!(["sim singles", "sim mixed", "cpu precise"].iter().all(|ran| trace.contains(ran)), "{trace}");
}

#[test]
fn the_ptx_holds_what_it_needs_of_libdevice_and_keeps_its_own_rounding() {
    let sandbox = with_toolkit();
    sandbox.ok("clang-22 -O2 -ffast-math -Xclang -disable-llvm-passes -emit-llvm -c program.c");
    for (environment, option) in [
        ("", "libdevice=cuda%2c%201%25/nvvm/libdevice/libdevice.10.bc"),
        ("CUDA_HOME=\"$PWD/cuda, 1%\"", ""),
        ("CUDA_HOME= CUDA_PATH='cuda, 1%'", ""),
    ] {
        let pipeline = format!("--pass-pipeline='builtin.module(hedra-cuda{{always {option}}})'");
        let ptx = sandbox.ok(&format!("{environment} hedra-opt program.bc {pipeline} --emit=ptx")).stdout;
        assert!(["stand-in expf", "stand-in pow", ".rn.f32"].iter().all(|text| ptx.contains(text)), "{ptx}");
        assert!(
            ["stand-in log", ".extern", ".ftz", "mul.f32", "add.f32"].iter().all(|text| !ptx.contains(text)),
            "{ptx}"
        );
    }
    let missing = "hedra-opt program.bc --pass-pipeline='builtin.module(hedra-cuda{libdevice=missing.bc})'";
    sandbox.run(missing).failed_with("'missing.bc', which is not a file");
}

#[test]
fn the_remark_says_what_a_call_lacks() {
    let sandbox = with_toolkit();
    for (flags, toolkit, remedy) in [
        ("-fno-math-errno", "cuda, 1%", "round 'expf' as the CPU does; -ffast-math"),
        ("-fapprox-func", "cuda, 1%", "'expf' would not set errno on a GPU; add -fno-math-errno"),
        (APPROXIMATE, ".", "'expf' needs libdevice; install the CUDA toolkit"),
    ] {
        let command = format!("hedra-cc -O3 -c program.c {CUDA} --hedra-report {flags} '--cuda-path={toolkit}'");
        let report = sandbox.ok(&command).stderr;
        assert!(report.contains(remedy) && !report.contains("mapped to GPU"), "{report}");
    }
}
