// Game of Life on a torus; byte cells, wrapped neighbours by conditionals, the new board copied back by memcpy.
// check: 1 5 34 129
// runs: cpu
// bench: 900
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

__attribute__((noinline))
void life_kernel(unsigned w, unsigned h, unsigned char board[h][w], int generations) {
  unsigned char (*next)[w] = malloc(sizeof(unsigned char[h][w]));
  for (int g = 0; g < generations; g++) {
    for (unsigned y = 0; y < h; y++)
      for (unsigned x = 0; x < w; x++) {
        unsigned n = y ? y - 1 : h - 1, s = y + 1 == h ? 0 : y + 1;
        unsigned l = x ? x - 1 : w - 1, r = x + 1 == w ? 0 : x + 1;
        int alive = board[n][l] + board[n][x] + board[n][r] + board[y][l] + board[y][r] + board[s][l] + board[s][x] + board[s][r];
        next[y][x] = alive == 3 || (alive == 2 && board[y][x]);
      }
    memcpy(board, next, (size_t)w * h);
  }
  free(next);
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  unsigned char *board = malloc(n * (n + 4));
  for (int k = 0; k < n * (n + 4); k++) board[k] = noise((long)k * k) < 0.4;
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  life_kernel(n + 4, n, (void *)board, n / 8 + 2);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  double sum = 0;
  for (long k = 0, count = n * (n + 4); k < count; k++) {
    double value = board[k];
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
