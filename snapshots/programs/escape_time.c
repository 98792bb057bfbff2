// The escape times of a Julia set: an inner loop that data ends, with two exits and values that are used after it.
// check: 1 6 40 139
// runs: cpu sim
// bench: 900
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline))
void escape_kernel(int width, int height, int limit, int *rounds, float *size) {
  for (int row = 0; row < height; row++)
    for (int col = 0; col < width; col++) {
      double x = 3.0 * col / width - 1.5, y = 2.0 * row / height - 1;
      int k;
      for (k = 0; k < limit; k++) {
        if (x * x + y * y > 4) break;
        double next = x * x - y * y - 0.8;
        y = 2 * x * y + 0.156;
        x = next;
      }
      rounds[row * width + col] = k;
      size[row * width + col] = x * x + y * y;
    }
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]), count = n * (n + 3), *rounds = malloc(sizeof *rounds * count);
  float *size = malloc(sizeof *size * count);
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  escape_kernel(n + 3, n, n - 1, rounds, size);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  for (int k = 0; k < count; k += count / 20000 * 10 + 1) printf("%d %.9g\n", rounds[k], size[k]);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
