//! `hedra-bench pack` and its folder, with the `sim` device or stand-ins in the places of the GPU and NVIDIA's tools.

use hedra_snapshots::{Outcome, Sandbox};

const SCALE: &str = r#"// check: 1 33
// bench: 100
#include <stdio.h>
#include <stdlib.h>
float a[100][100];
__attribute__((noinline)) void scale(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] = 2 * a[i][j] + STEP * i;
}
int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  scale(n);
  printf("%g\n", a[n - 1][n - 1]);
  fprintf(stderr, "seconds 0.25\n");
}
"#;
const NO_LOOPS: &str = "#include <cstdio>\nint main() { std::puts(\"hello\"); }";
const PACK: &str = "hedra-bench pack -o pack --clock stderr-last";
const SIM: &str = "--gpu-arch sim --flags -DSTEP=1";
/// Hides the machine's own CUDA folder. The stand-in driver runs no kernel, and gives back zeros.
const DRIVER: &str = "export LD_LIBRARY_PATH=driver CUDA_HOME=$PWD/cuda;";

fn project() -> Sandbox {
    Sandbox::with(&[
        ("scale.c", SCALE),
        ("driver.c", include_str!("../../../snapshots/gpu/driver.c")),
        ("nvidia.c", include_str!("stand_ins/nvidia.c")),
        ("compute-sanitizer", include_str!("stand_ins/compute-sanitizer")),
    ])
}

/// A folder for the stand-in driver, whose program's right answer is zero.
fn for_the_driver(flags: &str) -> Sandbox {
    let project = project();
    project.ok(&format!(
        "{PACK} --flags -DSTEP=0 {flags} scale.c; mkdir driver; clang-22 -shared -fPIC driver.c -o driver/libcuda.so.1"
    ));
    project
}

/// A command that writes a shell script.
fn script(file: &str, body: &str) -> String {
    format!("cat >'{file}' <<'END'\n#!/bin/sh\n{body}\nEND\nchmod +x '{file}'\n")
}

/// The cells of one row, under the given headings.
#[track_caller]
fn cells<'a, const N: usize>(run: &'a Outcome, name: &str, headings: [&str; N]) -> [&'a str; N] {
    let text = &run.stdout;
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split('|').skip(1).map(str::trim).collect()).collect();
    let row = rows.iter().find(|row| row.first() == Some(&name)).expect(text);
    headings.map(|heading| row[rows[0].iter().position(|cell| *cell == heading).expect(text)])
}

#[track_caller]
fn says(run: &Outcome, texts: &[&str]) {
    assert!(texts.iter().all(|text| run.stdout.contains(text)), "{}{}", run.stdout, run.stderr);
}

#[test]
fn a_moved_folder_checks_and_times_its_programs() {
    let project = project();
    project.ok(&format!("cp scale.c 'é t.c'; {PACK} {SIM} 'é t.c'; mv pack 'déjà vu'"));
    let run = project.ok("HEDRA_DEVICE=sim 'déjà vu/run'");
    let headings = ["clang, ms", "hedra on cpu, ms", "hedra on sim, ms", "ran on sim", "outputs"];
    assert_eq!(cells(&run, "é t", headings), ["250", "250", "250", "yes", "equal"]);
    for yardstick in ["plain-sgemm", "plain-dgemm", "plain-stream"] {
        assert_eq!(cells(&run, yardstick, ["ran on sim", "outputs"]), ["yes", "equal"]);
    }
    says(&run, &["4 passed, 0 failed, 0 not fully checked"]);
    assert!(!project.ok("ldd 'déjà vu/é t.hedra'").stdout.contains("libomp"));
    // The reference computes only the rows that are hashed.
    project
        .ok("cd déjà*; [ \"$(./yardsticks.clang sgemm 520)\" = \"$(HEDRA_DEVICE=cpu ./yardsticks.hedra sgemm 520)\" ]");

    project.run("déjà*/run é").failed_with("no program is called é");
    let wrong = project.run("clang-22 -DSTEP=2 scale.c -o 'déjà vu/é t.clang'; HEDRA_DEVICE=sim déjà*/run 'é t'");
    assert_eq!(cells(&wrong.failed_with("1 of 1 programs failed"), "é t", ["outputs"]), ["DIFFERS on sim (33)"]);
}

