// Simple nests for Polly to export.
double A[24][24], B[24][24], C[24][24], x[24], y[24];

void product(int n, double alpha) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += A[i][k] * B[k][j];
      C[i][j] = alpha * sum;
    }
}

void downward(int n) {
  for (int i = n - 1; i >= 0; i--) {
    x[i] = 0;
    for (int j = 2; j < 24; j += 2) {
      A[i][j] = B[i][j] + A[i][j - 1];
      if (A[i][j] > 3) x[i] += 1;
    }
  }
}

void skewed(int rows, int columns, double u[rows][columns]) {
  for (int i = 1; i < rows; i++)
    for (int j = 0; j < columns - 1; j++) u[i][j] = u[i - 1][j + 1] / 3 + u[i][j];
}

void in_turn(long n, long m) {
  for (long i = 0; i < n; i++) {
    y[i] = i;
    B[0][i] *= 2;
  }
  for (long i = 0; i < m; i++) x[i] += y[i];
}

void cleared(int n) {
  for (int i = 0; i < n; i++) {
    __builtin_memset(C[i], 0, sizeof C[i]);
    for (int j = 0; j < n; j++) C[i][j] += A[i][j] * x[j];
    __builtin_memcpy(B[i], C[i], n * sizeof(double));
  }
}

double total(long n) {
  double sum = 1;
  for (long i = 0; i < n; i++) sum += x[i];
  return sum;
}
