// Whole reductions whose order does not matter. Takes the rows and columns of an array, and prints the totals.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define NEST(name) \
  static __attribute__((noinline)) void name(int m, int n, unsigned a[restrict m][n], unsigned *restrict out)
#define EACH(i, from, to) for (int i = from; i < to; i++)

NEST(flat) {
  unsigned total = 1, *all = a[0];
  for (long i = (long)m * n - 1; i > 2; i -= 2) total += all[i] * all[i - 1];
  *out = total;
}

NEST(triangle) {
  unsigned total = 0, mixed = 0;
  EACH(i, 3, m) EACH(j, i, n) total += a[i][j], mixed ^= a[i][j];
  *out = total - mixed;
}

NEST(sweep) {
  float largest = 0;
  EACH(i, 1, m) EACH(j, 1, n) {
    float change = fabsf((float)(a[i][j] % 999983) - (float)a[0][j] * 1e-4f);
    if (change > largest) largest = change;
    a[i][j] += i;
  }
  *out = largest;
}

NEST(found) {
  unsigned any = 0;
  EACH(i, 0, m) EACH(j, 0, n) if (a[i][j] % 4099 == 7) any = 5;
  *out = any;
}

NEST(cube) {
  EACH(k, 0, m / 40) EACH(i, 0, m) EACH(j, 0, n) *out += a[i][j] >> k;
}

// Each row needs the one before, so the rows are not folded.
NEST(running) {
  unsigned total = 0;
  EACH(i, 1, m) EACH(j, 0, n) total += a[i][j] += a[i - 1][j];
  *out = total;
}

int main(int argc, char **argv) {
  int m = atoi(argv[1]), n = atoi(argv[2]);
  unsigned *a = malloc(sizeof(unsigned[m][n])), out = 0;
  EACH(at, 0, m * n) a[at] = rand();
#define TRY(name) name(m, n, (void *)a, &out), printf("%x\n", out)
  TRY(flat), TRY(triangle), TRY(sweep), TRY(found), TRY(cube), TRY(running);
}
