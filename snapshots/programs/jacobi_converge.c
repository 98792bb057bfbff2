// Jacobi iteration on a dense system until it settles; do-while on a maximum, the diagonal skipped, memcpy of the vector.
// check: 1 7 38 137
// runs: cpu
// bench: 2500
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

__attribute__((noinline))
int jacobi_kernel(size_t n, const double *a, const double *b, double *x) {
  double fresh[n], change;
  int rounds = 0;
  do {
    change = 0;
    for (size_t i = 0; i != n; ++i) {
      double s = b[i];
      for (size_t j = 0; j != n; ++j)
        if (j != i) s -= a[i * n + j] * x[j];
      fresh[i] = s / a[i * n + i];
      change = fmax(change, fabs(fresh[i] - x[i]));
    }
    memcpy(x, fresh, sizeof fresh);
  } while (change > 1e-14 && ++rounds < 500);
  return rounds;
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  double *a = malloc(sizeof *a * n * n), *b = malloc(sizeof *b * n), *x = calloc(n, sizeof *x);
  for (int k = 0; k < n * n; k++) a[k] = k % (n + 1) ? noise(k) : 0.75 * n + 1;
  for (int k = 0; k < n; k++) b[k] = n * noise(5 * k);
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  int rounds = jacobi_kernel(n, a, b, x);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  double sum = 0;
  for (long k = 0, count = n; k < count; k++) {
    double value = x[k] + rounds;
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
