//! Generated code in the situations that callers put it in, under a debugger, and in builds that must not change.

use hedra_snapshots::Sandbox;

const OURS: &str = "hedra-cc -O3 -march=native -DKERNEL=ours -c kernel.c";

fn kernel() -> Sandbox {
    Sandbox::with(&[("kernel.c", include_str!("../callers/kernel.c")), ("main.c", include_str!("../callers/main.c"))])
}

#[test]
fn errno_survives_a_failed_malloc_with_no_other_call_beside_it() {
    let sandbox = kernel();
    sandbox.ok(&format!(
        "{OURS} --hedra-always --hedra-threads=off; clang-22 -O3 -march=native -DKERNEL=plain -c kernel.c -o plain.o
         readelf -s kernel.o | grep -q malloc
         hedra-cc -O1 -fopenmp main.c kernel.o plain.o -lm -Wl,--wrap=malloc,--wrap=pthread_create -o alone; ./alone no-memory"
    ));
}

#[test]
fn a_temporary_around_a_nest_is_allocated_once_for_each_size_and_freed() {
    let source = r#"#include <stdio.h>
#include <stdlib.h>
extern int allocations, held;
void kernel(int n, double *a) {
#pragma nounroll
  for (int t = 0; t < 6; t++) {
    int rows = n + t / 3;
    double *p = malloc(sizeof *p * rows * n);
    for (int i = 0; i < rows; i++)
      for (int j = 0; j < n; j++) p[i * n + j] = a[j] * i + t;
    printf("%g ", a[t] = p[rows * n - 1]);
    free(p);
  }
}
int main(int argc, char **argv) {
  static double a[200] = {[199] = 1};
  kernel(199 + argc, a);
  printf("%d %d", allocations, held);
}"#;
    let counter = "#include <stddef.h>
int allocations, held;
void *__real_malloc(size_t), __real_free(void *);
void *__wrap_malloc(size_t bytes) { return allocations++, held++, __real_malloc(bytes); }
void __wrap_free(void *block) { held -= block != 0, __real_free(block); }";
    let run = Sandbox::with(&[("a.c", source), ("counter.c", counter)])
        .ok("hedra-cc -O3 -g --hedra-trace a.c counter.c -Wl,--wrap=malloc,--wrap=free -o a; ./a");
    assert_eq!((run.stdout.as_str(), run.stderr.matches("hedra: ran").count()), ("199 200 201 203 204 205 2 0", 6));
}

#[test]
fn locals_with_disjoint_lifetimes_share_their_stack_space() {
    let source = "#define REVERSE_ROWS for (int i = 0; i < n; i++) { \\
          double row[1 << 17]; \\
          for (int j = 0; j < n; j++) row[j] = a[i][j] + 1; \\
          for (int j = 0; j < n; j++) a[i][j] = row[n - 1 - j]; }
        __attribute__((noinline)) void reverse(int n, double a[n][n]) { REVERSE_ROWS REVERSE_ROWS REVERSE_ROWS }
        double a[400][400] = {{5}};
        int main(int argc, char **argv) { reverse(399 + argc, a); return a[0][399] != 8; }";
    // The three arrays of 1 MiB fit a stack of 2 MiB only if they share a slot.
    let command = "hedra-cc -O2 --hedra-always --hedra-trace rows.c; ulimit -s 2048; ./a.out";
    let trace = Sandbox::with(&[("rows.c", source)]).ok(command).stderr;
    assert!(trace.contains("hedra: ran cpu reverse"), "{trace}");
}

const RESTRICT_PRODUCT: &str = "void multiply(long n, double c[restrict n][n], double a[n][n], double b[n][n]) {
  for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}";

#[test]
fn a_sum_that_llvm_keeps_in_a_register_is_still_tiled_and_vectorised() {
    let sandbox = Sandbox::with(&[("product.c", RESTRICT_PRODUCT)]);
    let remarks = sandbox.ok("hedra-cc -O2 -march=x86-64-v3 --hedra-report -c product.c").stderr;
    assert!(remarks.contains("3 (tiles of") && remarks.contains("2 (4 lanes)"), "{remarks}");
}

#[test]
fn a_host_loses_the_attributes_that_threads_invalidate() {
    let sandbox = Sandbox::with(&[("product.c", RESTRICT_PRODUCT)]);
    for (compiler, expected) in [("clang-22", true), ("hedra-cc", false)] {
        let command = format!("{compiler} -O2 -S -emit-llvm product.c -o - | grep -B1 '^define.*@multiply('");
        let header = sandbox.ok(&command).stdout;
        for attribute in ["nosync", "nofree", "memory(argmem"] {
            assert_eq!(header.contains(attribute), expected, "{header}");
        }
    }
}

