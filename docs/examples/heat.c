// Heat spreading through a square plate from one hot edge.
#include <stdio.h>
#include <stdlib.h>

void diffuse(int steps, int n, double a[n][n], double b[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        a[i][j] = 0.5 * (a[i][j] + b[i][j]);
  }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 100;
  if (n < 3) return 2;
  double(*a)[n] = calloc(n, sizeof *a), (*b)[n] = calloc(n, sizeof *b);
  if (!a || !b) return 1;
  for (int j = 0; j < n; j++) a[0][j] = 100;
  diffuse(20, n, a, b);
  printf("%.17g\n", a[1][n / 2]);
  free(a), free(b);
}
