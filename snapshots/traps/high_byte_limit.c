// Bytes and shorts that are compared without a sign decide what a nest does. Either side may be in the upper half.
// check: 1 5 40
// runs: cpu
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 40 };

__attribute__((noinline)) void kernel(int n, const uint8_t *bytes, const uint16_t *shorts, int (*a)[SIDE], int (*b)[SIDE]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      if (bytes[0] <= bytes[1]) a[i][j] += i + 1;
      if ((uint8_t)(7 * j) < bytes[1]) b[j][i] += 3;
      if (shorts[0] > shorts[1]) b[j][i] += j;
    }
}

int main(int argc, char **argv) {
  static int a[SIDE][SIDE], b[SIDE][SIDE];
  const int n = atoi(argv[1]), values[] = {0, 5, 127, 128, 200, 255};
  for (int x = 0; x < 6; x++)
    for (int y = 0; y < 6; y++)
      for (int scale = 1; scale <= 257; scale += 256) {
        kernel(n, (uint8_t[]){values[x], values[y]}, (uint16_t[]){values[x] * scale, values[y] * scale}, a, b);
        for (int i = 0; i < n; i++) printf("%d %d\n", a[i][n - 1], b[i][n - 1]);
      }
}