#[test]
fn a_program_that_never_reaches_the_device_fails_unless_allowed_and_a_silent_one_never_passes() {
    let project = Sandbox::with(&[("hello.cpp", NO_LOOPS), ("mute.c", "int main() {}")]);
    let strict = project.run("hedra-bench pack -o strict hello.cpp; strict/run hello");
    says(&strict.failed_with("failed"), &["NEVER RAN on cuda"]);
    let lax =
        project.ok("hedra-bench pack -o lax --allow-declined --clock stdout-last hello.cpp mute.c >&2; lax/run hello mute || echo status $?");
    assert_eq!(cells(&lax, "hello", ["ran on cuda", "outputs"]), ["no", "equal"]);
    says(&lax, &["Printed no time where --clock says on cuda: hello"]);
    says(&lax, &["NOT COMPARED", "No results to compare: mute", "1 passed, 0 failed, 1 not fully", "status 3"]);
}

#[test]
fn peers_are_timed_by_the_same_clock_and_their_faults_are_their_own() {
    let project = project();
    let peer = |file, result, seconds| script(file, &format!("echo {result}; echo took {seconds} >&2"));
    project.ok(&format!(
        "mkdir 'à b'; {}{}{}{PACK} {SIM} one=scale.c two=scale.c --peer 'rivé l=à b' --peer bad:two=dies; rm -r 'à b'",
        peer("à b/one", "$(($1 - 1))", "0.5"),
        peer("à b/two", "7", "2"),
        script("dies", "echo no luck >&2; exit 9"),
    ));
    let run = project.ok("HEDRA_DEVICE=sim pack/run one two");
    let headings = ["rivé l, ms", "over rivé l", "outputs"];
    assert_eq!(cells(&run, "one", headings), ["500", "2.00x", "equal"]);
    assert_eq!(cells(&run, "two", headings), ["2000", "8.00x", "equal"]);
    assert_eq!(cells(&run, "geomean", headings), ["1000", "4.00x", ""]);
    says(&run, &["differ from clang's on rivé l: two (100)\n", "Failed on bad (exit status: 9 no luck): two (100)"]);
}

#[test]
fn what_does_not_fit_the_budget_is_named_and_is_no_pass() {
    let project = project();
    let slow = script("pack/scale.clang", "[ $1 = 100 ] && sleep 600; exec pack/real $1");
    project.ok(&format!("{PACK} {SIM} scale.c; mv pack/scale.clang pack/real; {slow}"));
    let run = project.ok("BUDGET=8 HEDRA_DEVICE=sim timeout 12 pack/run scale || echo status $?");
    says(&run, &["ONLY 2 of 3 sizes compared", "Timed out on clang: scale (100)", "0 passed, 0 failed", "status 3"]);
    assert_eq!(cells(&run, "scale", ["hedra on sim, ms"]), ["250"]);

    let run = project.ok("BUDGET=0 HEDRA_DEVICE=sim pack/run scale || echo status $?");
    says(&run, &["NOT COMPARED", "Skipped for lack of time on sim: scale (33), scale (1), scale (100)", "status 3"]);
}

#[test]
fn the_runtime_gives_the_kernel_times_and_a_fall_back_to_the_cpu_fails() {
    let project = for_the_driver("--nests scale");
    let run = project.ok(&format!("{DRIVER} pack/run scale"));
    let [kernels, all] =
        cells(&run, "scale", ["kernels, ms", "with transfers, ms"]).map(|it| it.parse::<f64>().unwrap());
    assert!(kernels < all, "{}", run.stdout);

    let calls = project.ok(&format!("{DRIVER} pack/scale.hedra 33")).stderr;
    let launch = calls.lines().filter(|it| it.starts_with("driver: ")).position(|it| it.ends_with("cuLaunchKernel"));
    let run = project.run(&format!("{DRIVER} FAIL_AT={} pack/run scale", launch.unwrap() + 1)).failed_with("failed");
    says(&run, &["FAILED on cuda (33)", "this nest runs on the CPU"]);

    let other = project.run(&format!("sed -i s/nests=scale/nests=other/ pack/programs; {DRIVER} pack/run scale"));
    assert!(other.stdout.contains("NEVER RAN") && !other.stdout.contains("kernels, ms"), "{}", other.stdout);
}

#[test]
fn the_sanitizer_is_found_and_only_its_findings_fail_a_program() {
    let project = for_the_driver("");
    let run = |mode: &str| project.run(&format!("rm -f sanitized; {DRIVER} SANITIZER={mode} RUNS=0 pack/run scale"));
    let verdicts = |run: &Outcome| cells(run, "scale", ["memcheck", "racecheck", "outputs"]).join("; ");

    project.ok("mkdir -p bin cuda/bin; chmod +x compute-sanitizer; cp compute-sanitizer bin");
    assert_eq!(verdicts(&run("").succeeded()), "clean; clean; equal");
    assert_eq!(project.read("sanitized"), "memcheck 33\nracecheck 33\n");

    let found = run("finds").failed_with("1 of 1 programs failed");
    assert_eq!(verdicts(&found), "clean; ERRORS; FAILED on racecheck (33)");
    says(&found, &["Error: Race reported"]);

    let idle = run("idles");
    assert_eq!((&verdicts(&idle)[..], idle.success), ("no verdict; no verdict; equal, NOT SANITIZED", false));

    let refused = run("refuses").succeeded();
    assert_eq!(verdicts(&refused), "device refused; device refused; equal");
    assert_eq!(project.read("sanitized"), "memcheck 33\n");

    // One on the machine's own PATH would come before the CUDA folder's.
    if !project.run("mv bin/compute-sanitizer cuda/bin; command -v compute-sanitizer").success {
        assert_eq!(verdicts(&run("").succeeded()), "clean; clean; equal");
        project.ok("rm -r cuda");
        says(&run("").succeeded(), &["compute-sanitizer: not found"]);
    }
}

