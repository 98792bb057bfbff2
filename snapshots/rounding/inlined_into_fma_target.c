// clang inlines multiply_kernel into multiply_avx2, and fuses there whatever the file's target is.
// check: 7 100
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

static inline void multiply_kernel(int n, double *output, const double *input) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) output[i * n + j] += input[i * n + k] * input[k * n + j];
}

__attribute__((target("avx2,fma"))) void multiply_avx2(int n, double *output, const double *input) {
  multiply_kernel(n, output, input);
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  double *input = malloc(sizeof(double) * n * n), *output = calloc((size_t)n * n, sizeof(double));
  for (int k = 0; k < n * n; k++) input[k] = k * 31L % 67 / 7.0;
  double start = get_seconds();
  multiply_avx2(n, output, input);
  fprintf(stderr, "kernel_seconds %.6f\n", get_seconds() - start);
  for (int k = 0; k < n * n; k++) printf("%.17g\n", output[k]);
  free(input); free(output);
  return 0;
}
