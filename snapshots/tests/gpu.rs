//! Runs `cuda` programs with no GPU: with no driver, with a stand-in driver that fails, and on `sim`.

#[path = "gpu/far.rs"]
mod far;
#[path = "gpu/libdevice.rs"]
mod libdevice;
#[path = "gpu/lookups.rs"]
mod lookups;
#[path = "gpu/process_state.rs"]
mod process_state;
#[path = "gpu/reductions.rs"]
mod reductions;
#[path = "gpu/stencils.rs"]
mod stencils;
#[path = "gpu/temporaries.rs"]
mod temporaries;
#[path = "gpu/tiles.rs"]
mod tiles;
#[path = "gpu/traffic.rs"]
mod traffic;

use hedra_snapshots::Sandbox;

const CUDA: &str = "--hedra-target=cuda --hedra-always --hedra-trace";

/// `plain` is clang's build of the program, `ours` is Hedra's, and `driver/` holds the stand-in libcuda.
fn built(program: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[("program.c", program), ("driver.c", include_str!("../gpu/driver.c"))]);
    sandbox.ok(&format!(
        "clang-22 -O3 program.c -lm -o plain; hedra-cc -O3 program.c -lm -o ours {flags}
         mkdir driver; clang-22 -shared -fPIC driver.c -o driver/libcuda.so.1"
    ));
    sandbox
}

fn scale(flags: &str) -> Sandbox {
    built(include_str!("../gpu/scale.c"), flags)
}

/// Runs `ours`, holds its output against clang's, and returns its stderr.
#[track_caller]
fn same_bits(sandbox: &Sandbox, environment: &str, arguments: &str) -> String {
    let ours = sandbox.ok(&format!("{environment} ./ours {arguments}"));
    assert!(ours.stdout == sandbox.ok(&format!("./plain {arguments}")).stdout, "{environment}: {}", ours.stderr);
    ours.stderr
}

/// The last figure of this name in what `HEDRA_STATS` printed.
fn count(stats: &str, name: &str) -> usize {
    stats.rsplit_once(&format!(" {name}=")).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// What `HEDRA_STATS=each` printed up to the end of the last run of the function `kernel`.
#[track_caller]
fn up_to<'a>(stats: &'a str, kernel: &str) -> &'a str {
    stats.rsplit_once(&format!("hedra: ran sim {kernel} ")).expect("the kernel ran on sim").0
}

fn driver_calls(stderr: &str) -> Vec<&str> {
    stderr.lines().filter_map(|line| line.strip_prefix("driver: ")).collect()
}

#[test]
fn the_driver_starts_once_and_the_second_run_loads_and_allocates_nothing() {
    let run = scale(CUDA).ok("LD_LIBRARY_PATH=driver ./ours 9 2");
    assert!(run.stdout.starts_with("errno kept\n"));
    insta::assert_snapshot!(run.stderr);
}

#[test]
fn any_driver_call_may_fail_and_the_cpu_gives_the_answer() {
    let sandbox = scale(CUDA);
    let log = sandbox.ok("LD_LIBRARY_PATH=driver ./ours 9 1").stderr;
    let calls = driver_calls(&log);
    let commit = calls.iter().rposition(|&call| call == "cuStreamSynchronize").unwrap();
    for (number, call) in (1..).zip(&calls[..=commit]) {
        let stderr = same_bits(&sandbox, &format!("LD_LIBRARY_PATH=driver FAIL_AT={number}"), "9 1");
        assert!(stderr.contains("hedra: ran cpu kernel") && !stderr.contains("ran cuda"), "{call}: {stderr}");
    }
}

#[test]
fn a_copy_back_that_fails_after_another_has_arrived_is_an_error() {
    let (sandbox, driver) = (scale(CUDA), "LD_LIBRARY_PATH=driver OMP_NUM_THREADS=1");
    let log = sandbox.ok(&format!("{driver} ./ours 400 1 >/dev/null")).stderr;
    let last = 1 + driver_calls(&log).iter().rposition(|&call| call == "cuMemcpyDtoHAsync_v2").unwrap();
    sandbox
        .run(&format!("{driver} FAIL_AT={last} ./ours 400 1"))
        .failed_with("after some results had been copied back");
}

