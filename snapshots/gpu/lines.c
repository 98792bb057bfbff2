// A tridiagonal solve along each row: elimination, and then substitution backwards.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void solve_rows(int n, double p[n][n], double x[n][n]) {
  for (int i = 0; i < n; i++) {
    p[i][0] = 0.25;
    for (int j = 1; j < n; j++) {
      p[i][j] = 1 / (4 - p[i][j - 1]);
      x[i][j] = (x[i][j] + x[i][j - 1]) * p[i][j];
    }
    for (int j = n - 2; j >= 0; j--) x[i][j] += p[i][j] * x[i][j + 1];
  }
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  double(*p)[n] = malloc(n * sizeof *p), (*x)[n] = malloc(n * sizeof *x);
  for (int k = 0; k < n * n; k++) x[k / n][k % n] = rand() % 100;
  solve_rows(n, p, x);
  for (int k = 0; k < n * n; k++) printf("%a\n", x[k / n][k % n]);
}