#[test]
fn the_original_loops_keep_what_llvm_knows_of_static_pointers() {
    let source = "#include <stdlib.h>
static double (*u)[99][5], (*v)[99][5];
void allocate(void) { u = malloc(1 << 20), v = SECOND; }
void add(int n, int m) {
  for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) for (int k = 0; k < 5; k++) u[i][j][k] += v[i][j][k];
}";
    let sandbox = Sandbox::with(&[("add.c", source)]);
    for (second, expected) in [("malloc(1<<20)", true), ("u", false), ("u+1", false)] {
        let command = format!("hedra-cc -O2 -march=x86-64-v3 '-DSECOND={second}' -S -emit-llvm add.c -o -");
        let module = sandbox.ok(&command).stdout;
        assert!(module.contains("@hedra.nest"), "{module}");
        assert_eq!(module.contains("hedra.global.1"), expected, "{second}");
    }
}

#[test]
fn any_caller_gets_the_same_bits() {
    let sandbox = kernel();
    let link = "kernel.o plain.o -lm -pthread -Wl,--wrap=malloc,--wrap=pthread_create";
    sandbox.ok(&format!(
        "{OURS} --hedra-always --hedra-trace; clang-22 -O3 -march=native -DKERNEL=plain -c kernel.c -o plain.o
         clang-22 -O1 -fopenmp -c main.c -o llvm.o; hedra-cc llvm.o {link} -fopenmp -o llvm
         gcc -O1 -fopenmp -c main.c -o gnu.o; hedra-cc gnu.o {link} \"$(gcc -print-file-name=libgomp.so)\" -o gnu"
    ));
    let libraries = sandbox.ok("readelf -d gnu").stdout;
    assert!(libraries.contains("libgomp"), "{libraries}");
    // Workers that were idle for long are created again.
    for (command, version, threads) in [
        ("llvm threads", "cpu", 5..=u32::MAX),
        ("llvm small-stack", "cpu", 3..=u32::MAX),
        ("llvm fork", "cpu", 2..=u32::MAX),
        ("llvm rounding", "cpu", 2..=u32::MAX),
        ("llvm flush", "cpu", 2..=u32::MAX),
        ("llvm no-memory", "original", 0..=u32::MAX),
        // Inside the caller's own region no more threads start.
        ("llvm region", "cpu", 0..=0),
        ("gnu region", "cpu", 0..=0),
        ("gnu after-region", "cpu", 2..=u32::MAX),
    ] {
        let outcome = sandbox.ok(&format!("OMP_NUM_THREADS=3 ./{command}"));
        let mut lines = outcome.stderr.lines().peekable();
        let start = format!("hedra: ran {version} ours kernel.c:4");
        assert!(lines.peek().is_some() && lines.all(|line| line.starts_with(&start)), "{outcome:?}");
        assert!(threads.contains(&outcome.stdout.parse::<u32>().unwrap()), "{outcome:?}");
    }
}

#[test]
fn a_debugger_finds_the_lines_of_an_optimised_nest() {
    let sandbox = kernel();
    sandbox.ok(&format!("{OURS} -g; llvm-dwarfdump-22 --verify kernel.o; mkdir elsewhere"));
    let gdb = "gdb -batch -ex 'break 9' -ex 'break 11' -ex 'info breakpoints' -ex 'list kernel.c:9,9' ../kernel.o";
    let said = sandbox.ok(&format!("cd elsewhere; {gdb}")).stdout;
    for line in ["kernel.c:9", "kernel.c:11"] {
        assert!(said.lines().any(|place| place.ends_with(line) && place.contains(" in hedra.nest.")), "{said}");
    }
    assert!(said.contains("row[p] += a[r][q][s] * by[s][p];"), "{said}");
    assert!(!sandbox.ok(&format!("{OURS}; readelf -S kernel.o")).stdout.contains(".debug"));
}

