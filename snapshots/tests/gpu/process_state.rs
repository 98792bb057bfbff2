//! The runtime in a process that also uses CUDA, forks or unloads libraries, against the mock driver.

use crate::{CUDA, built, driver_calls};
use hedra_snapshots::{Outcome, Sandbox};

/// Builds process_state.c as `host`. It links `libbase.so`, whose copy of the runtime all plugins bind to.
fn build_host() -> Sandbox {
    let sandbox = Sandbox::with(&[
        ("host.c", include_str!("../../gpu/process_state.c")),
        ("plugin.c", include_str!("../../gpu/plugin.c")),
        ("driver.c", include_str!("../../gpu/driver.c")),
    ]);
    sandbox.ok(&format!(
        "mkdir driver; clang-22 -shared -fPIC driver.c -o driver/libcuda.so.1
         hedra-cc -O3 {CUDA} -shared -fPIC -DFUNCTION=run_base -DFACTOR=7.0 plugin.c -o libbase.so
         clang-22 -w host.c -L. -lbase -o host"
    ));
    sandbox
}

#[track_caller]
fn run_host(sandbox: &Sandbox, environment: &str, actions: &str) -> Outcome {
    sandbox.ok(&format!("LD_LIBRARY_PATH=.:driver OMP_NUM_THREADS=1 {environment} ./host {actions}"))
}

fn count_calls(run: &Outcome, function: &str) -> usize {
    driver_calls(&run.stderr).into_iter().filter(|&call| call == function).count()
}

fn count_gpu_runs(run: &Outcome) -> usize {
    run.stderr.matches("hedra: ran cuda ").count()
}

#[test]
fn a_plugin_at_the_address_of_an_unloaded_one_launches_its_own_kernel() {
    let sandbox = build_host();
    for factor in [3, 5] {
        sandbox.ok(&format!(
            "hedra-cc -O3 {CUDA} -shared -fPIC -DFUNCTION=run_plugin -DFACTOR={factor}.0 plugin.c -o plugin_{factor}.so"
        ));
    }
    let run = run_host(&sandbox, "PRINT_PTX=1", "nest ./plugin_3.so ./plugin_5.so ./plugin_3.so nest");
    let parse_factor = |ptx: &str| u64::from_str_radix(&ptx.split_once(" 0d").unwrap().1[..16], 16).unwrap();
    let factors: Vec<_> = run.stdout.split(".target").skip(1).map(parse_factor).map(f64::from_bits).collect();
    assert_eq!(factors, [7.0, 3.0, 5.0, 3.0, 7.0]);
    assert_eq!(count_calls(&run, "cuModuleLoadData"), 3);
}

#[test]
fn a_context_reset_replaces_modules_and_buffers() {
    let sandbox = build_host();
    let allocation_count = count_calls(&run_host(&sandbox, "", "nest"), "cuMemAlloc_v2");
    for actions in ["nest reset nest nest", "nest reset retain nest nest"] {
        let run = run_host(&sandbox, "", actions);
        let counts = ["cuModuleLoadData", "cuMemHostAlloc", "cuMemAlloc_v2"].map(|name| count_calls(&run, name));
        assert_eq!((count_gpu_runs(&run), counts), (3, [2, 2, 2 * allocation_count]), "{}", run.stderr);
    }
}

#[test]
fn nothing_is_uploaded_for_a_module_that_fails_to_load() {
    // The first copies rows, and the second mirrors a histogram's bins.
    for program in [include_str!("../../gpu/scale.c"), include_str!("../../programs/histograms.c")] {
        let sandbox = built(program, CUDA);
        let log = sandbox.run("LD_LIBRARY_PATH=driver ./ours 9 3").stderr;
        let load_number = 1 + driver_calls(&log).iter().position(|&call| call == "cuModuleLoadData").unwrap();
        let run = sandbox.ok(&format!("LD_LIBRARY_PATH=driver FAIL_AT={load_number} ./ours 9 3"));
        let counts = ["cuModuleLoadData", "cuMemcpyHtoDAsync_v2"].map(|name| count_calls(&run, name));
        assert_eq!((count_gpu_runs(&run), counts), (0, [1, 0]), "{}", run.stderr);
    }
}

#[test]
fn a_second_module_is_compiled_only_when_savings_amortize_it() {
    let sandbox = build_host();
    let count_loads =
        |actions: &str| count_calls(&run_host(&sandbox, "", &format!("nest {actions}")), "cuModuleLoadData");
    assert_eq!(["save_ms=10", "save_ms=10000", &"save_ms=10 ".repeat(1000)].map(count_loads), [1, 2, 2]);
}

#[test]
fn the_toolkits_stub_library_is_not_loaded() {
    let sandbox = build_host();
    sandbox.ok("mkdir stubs; echo 'int cuInit(void) { return 34; }' > stub.c
         clang-22 -shared -fPIC -Wl,-soname,libcuda.so.1 stub.c -o stubs/libcuda.so");
    assert_eq!(count_gpu_runs(&run_host(&sandbox, "LD_LIBRARY_PATH=.:stubs:driver", "nest")), 1);
}

#[test]
fn a_forked_child_uses_the_gpu_only_if_its_parent_has_not() {
    let sandbox = build_host();
    assert_eq!(count_gpu_runs(&run_host(&sandbox, "", "fork nest")), 1);
    for (device, expects_warning) in [("auto", false), ("cuda", true)] {
        let run = run_host(&sandbox, &format!("HEDRA_DEVICE={device}"), "nest fork nest");
        assert!(count_gpu_runs(&run) == 1 && run.stderr.contains("hedra: ran cpu run_base"), "{}", run.stderr);
        assert_eq!(run.stderr.contains("warning: CUDA cannot be used after fork"), expects_warning);
    }
}

#[test]
fn a_nest_runs_during_a_stream_capture_and_restores_the_capture_mode() {
    let run = run_host(&build_host(), "", "capture nest capture_mode");
    assert_eq!((count_gpu_runs(&run), &*run.stdout), (1, "0\n"), "{}", run.stderr);
}
