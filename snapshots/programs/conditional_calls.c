// libm calls and long bodies under conditions on data. A call that the source skips would set errno.
// check: 1 7 37 130
// runs: cpu
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline)) void
#define EACH for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)

KERNEL sparse_kernel(int n, double a[n][n], const double b[n][n]) {
  EACH if (b[i][j] > 5.8) a[i][j] = sin(b[i][j]) + cos(a[i][j]);
}

KERNEL domain_kernel(int n, double a[n][n], const double b[n][n]) {
  EACH a[i][j] += b[i][j] <= 1 ? asin(b[i][j]) : b[i][j] < 3 ? 2 : acos(3 / b[i][j]);
}

KERNEL border_kernel(int n, double a[n][n], const double b[n][n]) {
  EACH a[i][j] += j > 0 && b[i][j - 1] > 2 ? tanh(b[i][j]) : 1;
}

KERNEL recurrence_kernel(int n, double a[n][n], const double b[n][n]) {
  EACH if (j > 0) a[i][j] = b[i][j] > 4 ? atan(a[i][j - 1]) : a[i][j - 1] * 0.5;
}

KERNEL long_body_kernel(int n, double a[n][n], const double b[n][n]) {
  EACH {
    double x = b[i][j], y = a[i][j];
    if (x > 5.5) {
      y = y / x + x / (y * y + 1);
      if (y > 1) y = 1 / y + 2 / (y + x);
    } else if (x < 0.2) {
      y = sqrt(x + 1) / (y * y + 2);
    }
    a[i][j] = y;
  }
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  double (*a)[n] = malloc(n * sizeof *a), (*b)[n] = malloc(n * sizeof *b);
  void (*kernels[])(int, double[n][n], const double[n][n]) = {
      sparse_kernel, domain_kernel, border_kernel, long_body_kernel, recurrence_kernel};
  EACH a[i][j] = (i * 31 + j * 17) % 67 / 7.0, b[i][j] = (i * 13 + j * 29) % 43 / 7.0;
  for (int k = 0; k < 5; k++) {
    double checksum = 0;
    errno = 0;
    kernels[k](n, a, b);
    int code = errno;
    EACH checksum += a[i][j] * (j % 13 + 1);
    printf("%a %d\n", checksum, code);
  }
}
