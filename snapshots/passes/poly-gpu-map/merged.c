// pipeline: poly-raise{always},poly-gpu-clone,poly-schedule,poly-gpu-map,poly-check,poly-lower-gpu{always}
// flags: -o /dev/null

// Two kernels: each vector is cleared by the blocks that sum into it.
void there_and_back(int m, int n, double a[m][n], double *x, double *t, double *y) {
  for (int j = 0; j < n; j++) y[j] = 0;
  for (int i = 0; i < m; i++) {
    t[i] = 0;
    for (int j = 0; j < n; j++) t[i] += a[i][j] * x[j];
    for (int j = 0; j < n; j++) y[j] += a[i][j] * t[i];
  }
}

// Two kernels: the transposition reads what other blocks sum.
void transposed(int n, float a[n][n], float b[n][n], float c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) b[i][j] += a[i][k] * a[k][j];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) c[i][j] = b[j][i];
}
