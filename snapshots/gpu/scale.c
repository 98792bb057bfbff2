// Updates two arrays in place, so that a second run or a partial copy back shows. Arguments: size, runs, rounding.
#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void kernel(int n, double *restrict a, double *restrict b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      a[i * n + j] = a[i * n + j] / 3 + i;
      if (a[i * n + j] > 2) b[i * n + j] = j;
    }
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]), runs = atoi(argv[2]);
  double *a = malloc(n * n * sizeof *a), *b = malloc(n * n * sizeof *b);
  for (volatile int k = 0; k < n * n; k++) a[k] = b[k] = k % 7;
  if (argc > 3) fesetround(FE_UPWARD);
  errno = ERANGE;
  while (runs--) kernel(n, a, b);
  puts(errno == ERANGE ? "errno kept" : "errno changed");
  for (int k = 0; k < n * n; k++) printf("%a %a\n", a[k], b[k]);
}