#[test]
fn the_ranks_of_a_parallel_job_take_the_devices_in_turn() {
    let sandbox = scale(CUDA);
    for (rank, device) in [
        ("", 0),
        ("OMPI_COMM_WORLD_LOCAL_RANK=2", 2),
        ("SLURM_LOCALID=4", 1),
        ("PALS_LOCAL_RANKID=5", 2),
        ("SLURM_LOCALID=0 FLUX_TASK_LOCAL_ID=1", 1),
    ] {
        let stderr = sandbox.ok(&format!("LD_LIBRARY_PATH=driver {rank} ./ours 9 1")).stderr;
        assert!(stderr.contains(&format!("device {device}\n")), "{rank}: {stderr}");
    }
}

#[test]
fn a_resident_kernel_gets_no_more_blocks_than_the_device_holds() {
    let sandbox = built(include_str!("../programs/alternating_planes.c"), CUDA);
    let stderr = sandbox.ok("LD_LIBRARY_PATH=driver ./ours 300 >/dev/null").stderr;
    assert!(driver_calls(&stderr).contains(&"cuLaunchCooperativeKernel"), "{stderr}");
}

#[test]
fn a_device_that_was_asked_for_and_cannot_be_had_is_an_error() {
    let sandbox = scale(CUDA);
    sandbox
        .run("LD_LIBRARY_PATH=driver FAIL_AT=1 HEDRA_DEVICE=cuda ./ours 9 1")
        .failed_with("no GPU can be used: cuInit");
    sandbox.run("HEDRA_DEVICE=sim ./ours 9 1").failed_with("not built with --hedra-gpu-arch=sim");
    sandbox.run("HEDRA_DEVICE=tpu ./ours 9 1").failed_with("not one of auto, cuda, sim, cpu");
    let stderr = same_bits(&sandbox, "LD_LIBRARY_PATH=driver HEDRA_DEVICE=cpu", "9 1");
    assert!(stderr.contains("hedra: ran cpu kernel") && driver_calls(&stderr).is_empty(), "{stderr}");
}

#[test]
fn small_work_does_not_start_the_driver() {
    let stderr = same_bits(&scale("--hedra-target=cuda --hedra-trace"), "LD_LIBRARY_PATH=driver", "200 1");
    assert!(stderr.contains("hedra: ran cpu kernel") && driver_calls(&stderr).is_empty(), "{stderr}");
}

#[test]
fn nor_does_a_factorisation_that_one_core_does_quickly_or_a_long_chain() {
    let sandbox = built(include_str!("../gpu/chains.c"), "--hedra-target=cuda -march=native -ffp-contract=off");
    let stderr = same_bits(&sandbox, "LD_LIBRARY_PATH=driver OMP_NUM_THREADS=1", "");
    assert!(driver_calls(&stderr).is_empty(), "{stderr}");
}

#[test]
fn a_large_product_pays_for_the_driver() {
    let sandbox = built(include_str!("../gpu/products.c"), "--hedra-target=cuda --hedra-trace");
    let stderr = sandbox
        .ok("LD_LIBRARY_PATH=driver FAIL_AT=1 OMP_NUM_THREADS=1 timeout 1 ./ours 4000 >/dev/null || true")
        .stderr;
    assert_eq!(driver_calls(&stderr), ["cuInit"]);
}

#[test]
fn sim_counts_its_traffic_and_leaves_other_rounding_modes_to_the_cpu() {
    let sandbox = scale(&format!("{CUDA} --hedra-gpu-arch=sim"));
    // 64 x 64 doubles go in. Those come back, and as many again with a byte of mask for each.
    let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=1", "64 1");
    assert!(stderr.contains("hedra: ran sim kernel") && stderr.contains("bytes_in=32768 bytes_out=69632"), "{stderr}");
    let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim OMP_NUM_THREADS=1", "9 1 upward");
    assert!(stderr.contains("hedra: ran cpu kernel") && !stderr.contains("ran sim"), "{stderr}");
}

