// pipeline: poly-raise,poly-schedule,poly-fuse,poly-parallelize,poly-check,poly-print-loops
// flags: -o /dev/null

// The sums of columns keep their order, so strips run in turn. Clearing `y` moves ahead.
void there_and_back(int n, double a[n][n], double *x, double *t, double *y) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) t[i] += a[i][j] * x[j];
  for (int j = 0; j < n; j++) y[j] = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) y[j] += a[i][j] * t[i];
}

// Each row is on its own, so threads share the strips.
void normalize(int n, float a[n][n], float *sum) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) sum[i] += a[i][j];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] /= sum[i];
}

// The second nest lags by a row.
void blur(int n, float a[n][n], float b[n][n], float c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < n - 1; j++) b[i][j] = a[i][j - 1] + a[i][j + 1];
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) c[i][j] = b[i - 1][j] + b[i + 1][j];
}

// No row can be centred before all are summed.
void center_columns(int n, float a[n][n], float *sum) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) sum[j] += a[i][j];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] -= sum[j];
}
