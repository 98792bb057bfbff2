// Conditions that recur along the innermost loop, which lanes evaluate with one division.
// check: 1 2 7 37 130
// runs: cpu
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline)) void
#define EACH for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)

KERNEL checkerboard_kernel(int n, float a[n][n]) { EACH a[i][j] = (i + j) % 2 ? a[i][j] : -a[i][j]; }

KERNEL channel_kernel(int n, float a[n][n]) { EACH a[i][j] *= j % 3 == 0 ? 2.0f : j % 3 == 1 ? 3.0f : 0.5f; }

KERNEL negative_dividend_kernel(int n, float a[n][n]) { EACH a[i][j] += (i - 2 * j) % 5 == 0 ? 7.0f : 1.0f; }

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  float (*a)[n] = malloc(n * sizeof *a);
  EACH a[i][j] = (i * 31 + j * 17) % 67;
  checkerboard_kernel(n, a);
  channel_kernel(n, a);
  negative_dividend_kernel(n, a);
  double checksum = 0;
  EACH checksum += a[i][j] * (j % 13 + 1);
  printf("%a\n", checksum);
}
