// A matrix product as a textbook writes it. Prints a hash of every bit of the result.
// check: 1 7 100
// bench: 1100
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void multiply(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1100;
  if (n < 1) return 2;
  double(*a)[n] = calloc(n, sizeof *a), (*b)[n] = calloc(n, sizeof *b), (*c)[n] = calloc(n, sizeof *c);
  if (!a || !b || !c) return 1;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      a[i][j] = 1.0 / (i + j + 1);
      b[i][j] = (i - j) / 7.0;
    }

  multiply(n, c, a, b);

  uint64_t hash = 0, bits;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      memcpy(&bits, &c[i][j], sizeof bits);
      hash = hash * 1099511628211u + bits;
    }
  printf("c[0][0] = %.17g, hash %016llx\n", c[0][0], (unsigned long long)hash);
  free(a), free(b), free(c);
}
