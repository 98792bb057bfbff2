//! The first choice between the original loops and new code.

use hedra_snapshots::Sandbox;

const SOURCE: &str = "#define _GNU_SOURCE
#include <fenv.h>
#include <stdlib.h>
double a[1 << 20], b[1 << 20];
__attribute__((noinline)) void divide(int n, int m, double *a, double *b) {
  for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i * m + j] /= b[i * m + j];
}
int main(int argc, char **argv) {
  for (int i = 0; i < 1 << 20; i++) b[i] = 1;
  if (argc > 3) feenableexcept(FE_INVALID);
  divide(atoi(argv[1]), atoi(argv[2]), a, b);
}";

#[test]
fn short_rows_and_unmasked_exceptions_select_the_original() {
    let sandbox = Sandbox::with(&[("a.c", SOURCE)]);
    sandbox.ok(
        "hedra-cc -O2 --hedra-trace a.c -lm -o default; hedra-cc -O2 --hedra-trace --hedra-always a.c -lm -o always",
    );
    for (command, expected) in [
        ("default 1001 1001", "cpu"),
        ("default 1000000 1", "original"),
        ("always 9 1", "cpu"),
        ("always 9 9 trap", "original"),
    ] {
        let trace = sandbox.ok(&format!("./{command}")).stderr;
        assert!(trace.contains(&format!("hedra: ran {expected} divide")), "{command}: {trace}");
    }
}

#[test]
fn a_short_outer_loop_in_vector_lanes_selects_the_original() {
    let source = "#include <stdlib.h>
double a[1 << 20], low[3 << 10], f[1 << 20][3];
__attribute__((noinline)) void update(long n, long m, double a[n][m], double low[3][n], double f[m][3]) {
  for (long i = 0; i < n; i++) for (long j = 0; j < m; j++) {
    a[i][j] += 2;
    for (long k = 0; k < 3; k++) low[k][i] = low[k][i] < f[j][k] ? low[k][i] : f[j][k];
  }
}
int main(int argc, char **argv) { update(atoi(argv[1]), atoi(argv[2]), (void *)a, (void *)low, f); }";
    let sandbox = Sandbox::with(&[("a.c", source)]);
    sandbox.ok("hedra-cc -O3 --hedra-trace a.c");
    for (sizes, expected) in [("1000 1000", "cpu"), ("1 1000000", "original")] {
        let trace = sandbox.ok(&format!("./a.out {sizes}")).stderr;
        assert!(trace.contains(&format!("hedra: ran {expected} update")), "{sizes}: {trace}");
    }
}
