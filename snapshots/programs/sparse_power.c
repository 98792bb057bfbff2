// Power iteration on a CSR matrix: row bounds from an array, x[column[p]], and empty rows.
// check: 1 6 40 139
// runs: cpu sim
// bench: 200000
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline))
void power_kernel(int steps, int n, const int *start, const int *column, const double *value, double *x, double *y) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++) {
      double sum = 0;
      for (int p = start[i]; p < start[i + 1]; p++) sum += value[p] * x[column[p]];
      y[i] = sum;
    }
    for (int i = 0; i < n; i++) x[i] = 0.1 + y[i] / 16;
  }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]), *start = calloc(n + 1, sizeof *start), *column = malloc(sizeof *column * n * 32);
  double *value = malloc(sizeof *value * n * 32), *x = malloc(sizeof *x * n), *y = malloc(sizeof *y * n);
  for (int i = 0, p = 0; i < n; start[++i] = p) {
    x[i] = noise(i);
    for (int k = 0; k < (i * 11 + 3) % 32; k++, p++) column[p] = (i + k * k * 37) % n, value[p] = noise(p);
  }
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  power_kernel(40, n, start, column, value, x, y);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  for (int i = 0; i < n; i += n / 20000 * 10 + 1) printf("%.17g\n", x[i]);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
