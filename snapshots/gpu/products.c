// Products, row sums and a 4-D update, for runs with unusual block, tile and grid sizes.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void kernel(int n, float (*restrict c)[n], float (*restrict a)[n], float *restrict x,
                                      float (*restrict d)[3][4][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < n; k++) c[i][j] += 0.3f * a[i][k] * a[j][k];
  for (int i = 1; i < n; i++)
    for (int k = i; k < n; k++) x[i] -= c[i][k] * a[0][k];
  for (int p = 0; p < 2; p++)
    for (int q = 0; q < 3; q++)
      for (int r = 0; r < 4; r++)
        for (int i = 0; i < n; i++) d[p][q][r][i] += x[i] * (p + q - r);
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]), count = 2 * n * n + 25 * n;
  float *all = malloc(count * sizeof *all);
  for (volatile int k = 0; k < count; k++) all[k] = k * 17 % 31 / 7.0f;
  kernel(n, (void *)all, (void *)(all + n * n), all + 2 * n * n, (void *)(all + 2 * n * n + n));
  for (int k = 0; k < count; k++) printf("%a\n", all[k]);
}
