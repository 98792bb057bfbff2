// Constants that appear only in some iterations: in the remainder that LLVM leaves after its vector loop, and in the
// borders that Hedra splits off. And libm calls that LLVM rewrites once it has inlined their caller.
// check: 3 300
// runs: cpu
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 1003 };

__attribute__((noinline)) void add_ramp(int n, double a[n][WIDTH]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < WIDTH; j++) a[i][j] = (a[i][j] + 0.1 * j) * (1 - 0.3 * j);
}

__attribute__((noinline)) void border_kernel(int n, int m, double a[n][WIDTH]) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < m; j++) a[i][j] = (j > 1 ? a[i][j] : 0) + tanhf(0.3f * j);
}

static void raise_elements(int n, double a[n][WIDTH], double exponent) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < WIDTH; j++) a[i][j] = pow(fabs(a[i][j]), exponent);
}

static void print_checksum(int n, double a[n][WIDTH]) {
  unsigned long hash = 0;
  for (size_t byte = 0; byte < n * sizeof *a; byte++) hash = hash * 31 + ((unsigned char *)a)[byte];
  printf("%lx\n", hash);
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  double (*a)[WIDTH] = malloc(n * sizeof *a);
  for (int k = 0; k < n * WIDTH; k++) a[k / WIDTH][k % WIDTH] = k % 67 / 7.0;
  add_ramp(n, a), print_checksum(n, a);
  border_kernel(n, WIDTH - argc, a), print_checksum(n, a);
  raise_elements(n, a, -1), print_checksum(n, a);
}
