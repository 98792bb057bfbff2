// clang inlines diffuse_kernel, and folds `1 - 3 * rate` with one rounding even on a target without FMA.
// check: 7 300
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

static void diffuse_kernel(int n, double *output, const double *input, double rate) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n; j++)
      output[i * n + j] = (1 - 3 * rate) * input[i * n + j] +
                          rate * (input[(i - 1) * n + j] + input[(i + 1) * n + j] + input[i * n + j - 1]);
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  double *input = malloc(sizeof(double) * n * n), *output = calloc((size_t)n * n, sizeof(double));
  for (int k = 0; k < n * n; k++) input[k] = k * 31L % 67 / 7.0;
  double start = get_seconds();
  diffuse_kernel(n, output, input, 0.3);
  fprintf(stderr, "kernel_seconds %.6f\n", get_seconds() - start);
  for (int k = 0; k < n * n; k++) printf("%.17g\n", output[k]);
  free(input); free(output);
  return 0;
}
