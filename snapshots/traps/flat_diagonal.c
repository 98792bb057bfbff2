// Eliminates below the diagonal of a flat matrix; trap: LLVM turns j * ld + j into j * (ld + 1), a second stride.
// check: 0 1 7 33 90
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void eliminate_kernel(int n, int ld, double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) {
      for (int k = 0; k < j; k++) a[i * ld + j] -= a[i * ld + k] * a[k * ld + j];
      a[i * ld + j] /= a[j * ld + j];
    }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 0, ld = n + 3;
  double *a = malloc((n * ld + 1) * sizeof *a);
  for (int at = 0; at < n * ld; at++) a[at] = at * 17 % 61 / 61.0 + (at % (ld + 1) == 0) * n;
  eliminate_kernel(n, ld, a);
  for (int at = 0; at < n * ld; at++) printf("%.17g\n", a[at]);
  free(a);
  return 0;
}
