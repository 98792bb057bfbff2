// pipeline: poly-machine{cores=64},poly-raise,poly-schedule,poly-tile,poly-parallelize,poly-check,poly-print-loops
// flags: -o /dev/null

// Small tiles, so that a product of 1000 makes over a hundred tasks.
void product(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
