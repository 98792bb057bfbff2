#include "relax.h"
#include <stdio.h>

enum { N = 200 };
static double a[N][N], b[N][N];

int main(void) {
  for (int j = 0; j < N; j++) a[0][j] = b[0][j] = 1.0 / (j + 3);
  for (int step = 0; step < 3; step++) {
    relax(N, N, b, a);
    relax(N, N, a, b);
  }
  printf("%a\n", a[2][N - 1]);
}
