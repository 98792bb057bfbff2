// pipeline: poly-raise
// flags: -o /dev/null
// Nests past a limit, and one whose inspection cannot pay.
#define FOR(i, n) for (int i = 0; i < n; i++)
#define FOUR(X, k) X(k) X(k + 1) X(k + 2) X(k + 3)
#define SIXTEEN(X, k) FOUR(X, k) FOUR(X, k + 4) FOUR(X, k + 8) FOUR(X, k + 12)
#define FILL(k) a[i][j][k] = j;
#define SHIFTED(k) sum += a[i + j + shift[k]];

void statements(int n, int a[][64][80]) {
  FOR(i, n) FOR(j, 64) { SIXTEEN(FILL, 0) SIXTEEN(FILL, 16) SIXTEEN(FILL, 32) SIXTEEN(FILL, 48) FILL(64) }
}

void parameters(int n, const int *a, const long *shift, int b[][64]) {
  FOR(i, n) FOR(j, 64) {
    int sum = 0;
    SIXTEEN(SHIFTED, 0) SIXTEEN(SHIFTED, 16)
    b[i][j] = sum;
  }
}

void one_product(int n, const int *start, const int *column, const float *x, float *y) {
  FOR(i, n) for (int p = start[i]; p < start[i + 1]; p++) y[i] += x[column[p]];
}
