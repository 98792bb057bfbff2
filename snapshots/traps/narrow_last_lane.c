// The last vector of each row has one lane, which stores a narrowed value. Its neighbours must keep theirs.
// check: 1 3 600
// runs: cpu
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void kernel(int n, long (*a)[16], uint16_t (*c)[16]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 9; j++) c[i][j] = a[i][j] * 2 > c[i][j] ? a[i][j] * 2 : c[i][j];
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  long *a = malloc(16 * n * sizeof *a);
  uint16_t *c = malloc(16 * n * sizeof *c);
  for (volatile int at = 0; at < 16 * n; at++) a[at] = at * 37 % 101, c[at] = 90 + at % 7;
  kernel(n, (void *)a, (void *)c);
  for (int at = 0; at < 16 * n; at++) printf("%d\n", c[at]);
}
