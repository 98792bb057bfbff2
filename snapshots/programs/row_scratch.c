// Each row needs scratch memory: from malloc with a test for null, from calloc, and a VLA of two dimensions.
// check: 1 5 36 131
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void filter_kernel(int rows, int n, const float *in, float *out) {
  for (int i = 0; i < rows; i++) {
    float *smooth = malloc(n * sizeof *smooth), *total = calloc(n, sizeof *total);
    if (!smooth || !total) abort();
    for (int j = 0; j < n; j++) smooth[j] = in[i * n + j] + in[i * n + n - 1 - j] / 3;
    for (int k = 0; k < 3; k++)
      for (int j = k; j < n; j++) total[j] += smooth[j - k];
    for (int j = 0; j < n; j++) out[i * n + j] = total[n - 1 - j];
    free(total), free(smooth);
  }
}

__attribute__((noinline)) void transpose_kernel(int count, int n, float *a) {
  for (int b = 0; b < count; b++) {
    float copy[n][n];
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) copy[i][j] = a[(b * n + i) * n + j];
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) a[(b * n + i) * n + j] -= 0.5f * copy[j][i];
  }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  float *in = malloc(3 * n * n * sizeof *in), *out = malloc(3 * n * n * sizeof *out);
  for (int k = 0; k < 3 * n * n; k++) in[k] = k * 7919 % 1009 / 7.0;
  filter_kernel(3 * n, n, in, out);
  transpose_kernel(3, n, out);
  for (int k = 0; k < 3 * n * n; k++) printf("%.9g\n", out[k]);
}
