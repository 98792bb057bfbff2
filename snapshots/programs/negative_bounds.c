// Loops that start below zero, bounded by quotients, minima and maxima, with remainders in guards and values.
// Five loops deep, with three arrays written and outside values used in the body.
// check: -9 -1 0 2 7 23
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
enum { ROWS = 64, COLUMNS = 128 };
static int sums[ROWS][COLUMNS], marks[ROWS][COLUMNS];
static float cells[ROWS][2][3][2][40];

__attribute__((noinline)) void kernel(int n, int bias, float scale) {
  for (int i = -n - 3; i <= (n - 7) / 3; i++) {
    for (int j = MAX(i >> 1, -11); j < MIN((5 - i) / 2, n) + 40; j++) {
      sums[i + 32][j + 16] += i / 4 * 100 + (j >> 2) * 10 + j % 3 + bias;
      if ((i + j) % 3 == -1 || (i & 3) == 1) marks[i + 32][j + 16] = i % 5;
    }
    for (int p = -1; p < 1; p++)
      for (int q = -2; q < 1; q++)
        for (int r = 0; r < 2; r++)
          for (int s = -20; s < 17; s++) cells[i + 32][p + 1][q + 2][r][s + 20] += scale * (i + p * q - s / 3 + r);
  }
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  kernel(n, n * n, 0.1f * n);
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++) printf("%d %d\n", sums[i][j], marks[i][j]);
  for (int at = 0; at < sizeof cells / sizeof(float); at++) printf("%a\n", ((float *)cells)[at]);
}
