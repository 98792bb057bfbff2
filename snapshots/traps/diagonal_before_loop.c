// The inner nests repeat the arithmetic before them, and reach `ld + 1` first by a long path and then by a short one.
// check: 0 1 7 30
// runs: cpu
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 32 };

__attribute__((noinline)) double kernel(int n, int p, int ld, double *a, double *b, double **c, double *d) {
  double s = 1;
  for (int i = 0; i < p; i++) {
    a[i] += d[i * ld + i + 2] + b[i * ld + i];
    for (int j = i; j < n; j++) {
      a[i * ld + i] *= b[i * ld + i + 2] * s;
      if (c[j][i] > 0)
        for (int k = 0; k < n; k++) s = s < d[j * ld + j + k] ? s : d[j * ld + j + k];
    }
  }
  return s;
}

int main(int argc, char **argv) {
  static double a[SIDE * SIDE], b[SIDE * SIDE], d[SIDE * SIDE], *c[SIDE];
  const int n = atoi(argv[1]);
  for (int at = 0; at < SIDE * SIDE; at++) a[at] = at % 5, b[at] = at % 7 - 2, d[at] = 0.5 + at % 11 / 8.0;
  for (int at = 0; at < SIDE; at++) c[at] = b + at * SIDE;
  printf("%a\n", kernel(n, n, SIDE, a, b, c, d));
  for (int at = 0; at < SIDE * SIDE; at++) printf("%a\n", a[at]);
}
