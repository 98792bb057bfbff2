// clang unrolls the loop over k, and folds `1 - 0.1 * k` with one rounding even on a target without FMA.
// runs: cpu
// check: 9 300
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double get_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

__attribute__((noinline)) void filter_kernel(int n, double *output, const double *input) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n - 8; j++) {
      double sum = 0;
      for (int k = 0; k < 8; k++) sum += (1 - 0.1 * k) * input[i * n + j + k];
      output[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  double *input = malloc(sizeof(double) * n * n), *output = calloc((size_t)n * n, sizeof(double));
  for (int k = 0; k < n * n; k++) input[k] = k * 31L % 67 / 7.0;
  double start = get_seconds();
  filter_kernel(n, output, input);
  fprintf(stderr, "kernel_seconds %.6f\n", get_seconds() - start);
  for (int k = 0; k < n * n; k++) printf("%.17g\n", output[k]);
  free(input); free(output);
  return 0;
}
