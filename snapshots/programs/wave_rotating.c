// Leapfrog wave equation; three time levels rotated by pointer, a byte pitch, rows found through char pointers.
// check: 1 5 37 131
// runs: cpu
// bench: 1200
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ROW(base, y) ((float *)((char *)(base) + (y) * pitch))

__attribute__((noinline))
float *wave_kernel(float *old, float *now, float *next, int width, int height, size_t pitch, int steps) {
  while (steps--) {
    for (int y = 1; y < height - 1; y++) {
      const float *up = ROW(now, y - 1), *mid = ROW(now, y), *down = ROW(now, y + 1);
      for (int x = 1; x < width - 1; x++)
        ROW(next, y)[x] = 2 * mid[x] - ROW(old, y)[x] + 0.2f * (up[x] + down[x] + mid[x - 1] + mid[x + 1] - 4 * mid[x]);
    }
    float *spare = old;
    old = now, now = next, next = spare;
  }
  return now;
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  long row = n + 6, cells = row * n;
  float *levels = malloc(3 * cells * sizeof *levels);
  for (long k = 0; k < 3 * cells; k++) levels[k] = noise(k % cells);
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  float *u = wave_kernel(levels, levels + cells, levels + 2 * cells, n + 3, n, row * sizeof *u, n / 8 + 2);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  double sum = 0;
  for (long k = 0, count = cells; k < count; k++) {
    double value = u[k];
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
