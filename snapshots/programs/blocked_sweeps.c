// Recurrences along rows in both directions, a transposition, a triangular product in place and a factorisation.
// check: 1 2 9 17 33 70
// bench: 1200
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void kernel_lines(int n, float (*a)[n], float (*b)[n], double (*c)[n]) {
  for (int i = 1; i < n; i++) {
    for (int j = 2; j < n; j++) a[i][j] = a[i][j - 1] * 0.5f - a[i][j - 2] * 0.25f + b[i - 1][j] + b[j][i];
    for (int j = n - 2; j >= 0; j--) c[i][j] = c[i][j + 1] / 3 + c[i][j] + a[i][j];
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) b[i][j] = a[j][i];
}

__attribute__((noinline)) void kernel_triangle(int n, float (*a)[n], float (*b)[n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = i + 1; k < n; k++) b[i][j] += a[k][i] * b[k][j];
}

__attribute__((noinline)) void kernel_factor(int n, double (*c)[n]) {
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      c[i][k] /= c[k][k];
      for (int j = k + 1; j < n; j++) c[i][j] -= c[i][k] * c[k][j];
    }
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  float *a = malloc(sizeof *a * n * n), *b = malloc(sizeof *b * n * n);
  double *c = malloc(sizeof *c * n * n);
  for (volatile int at = 0; at < n * n; at++) {
    a[at] = at * 13 % 29 / 31.0f, b[at] = at * 7 % 23 / 19.0f;
    c[at] = at % (n + 1) ? at % 11 / 13.0 : 9.0 * n;
  }
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  kernel_lines(n, (void *)a, (void *)b, (void *)c);
  kernel_triangle(n, (void *)a, (void *)b);
  kernel_factor(n, (void *)c);
  clock_gettime(CLOCK_MONOTONIC, &end);
  fprintf(stderr, "kernel_seconds %f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
  for (int at = 0; at < n * n; at++) printf("%a %a %a\n", a[at], b[at], c[at]);
}
