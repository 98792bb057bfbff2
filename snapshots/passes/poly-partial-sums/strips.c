// pipeline: poly-raise,poly-simplify,poly-privatize,poly-simplify,poly-partial-sums,poly-schedule,poly-parallelize,poly-vectorize,poly-check,poly-print-loops
// flags: -o /dev/null
#include <math.h>

// A plain sum gets a partial result for each row of a strip, and its innermost loop is left to LLVM.
long sum(int n, int m, const unsigned char a[n][m]) {
  long total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) total += a[i][j];
  return total;
}

// LLVM would not vectorise this loop, so it gets a partial result for each column of a strip.
double norm(int n, int m, const double a[n][m]) {
  double greatest = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) greatest = fabs(a[i][j]) > greatest ? fabs(a[i][j]) : greatest;
  return greatest;
}

// So few partial results need no strips.
long sum_few_rows(int m, const int a[100][m]) {
  long total = 0;
  for (int i = 0; i < 100; i++)
    for (int j = 0; j < m; j++) total += a[i][j];
  return total;
}

// A sum beside a copy stays in the copy's loop.
long copy_and_sum(int n, int m, char b[n][m], const char a[n][m]) {
  long total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) b[i][j] = a[i][j], total += a[i][j];
  return total;
}