#[test]
fn any_sizes_of_block_tile_and_grid_give_the_same_bits() {
    for sizes in ["", "max-grid=2 block=3,2 product-block=4,3 registers=2,3 tile=5", "max-grid=1 registers=1,1 tile=1"]
    {
        let passes = format!("'--hedra-passes=hedra-cuda{{arch=sim always trace {sizes}}}'");
        let sandbox = built(include_str!("../gpu/products.c"), &format!("{CUDA} {passes}"));
        for size in ["1", "2", "37", "70", "203"] {
            let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim", size);
            assert!(size == "1" || stderr.contains("hedra: ran sim kernel"), "{sizes} at {size}: {stderr}");
        }
    }
}

#[test]
fn the_main_loop_of_a_triangular_product_has_no_test() {
    let sandbox = Sandbox::with(&[("products.c", include_str!("../gpu/products.c"))]);
    let ptx = sandbox
        .ok("clang-22 -O2 -Xclang -disable-llvm-passes -emit-llvm -S products.c
         hedra-opt products.ll --pass-pipeline='builtin.module(hedra-cuda)' --emit=ptx")
        .stdout;
    let block = ptx.split("\n$").max_by_key(|block| block.matches("add.rn.f32").count()).unwrap();
    let (label, (body, target)) = (block.split(':').next().unwrap(), block.split_once("bra").unwrap());
    assert!(target.trim_start().starts_with(&format!("${label};")), "{block}");
    let counts = ["add.rn.f32", "bar.sync", "ld.global", "ld.global.v"].map(|name| body.matches(name).count());
    assert_eq!(counts, [8 * 8 * 8, 1, 3, 3], "{block}");
}

/// Builds `program` for `sim` as `racy`, with its calls of `barrier` removed.
fn built_without(barrier: &str, program: &str) -> Sandbox {
    let sandbox = built(program, "");
    sandbox.ok(&format!(
        "hedra-cc -O3 -S -emit-llvm program.c {CUDA} --hedra-gpu-arch=sim
         sed -i '/call void @{barrier}/d' program.ll; hedra-cc program.ll --hedra-target=cuda -o racy"
    ));
    sandbox
}

#[test]
fn sim_stops_a_kernel_that_lacks_its_barriers() {
    let sandbox = built_without("hedra_sim_barrier", include_str!("../gpu/products.c"));
    sandbox.run("HEDRA_DEVICE=sim ./racy 37").failed_with("by another thread, with no barrier between");
}

#[test]
fn time_loops_run_in_a_resident_kernel_or_on_the_host() {
    let (scalars, planes) =
        (include_str!("../programs/carried_scalars.c"), include_str!("../programs/alternating_planes.c"));
    for (program, calls) in [(scalars, 2), (planes, 1)] {
        for (resident, kernels) in [(true, "resident blocks of 256 threads"), (false, "256 threads in a host loop")] {
            let flags = format!("{CUDA} '--hedra-passes=hedra-cuda{{arch=sim always trace resident={resident}}}'");
            let sandbox = built(program, &flags);
            let report = sandbox.ok(&format!("hedra-cc -O3 -c program.c {flags} --hedra-report")).stderr;
            let trace = same_bits(&sandbox, "HEDRA_DEVICE=sim", "45");
            assert!(report.contains(kernels) && trace.matches("ran sim kernel").count() == calls, "{report}{trace}");
        }
    }
}

#[test]
fn sim_stops_a_resident_kernel_that_lacks_its_grid_barriers() {
    let sandbox = built_without("hedra_sim_grid_barrier", include_str!("../programs/alternating_planes.c"));
    sandbox.run("HEDRA_DEVICE=sim ./racy 45").failed_with("by another block");
}

/// The runs on `sim`, and the bytes in and out, of a case of converge.c.
#[track_caller]
fn traffic(sandbox: &Sandbox, case: &str, rounds: usize) -> [usize; 3] {
    let stderr = same_bits(sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=1", &format!("{case} 20 {rounds}"));
    ["runs", "bytes_in", "bytes_out"].map(|name| count(&stderr, name))
}

#[test]
fn arrays_stay_on_the_device_while_a_host_loop_goes_round() {
    let sandbox = built(include_str!("../gpu/converge.c"), &format!("{CUDA} --hedra-gpu-arch=sim"));
    // One array goes in, with the other's border at most. Two come back, with the scalars of each round.
    for case in ["swapped", "copied", "block_copied", "two_nests", "row_pointers", "in_struct", "sets_errno", "local"] {
        let ([few, sent, fetched], [many, sent_later, fetched_later]) =
            (traffic(&sandbox, case, 4), traffic(&sandbox, case, 14));
        assert!(few >= 4 && many >= 14 && sent < 4000 && fetched < 7000, "{case}: {few} {many} {sent} {fetched}");
        assert!(sent_later == sent && fetched_later <= fetched + 10 * 12, "{case}: {sent_later} {fetched_later}");
    }
    // The host's own accesses move only their bytes.
    for case in ["reads", "writes", "sets", "moves", "new_borders"] {
        let (few, many) = (traffic(&sandbox, case, 4), traffic(&sandbox, case, 14));
        assert!(many[0] == 14 && many[1] + many[2] < few[1] + few[2] + 10 * 1000, "{case}: {few:?} {many:?}");
    }
    // These make arrays come back early, or change their layout.
    let runs = [("leaves", 4), ("jumps", 4), ("overlaps", 6), ("rounds_up", 5)];
    for (case, runs) in ["scans", "calls", "shrinks", "masked", "frees"].map(|case| (case, 9)).into_iter().chain(runs) {
        let [ran, sent, _] = traffic(&sandbox, case, 9);
        assert!(ran >= runs && (sent < ran * 2600 || ["masked", "frees"].contains(&case)), "{case}: {ran} {sent}");
        same_bits(&sandbox, "HEDRA_DEVICE=cpu", &format!("{case} 20 9"));
    }
    // A loop over many slices does not keep them all, so its second pass sends them again.
    let (once, twice) = (traffic(&sandbox, "moves_on", 40), traffic(&sandbox, "moves_on", 80));
    assert_eq!((once[0], twice[0], twice[1]), (40, 80, 2 * once[1]));
    let each = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=each", "moves_on 20 40");
    assert!((30..40).contains(&each.matches(" bytes_out=0 ").count()), "{each}");
}

#[test]
fn in_a_host_loop_only_a_failure_to_fetch_kept_results_is_an_error() {
    let (sandbox, driver) = (built(include_str!("../gpu/cleared.c"), CUDA), "LD_LIBRARY_PATH=driver");
    let log = same_bits(&sandbox, driver, "");
    let calls = driver_calls(&log);
    let count = |name| calls.iter().filter(|&&call| call == name).count();
    assert_eq!((count("cuMemcpyHtoDAsync_v2"), log.matches("ran cuda kernel").count()), (1, 3), "{log}");
    assert!(count("cuMemcpy3DAsync_v2") > 0, "{log}");
    for (number, &call) in (1..).zip(&calls) {
        let failing = format!("{driver} FAIL_AT={number}");
        let is_download = calls[..number].iter().rev().take(2).any(|&call| call == "cuMemcpyDtoHAsync_v2");
        match call {
            _ if is_download => _ = sandbox.run(&format!("{failing} ./ours")).failed_with("only on the device"),
            _ => {
                let stderr = same_bits(&sandbox, &failing, "");
                assert!(call == "cuMemAlloc_v2" || stderr.contains("hedra: ran cpu kernel"), "{call}: {stderr}");
            }
        }
    }
}

const MANAGED: &str = "--hedra-managed-memory";

#[test]
fn an_array_used_from_an_offset_is_touched_and_copied_only_there() {
    for (mode, bytes) in [("", 4096), (MANAGED, 0)] {
        let sandbox = built(include_str!("../gpu/offset.c"), &format!("{CUDA} --hedra-gpu-arch=sim {mode}"));
        let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=1", "");
        let copies = format!("bytes_in={bytes} bytes_out={bytes} ");
        assert!(stderr.contains("hedra: ran sim kernel") && stderr.contains(&copies), "{stderr}");
    }
}

#[test]
fn managed_memory_needs_no_copies_and_no_masks() {
    for program in [include_str!("../gpu/scale.c"), include_str!("../gpu/products.c")] {
        let sandbox = built(program, &format!("{CUDA} --hedra-gpu-arch=sim {MANAGED}"));
        let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=1", "37 2");
        assert!(stderr.contains("hedra: ran sim kernel") && stderr.contains("bytes_in=0 bytes_out=0 "), "{stderr}");
    }
}

#[test]
fn misaligned_elements_in_managed_memory_are_left_to_the_cpu() {
    let sandbox = built(include_str!("../gpu/offset.c"), &format!("{CUDA} --hedra-gpu-arch=sim {MANAGED}"));
    let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim", "misaligned");
    assert!(stderr.contains("hedra: ran cpu kernel") && !stderr.contains("ran sim kernel"), "{stderr}");
}

#[test]
fn memory_that_the_gpu_cannot_reach_is_left_to_the_cpu() {
    let sandbox = scale(&format!("{CUDA} {MANAGED}"));
    for memory in ["managed", "pageable"] {
        let stderr = sandbox.ok(&format!("LD_LIBRARY_PATH=driver MEMORY={memory} ./ours 9 1")).stderr;
        assert!(stderr.contains("hedra: ran cuda kernel") && !stderr.contains("cuMemcpy"), "{stderr}");
    }
    for memory in ["plain", "short"] {
        let stderr = same_bits(&sandbox, &format!("LD_LIBRARY_PATH=driver MEMORY={memory}"), "9 1");
        assert!(stderr.contains("hedra: ran cpu kernel") && !stderr.contains("cuLaunchKernel"), "{stderr}");
    }
}

#[test]
fn with_managed_memory_there_is_no_way_back_after_a_launch() {
    let (sandbox, driver) = (scale(&format!("{CUDA} {MANAGED}")), "LD_LIBRARY_PATH=driver MEMORY=managed");
    let log = sandbox.ok(&format!("{driver} ./ours 9 1")).stderr;
    let launch = 1 + driver_calls(&log).iter().position(|&call| call == "cuLaunchKernel").unwrap();
    for number in 1..=launch {
        let stderr = same_bits(&sandbox, &format!("{driver} FAIL_AT={number}"), "9 1");
        assert!(stderr.contains("hedra: ran cpu kernel"), "{stderr}");
    }
    sandbox.run(&format!("{driver} FAIL_AT={} ./ours 9 1", launch + 1)).failed_with("after a kernel had started");
}

fn emitted(nest: &str, options: &str, kind: &str) -> String {
    let pipeline = format!("--pass-pipeline='builtin.module(hedra-cuda{{arch=sm_90 always {options}}})'");
    Sandbox::with(&[("nest.mlir", nest)]).ok(&format!("hedra-opt nest.mlir {pipeline} --emit={kind}")).stdout
}

#[test]
fn ptx() {
    let ptx = emitted(include_str!("../passes/poly-lower-gpu/tiles.mlir"), "block=4,1 tile=4", "ptx");
    insta::assert_snapshot!(ptx);
}

#[test]
fn host_ir() {
    let module = emitted(include_str!("../passes/poly-lower-gpu/copies.mlir"), "trace", "llvm");
    let ptx = r#"\[\d+ x i8\] c"//\\0A// Generated by LLVM NVPTX.*""#;
    let filters = vec![(ptx, "<PTX>"), (r"text\.[0-9a-f]{16}", "text.<hash>")];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(module) });
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let sandbox = Sandbox::with(&[("empty.mlir", "")]);
    for (option, message) in [
        ("arch=sm_1", "'sm_1' is not a GPU architecture"),
        ("block=64,64", "whose product is at most 1024"),
        ("max-grid=0", "must be positive"),
    ] {
        let command = format!("hedra-opt empty.mlir --pass-pipeline='builtin.module(hedra-cuda{{{option}}})' -o out");
        sandbox.run(&command).failed_with(message);
        assert!(!sandbox.has("out"));
    }
}
