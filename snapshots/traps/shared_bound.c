// Two nests with one bound; trap: the first computes the bound that the second uses, and a third cannot be modelled.
// check: 1 4 19
// runs: cpu
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void sweeps_kernel(int n, int m, float a[][32], float b[][32], long *at) {
  for (int t = 0; t < 3; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 0; j < m; j++) b[i][j] = a[i - 1][j] + a[i + 1][j];
    for (int j = 0; j < m; j++) a[0][at[j] *= 1 + (t > 3)] += 1;
    for (int i = 1; i < n - 1; i++)
      for (int j = 0; j < m; j++) a[i][j] = b[i][j] * 0.3f;
  }
}

int main(int argc, char **argv) {
  static float a[32][32], b[32][32];
  static long at[32] = {3, 1, 2};
  for (int k = 0; k < 1024; k++) a[k / 32][k % 32] = k * 13 % 59;
  sweeps_kernel(atoi(argv[1]), atoi(argv[1]) + 2, a, b, at);
  for (int k = 0; k < 1024; k++) printf("%.9g\n", a[k / 32][k % 32]);
}
