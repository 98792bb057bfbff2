// Stencils over several tiles and runs of steps; trap: a halo that is too narrow, stale or stored, and a last run that is short.
// check: 1 3 6 11
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>

// Lopsided, with a coefficient that is only read and a source that changes with time.
__attribute__((noinline)) void line_kernel(int steps, int n, float *a, float *b, const float *k, const float *source) {
  for (int t = 0; t < steps; t++) {
    for (int i = 2; i < n - 1; i++) b[i] = k[i] * (a[i - 2] + a[i + 1]) + source[t];
    for (int i = 1; i < n - 3; i++) a[i] = 0.25f * (b[i - 1] + b[i + 3]) + 0.5f * a[i];
  }
}

// Staggered fields with different edges. Only the first steps write `early`.
__attribute__((noinline)) void plane_kernel(int steps, int h, int w, float e[h][w], float m[h][w], float early[h][w]) {
  for (int t = 1; t <= steps; t++) {
    for (int j = 0; j < w; j++) e[0][j] = t;
    for (int i = 1; i < h; i++)
      for (int j = 1; j < w; j++) e[i][j] -= 0.3f * (m[i][j] - m[i - 1][j - 1]);
    for (int i = 0; i < h - 1; i++)
      for (int j = 0; j < w - 2; j++) m[i][j] -= 0.2f * (e[i + 1][j] - e[i][j + 2]);
    if (t < 3)
      for (int i = 0; i < h; i++)
        for (int j = 0; j < w; j++) early[i][j] = m[i][j] + e[i][j];
  }
}

__attribute__((noinline)) void volume_kernel(int steps, int d, int n, float (*a)[n][n], float (*b)[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < d - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          b[i][j][k] = 0.2f * (a[i - 1][j][k] + a[i + 1][j][k] + a[i][j - 1][k] + a[i][j + 1][k - 1] + a[i][j][k + 1]);
    float(*was)[n][n] = a;
    a = b, b = was;
  }
}

enum { CELLS = 1 << 16 };
static float x[CELLS], y[CELLS], z[CELLS];

static void show_and_reset(void) {
  unsigned long hash = 0;
  for (unsigned i = 0; i < sizeof x; i++)
    hash = hash * 31 + ((unsigned char *)x)[i] + 7 * ((unsigned char *)y)[i] + 13 * ((unsigned char *)z)[i];
  printf("%lx\n", hash);
  for (int i = 0; i < CELLS; i++) x[i] = i * 23 % 113 / 11.0f, y[i] = i * 7 % 31 / 5.0f, z[i] = i % 17 / 40.0f;
}

int main(int argc, char **argv) {
  int steps = argc > 1 ? atoi(argv[1]) : 1;
  show_and_reset();
  line_kernel(7 * steps, 100 * steps + 1, x, y, z, z + 2000);
  show_and_reset();
  plane_kernel(steps, 13 * steps, 40 * steps + 1, (void *)x, (void *)y, (void *)z);
  show_and_reset();
  volume_kernel(steps, 4 * steps, 3 * steps + 3, (void *)x, (void *)y);
  show_and_reset();
}
