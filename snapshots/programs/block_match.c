// Motion search by sums of absolute differences; 8x8 blocks, strided counters, a bounds test with continue, arg-min.
// check: 1 9 41 130
// runs: cpu
// bench: 1500
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct motion { int16_t dx, dy; uint32_t cost; };

__attribute__((noinline))
void match_kernel(const uint8_t *cur, const uint8_t *ref, int width, int height, ptrdiff_t stride, struct motion *best) {
  for (int by = 0; by + 8 <= height; by += 8)
    for (int bx = 0; bx + 8 <= width; bx += 8) {
      struct motion *m = &best[by / 8 * (width / 8) + bx / 8];
      m->cost = UINT32_MAX;
      for (int dy = -7; dy <= 7; dy++)
        for (int dx = -7; dx <= 7; dx++) {
          if (by + dy < 0 || bx + dx < 0 || by + dy + 8 > height || bx + dx + 8 > width) continue;
          uint32_t sad = 0;
          for (int y = by; y < by + 8; y++)
            for (int x = bx; x < bx + 8; x++) sad += abs(cur[y * stride + x] - ref[(y + dy) * stride + x + dx]);
          if (sad < m->cost) *m = (struct motion){dx, dy, sad};
        }
    }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  int side = n + 8, stride = side + 5;
  uint8_t *cur = malloc(side * stride), *ref = malloc(side * stride);
  for (int k = 0; k < side * stride; k++) cur[k] = 255 * noise(k), ref[k] = 255 * noise(k + k / 97);
  struct motion *best = calloc(side / 8 * (side / 8), sizeof *best);
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  match_kernel(cur, ref, side, side, stride, best);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  double sum = 0;
  for (long k = 0, count = side / 8 * (side / 8); k < count; k++) {
    double value = best[k].cost * 256.0 + best[k].dy * 16 + best[k].dx;
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
