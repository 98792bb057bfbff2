// Nests that are quick on a core or slow on a GPU, at sizes where the box around their loops holds much work.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void eliminate(int n, double a[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      a[i][k] /= a[k][k];
      for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
    }
}

// Four threads, each with one long chain.
__attribute__((noinline)) void decay(long n, double *state) {
  for (long t = 0; t < n; t++)
    for (int lane = 0; lane < 4; lane++) state[lane] = state[lane] * 0.5 + 1;
}

__attribute__((noinline)) void multiply(int n, double a[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * a[k][j];
}

int main(void) {
  int n = 1500;
  double (*a)[n] = calloc(n, sizeof *a), *c = calloc(n, sizeof *a), state[4] = {0};
  for (int i = 0; i < n; i++) a[i][i] = 2;
  eliminate(n, a);
  decay(100000000, state);
  for (int round = 0; round < 20000; round++) multiply(24, (void *)a, (void *)c);
  printf("%a %a %a\n", a[n - 1][n - 1], state[3], c[0]);
}
