// LU factorisation without pivoting, as in a textbook; row pointers, counters from one, a scalar sum.
// check: 1 6 36 135
// runs: cpu
// bench: 1100
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline))
void lu_kernel(double **a, int n) {
  int i, j, k;
  double sum;
  for (j = 1; j <= n; j++) {
    for (i = 1; i <= j; i++) {
      sum = a[i][j];
      for (k = 1; k < i; k++) sum -= a[i][k] * a[k][j];
      a[i][j] = sum;
    }
    for (i = j + 1; i <= n; i++) {
      sum = a[i][j];
      for (k = 1; k < j; k++) sum -= a[i][k] * a[k][j];
      a[i][j] = sum / a[j][j];
    }
  }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  double **a = malloc((n + 1) * sizeof *a);
  for (int i = 1; i <= n; i++) {
    a[i] = malloc((n + 1) * sizeof **a);
    for (int j = 1; j <= n; j++) a[i][j] = noise(i * n + j) + (i == j) * n;
  }
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  lu_kernel(a, n);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  double sum = 0;
  for (long k = 0, count = n * n; k < count; k++) {
    double value = a[k / n + 1][k % n + 1];
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
