// A pointer leaves two loops at once, so its last value is worked out for the inner loop and then for the outer.
// check: 0 1 2 3 9 30
// runs: cpu
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 32 };

__attribute__((noinline)) void kernel(int n, int m, double *restrict cursor, double (*restrict b)[SIDE]) {
  for (int i = 0; i < (n < 2 ? n : 2); i += 2) {
    int j = 1;
    do {
      for (int k = j; k < m; k++) *cursor++ = j + k;
    } while (++j < n - i);
    for (int j = 0; j < n; j++) b[j][i] += j;
  }
  *cursor = -1;
}

int main(int argc, char **argv) {
  static double flat[SIDE * SIDE], b[SIDE][SIDE];
  const int n = atoi(argv[1]);
  for (int m = 0; m < SIDE; m += 5) {
    kernel(n, m, flat, b);
    for (int at = 0; at < SIDE * SIDE; at++) printf("%g %g\n", flat[at], b[at / SIDE][at % SIDE]);
  }
}
