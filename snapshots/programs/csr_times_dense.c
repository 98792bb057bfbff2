// Sparse times dense matrix; inner bounds and rows from index arrays, each result row cleared by memset.
// check: 1 6 40 139
// runs: cpu
// bench: 2000
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct csr { int rows; int *start, *column; float *value; };

__attribute__((noinline))
void spmm_kernel(const struct csr *a, const float *b, float *c, int width) {
  for (int i = 0; i < a->rows; i++) {
    memset(c + (size_t)i * width, 0, width * sizeof *c);
    for (int p = a->start[i]; p < a->start[i + 1]; p++)
      for (int j = 0; j < width; j++) c[(size_t)i * width + j] += a->value[p] * b[(size_t)a->column[p] * width + j];
  }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  struct csr a = {n, calloc(n + 1, sizeof(int)), malloc(sizeof(int) * n * n), malloc(sizeof(float) * n * n)};
  for (int i = 0, p = 0; i < n; a.start[++i] = p)
    for (int j = 0; j < n; j++)
      if (noise(i * n + j) < 0.2) a.column[p] = j, a.value[p++] = noise(i + j);
  float *b = malloc(sizeof *b * n * (n + 2)), *c = malloc(sizeof *c * n * (n + 2));
  for (int k = 0; k < n * (n + 2); k++) b[k] = noise(k);
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  spmm_kernel(&a, b, c, n + 2);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  double sum = 0;
  for (long k = 0, count = n * (n + 2); k < count; k++) {
    double value = c[k];
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