#[test]
fn plain_loops_are_held_against_cublas_and_the_copy_rate() {
    let project = project();
    // Hedra's builds become clang's, with the lines of two nests that took 2 and 1 microseconds.
    let nests = "for ms in 0.002 0.001; do echo hedra: ran cuda f f.c:1
                 echo hedra: run start_ms=1 kernel_ms=$ms total_ms=3; done >&2; exec \"${0%.*}.clang\" \"$@\"";
    project.ok(&format!(
        "{}{PACK} {SIM} scale.c --peer rival:scale=rival; mv pack/probe pack/real
         mkdir -p cuda/lib64; clang-22 -shared -fPIC nvidia.c -Wl,-soname,libcuda.so.1 -o cuda/lib64/libcublas.so.13
         {}{}{}",
        script("rival", "echo 99; printf 'kernel_seconds=0.000006\\ntook 1\\n' >&2"),
        script("pack/probe", "ln -sf cuda/lib64/*.13 ours.so; LD_PRELOAD=./ours.so exec pack/real \"$1\" \"$2\""),
        script("pack/yardsticks.hedra", nests),
        script("pack/scale.hedra", nests),
    ));
    let run = |environment: &str| project.run(&format!("{DRIVER} SIZE=200 RUNS=1 {environment} pack/run"));
    let full = run("");
    for (name, rate, share) in [
        ("plain-sgemm", "16.0 TFLOP/s", "40.0% of cuBLAS SGEMM"),
        ("plain-dgemm", "16.0 TFLOP/s", "80.0% of cuBLAS DGEMM"),
        ("plain-stream", "3840 GB/s", "192% of device copy"),
        ("cuBLAS SGEMM", "40.0 TFLOP/s", ""),
        ("cuBLAS DGEMM", "20.0 TFLOP/s", ""),
        ("cuBLAS DGEMM, default math", "50.0 TFLOP/s", ""),
        ("device copy", "2000 GB/s", ""),
        ("bus to the device", "20.0 GB/s", ""),
    ] {
        assert_eq!(cells(&full, name, ["rate", "share"]), [rate, share]);
    }
    let headings = ["start, ms", "kernels, ms", "with transfers, ms", "over rival", "over rival kernels"];
    assert_eq!(cells(&full, "scale", headings), ["2.00", "0.003", "4.00", "4.00x", "2.00x"]);
    says(&full, &["GPU: Stand-in GPU", "cuda/lib64/libcublas.so.13"]);

    let bare = run("CUBLAS_FAILS=1");
    assert_eq!(cells(&bare, "plain-sgemm", ["rate", "share"]), ["16.0 TFLOP/s", ""]);
    assert_eq!(cells(&bare, "plain-stream", ["share"]), ["192% of device copy"]);
    says(&bare, &["cuBLAS: not found"]);
}

#[test]
fn a_failure_leaves_no_folder_and_touches_no_other() {
    let project = Sandbox::with(&[("bad.c", "int x = ;"), ("good.c", "int main() {}")]);
    for (arguments, message) in [
        ("bad.c", "cannot build bad"),
        ("plain-sgemm=good.c", "the name plain-sgemm is taken"),
        ("good.c --peer rival", "write PEER=FOLDER"),
        ("good.c --peer ../rival=.", "cannot name a folder"),
        ("good.c --peer rival=.", "not a folder with a file named as one of the programs"),
        ("good.c --peer rival:other=good.c", "no program is called other"),
        ("good.c --peer rival:good=good.c", "not an executable file"),
        ("good.c --peer rival:good=/bin/sh --peer rival:good=/bin/sh", "two files are given"),
        ("good.c --max-megabytes 1", "raise --max-megabytes"),
    ] {
        project.run(&format!("hedra-bench pack -o pack {arguments}")).failed_with(message);
        assert!(!project.has("pack"));
    }
    project.run("mkdir mine; touch mine/file; hedra-bench pack -o mine bad.c").failed_with("cannot make the folder");
    assert!(project.has("mine/file"));
}
