// Branches on data around loops: with an else, nested, on data that the nest writes, and with scalars assigned inside.
// check: 0 1 2 7 37 130
// runs: cpu
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline)) void
#define FOR(i) for (int i = 0; i < n; i++)

KERNEL rows_kernel(int n, double a[n][n], const double *x, const int *is_active) {
  FOR(i) if (is_active[i]) FOR(j) a[i][j] = a[i][j] * 0.5 + x[j];
}

KERNEL else_kernel(int n, double a[n][n], double *x, const int *is_active) {
  FOR(i) {
    if (is_active[i]) FOR(j) a[i][j] += 1;
    else for (int j = 0; j < i; j++) a[i][j] *= 0.75;
    x[i] += a[i][0];
  }
}

KERNEL nested_kernel(int n, double a[n][n], const double b[n][n], const int *is_active) {
  FOR(i) if (is_active[i]) FOR(k) if (b[i][k] > 5) FOR(j) a[i][j] += b[i][k] * b[k][j];
}

KERNEL closure_kernel(int n, char reaches[n][n]) {
  FOR(k) FOR(i) if (reaches[i][k]) FOR(j) reaches[i][j] |= reaches[k][j];
}

KERNEL overwritten_kernel(int n, double a[n][n]) {
  FOR(i) if (a[i][i] > 4) FOR(j) a[i][j] -= 4;
}

KERNEL elimination_kernel(int n, double a[n][n]) {
  FOR(k) for (int i = k + 1; i < n; i++) if (a[i][k] > 6) for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] / 1024 * a[k][j];
}

KERNEL scalar_kernel(int n, const double a[n][n], double *x, const int *is_active) {
  FOR(i) {
    double sum = x[i];
    if (is_active[i]) FOR(j) sum += a[i][j];
    x[i] = sum;
  }
}

KERNEL inner_scalar_kernel(int n, double a[n][n], const double b[n][n], const int *is_active) {
  FOR(i) if (is_active[i]) FOR(j) {
    double sum = 0;
    for (int k = 0; k < j; k++) sum += b[i][k] * b[k][j];
    a[i][j] = sum;
  }
}

KERNEL total_kernel(int n, const char reaches[n][n], const int *is_active, long *result) {
  long total = 0;
  FOR(i) if (is_active[i]) FOR(j) total += reaches[i][j];
  *result = total;
}

KERNEL expensive_condition_kernel(int n, double a[n][n], const double *x) {
  FOR(i) if (sqrt(fabs(x[i])) / 3 > 0.8) FOR(j) a[i][j] += x[j];
}

// With `column_count` = 0, the source loads no element of `is_active`.
KERNEL guarded_load_kernel(int n, int column_count, double a[n][n], const int *is_active) {
  FOR(i) if (column_count > 0 && is_active[i]) for (int j = 0; j < column_count; j++) a[i][j] -= 1;
}

__attribute__((noinline)) static void print_values(const double *values, int count) {
  double checksum = 0;
  for (int i = 0; i < count; i++) checksum += values[i] * (i % 13 + 1);
  printf("%a\n", checksum);
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]), *is_active = malloc(n * sizeof *is_active);
  double (*a)[n] = malloc(n * sizeof *a), (*b)[n] = malloc(n * sizeof *b), *x = malloc(n * sizeof *x);
  char (*reaches)[n] = malloc(n * sizeof *reaches);
  long total;
  FOR(i) {
    is_active[i] = i % 5 == 1, x[i] = i * 7 % 11;
    FOR(j) a[i][j] = (i * 31 + j * 17) % 67 / 7.0, b[i][j] = (i * 13 + j * 29) % 43 / 7.0, reaches[i][j] = (i * 7 + j * 3) % 97 == 5;
  }
#define RUN(call) call, print_values((double *)a, n * n), print_values(x, n)
  RUN(rows_kernel(n, a, x, is_active));
  RUN(expensive_condition_kernel(n, a, x));
  RUN(else_kernel(n, a, x, is_active));
  RUN(overwritten_kernel(n, a));
  RUN(elimination_kernel(n, a));
  RUN(nested_kernel(n, a, b, is_active));
  RUN(scalar_kernel(n, a, x, is_active));
  RUN(inner_scalar_kernel(n, a, b, is_active));
  RUN(guarded_load_kernel(n, 0, a, NULL));
  RUN(guarded_load_kernel(n, n, a, is_active));
  closure_kernel(n, reaches);
  total_kernel(n, reaches, is_active, &total);
  printf("%ld\n", total);
}
