#include "relax.h"

void relax(long m, long n, double b[m][n], double a[m][n]) {
  for (long i = 1; i < m - 1; i++)
    for (long j = 0; j < n; j++)
      b[i][j] = (a[i - 1][j] + a[i + 1][j]) / 2;
}
