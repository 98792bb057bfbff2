//! `--hedra-verify`, and turning Hedra off for a loop or a function.

use hedra_snapshots::Sandbox;

const FLAGS: &str = "-O3 -march=native --hedra-always --hedra-verify";

/// Returns what the verifying build printed to stderr, having checked that its results are the plain build's.
fn verified(source: &str, flags: &str, run: &str) -> String {
    let sandbox = Sandbox::with(&[("p.c", source)]);
    let plain = sandbox.ok(&format!("clang-22 -O3 -march=native p.c -pthread -lm; {run}"));
    let ours = sandbox.ok(&format!("hedra-cc {FLAGS} {flags} p.c -pthread -lm; {run}"));
    assert_eq!(ours.stdout, plain.stdout);
    ours.stderr
}

#[test]
fn both_versions_run_and_the_original_decides() {
    for source in [
        include_str!("../../docs/examples/matmul.c"),
        include_str!("../programs/whole_reductions.c"),
        include_str!("../programs/minplus_rows.c"),
        include_str!("../traps/concurrent_callers.c"),
        include_str!("../traps/errno_sqrt.c"),
        include_str!("../traps/page_edge.c"),
        include_str!("../traps/strided_gaps.c"),
    ] {
        let said = verified(source, "", "./a.out 37");
        assert!(said.contains("same bits in") && said.contains("speed-up") && !said.contains("MISMATCH"), "{said}");
    }
}

#[test]
fn stores_in_loops_that_data_ends_are_undone() {
    let said = verified(include_str!("../programs/csr_times_dense.c"), "", "./a.out 37");
    assert!(said.contains("spmm_kernel: same bits in 1 of 1 calls"), "{said}");
}

#[test]
fn the_gpu_version_is_verified_too() {
    let flags = "--hedra-target=cuda --hedra-gpu-arch=sim --hedra-trace";
    let said = verified(include_str!("../../docs/examples/heat.c"), flags, "HEDRA_DEVICE=sim ./a.out 20");
    assert!(said.contains("ran sim diffuse") && said.contains("p.c:6 diffuse: same bits in 1 of 1 calls"), "{said}");
}

#[test]
fn a_store_that_is_never_made_may_lie_in_memory_that_is_not_there() {
    let source = "#include <stdio.h>
        #include <sys/mman.h>
        __attribute__((noinline)) void mark(int n, int *to, int *wanted) {
          for (int i = 0; i < n; i++) if (wanted[i]) to[i] += i;
        }
        int main(void) {
          static int wanted[3072] = {[7] = 1, [1023] = 1};
          int *to = mmap(0, 12288, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(to + 1024, 4096, PROT_READ), mprotect(to + 2048, 4096, PROT_NONE);
          mark(3072, to, wanted);
          printf(\"%d %d\\n\", to[7], to[1023]);
        }";
    assert!(verified(source, "", "./a.out").contains("mark: same bits in 1 of 1 calls"));
}

#[test]
fn a_wrong_result_is_reported_and_undone() {
    let source = "#include <stdio.h>
        double a[4] = {1, 2, 3, 4}, sum;
        __attribute__((noinline)) double kernel(int n, double s) {
          for (int i = 0; i < n; i++) s += a[i] = a[i] * 3;
          return s;
        }
        int main(void) { sum = kernel(4, 0), printf(\"%g %g\\n\", sum, a[3]); }";
    let sandbox = Sandbox::with(&[("p.c", source)]);
    sandbox.ok("clang-22 -O2 -gline-tables-only -Xclang -disable-llvm-passes -emit-llvm -S p.c
        hedra-opt p.ll --mlir-print-debuginfo --poly-raise=always --poly-verify -o model.mlir");
    for (fault, message) in [
        ("s/arith.mulf/arith.addf/", "5 of the elements differ; the first, in 'a', is 4.0 and should be 3.0"),
        ("s/arith.addf/arith.mulf/", "is 0.0 and should be 30.0"),
    ] {
        let run = sandbox.ok(&format!(
            "sed {fault} model.mlir | hedra-opt --poly-lower-cpu=always --hedra-to-llvm --emit=llvm -o wrong.ll
             hedra-cc wrong.ll; ./a.out"
        ));
        assert_eq!(run.stdout, "30 12\n");
        assert!(run.stderr.contains(message) && run.stderr.contains("MISMATCH in 1 of 1 calls"), "{}", run.stderr);
    }
}

#[test]
fn hedra_can_be_turned_off_in_c() {
    let source = "#define NEST for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] += i;
        __attribute__((annotate(\"hedra.off\"))) static void off(int n, double a[n][n]) { NEST }
        __attribute__((annotate(\"other\"), noinline)) void on(int n, double a[n][n]) { NEST }
        __attribute__((noinline)) void mixed(int n, double a[n][n]) {
          #pragma nounroll_and_jam
          NEST
          NEST
        }
        int main(int n, char **) {
          double a[9][9] = {};
          for (int k = 0; k < n; k++) off(9, a);
          on(9, a), mixed(9, a);
          return a[8][8] != 32;
        }";
    let sandbox = Sandbox::with(&[("p.c", source)]);
    let flags = "-std=c23 -O3 -Wall -Werror p.c";
    let report = sandbox.ok(&format!("clang-22 {flags}; hedra-cc {flags} --hedra-always --hedra-trace --hedra-report"));
    assert_eq!(report.stderr.matches("Hedra is turned off for it").count(), 2, "{}", report.stderr);
    assert_eq!(sandbox.ok("./a.out").stderr, "hedra: ran cpu on p.c:3\nhedra: ran cpu mixed p.c:7\n");
}

#[test]
fn hedra_can_be_turned_off_in_fortran() {
    let nest = "do j = 1, n\n do i = 1, n\n a(i, j) = 2 * a(i, j)\n end do\n end do\n";
    let source = format!("subroutine s(n, a)\n real a(n, n)\n!dir$ nounroll_and_jam\n{nest}{nest}end\n");
    let report = Sandbox::with(&[("p.f90", &source)]).ok("hedra-fc -O3 -c p.f90 --hedra-report").stderr;
    let remarks: Vec<_> = report.lines().filter(|line| line.contains("remark")).collect();
    assert!(matches!(remarks[..], [off, on] if off.contains("turned off") && on.contains("optimised")), "{report}");
}