#[test]
fn instrumented_and_strict_builds_are_clangs_own() {
    let sandbox = kernel();
    for flags in [
        "-fsanitize=address",
        "-fsanitize=thread",
        "-fsanitize=undefined",
        "--coverage",
        "-fprofile-instr-generate -fcoverage-mapping",
        "-ffp-model=strict",
        "-frounding-math",
        "-ftrapping-math",
        "-include pragma.h",
    ] {
        sandbox.ok(&format!(
            "echo '#pragma STDC FENV_ACCESS ON' > pragma.h; {OURS} --hedra-always {flags}; mv kernel.o ours.o
             {} {flags}; cmp kernel.o ours.o",
            OURS.replace("hedra-cc", "clang-22")
        ));
    }
}

#[test]
fn the_same_input_gives_the_same_object() {
    let sandbox = kernel();
    for flags in ["-g", "--hedra-target=cuda"] {
        sandbox.ok(&format!(
            "{OURS} {flags} -o first.o; nm first.o | grep -q hedra; mkdir -p other
             TMPDIR=other MALLOC_PERTURB_=7 {OURS} {flags} --hedra-report -o second.o; cmp first.o second.o"
        ));
    }
}

#[test]
fn the_parts_of_a_run_that_is_too_hard_are_tried() {
    let source = "__attribute__((noinline)) void both(long n, double a[n][n], double b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i][j] += b[j][i];
  for (long i = 0; i < n; i++)
    for (long j = 0; j < i * 1000000007L + 2; j++) b[i][0] += 1;
}
int main(void) {
  static double a[1][1], b[1][1] = {{5}};
  both(1, a, b);
  return a[0][0] != 5 || b[0][0] != 7;
}";
    let sandbox = Sandbox::with(&[("both.c", source)]);
    let remarks = sandbox.ok("hedra-cc -O2 -g --hedra-always --hedra-trace --hedra-report both.c").stderr;
    assert!(remarks.contains("both.c:2:3: remark: nest left as written: its loop bounds could overflow"), "{remarks}");
    assert!(sandbox.ok("./a.out").stderr.starts_with("hedra: ran cpu both both.c:2"));
}

#[test]
fn a_run_and_its_parts_may_each_have_gpu_kernels() {
    let source = "void both(long n, long m, long ld, double *a, double *b, double *c) {
  for (long at = ld << 25; at < (ld << 25) + n; at++) {
    long i = at - (ld << 25);
    for (long j = 2; j < m; j++) c[i] += a[i] > 0;
    for (long j = i; j < m; j++)
      for (long k = 0; k <= i; k++) c[(i + 1) * ld + k] += a[i * ld + j] * b[i * ld + k + j];
  }
}";
    // The input is not optimised, since LLVM would remove the offset that makes the bounds of the whole run overflow.
    let command = "clang-22 -O2 -Xclang -disable-llvm-passes -emit-llvm -c both.c
        hedra-opt both.bc --pass-pipeline='builtin.module(hedra-cuda{arch=sim always report})' --emit=llvm -o both.ll";
    let remarks = Sandbox::with(&[("both.c", source)]).ok(command).stderr;
    assert!(remarks.contains("could overflow") && remarks.matches("mapped to GPU").count() > 1, "{remarks}");
}

#[test]
fn nests_that_are_hard_for_isl_are_soon_done_with() {
    let offsets: Vec<_> = (0..14).map(|number| format!("p{number}")).collect();
    let source = format!(
        "void divisions(int n, int m, int p, double a[][700], double b[][700]) {{
  for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] += b[j][i];
  for (int t = 0; t < p; t++) for (int i = 0; i < n; i++) for (int j = i / 3; j < m; j++)
    for (int k = j % 7; k < p; k += 3) {{
      a[(i + j) / 5][(k + t) % 11 + j / 3] += a[(2 * i + k) / 7][(j + t) % 13];
      if ((i + k) % 3 == 1) b[(j - k) / 3 + 9][(i + 5 * t) % 17] = a[k / 2][(i + j) % 5] + b[(j + t) / 3][i % 6];
    }}
}}
void offsets(long n, float a[][700], float *b, long {}) {{
  for (long i = 0; i < n; i++) for (long j = 0; j < 700; j++) a[i][j] = b[j + {}];
}}",
        offsets.join(", long "),
        offsets.join("] + b[j + ")
    );
    let sandbox = Sandbox::with(&[("hard.c", &source)]);
    let remarks = sandbox.ok("ulimit -t 40; hedra-cc -O2 --hedra-report -c hard.c").stderr;
    for remark in [
        "2:3: remark: nest left as written: the analysis ran over",
        "2:3: remark: nest optimised",
        "10:3: remark: nest optimised",
    ] {
        assert!(remarks.contains(remark), "{remarks}");
    }
}
