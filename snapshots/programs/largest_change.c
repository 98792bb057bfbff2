// The largest and smallest magnitude, by a comparison and by fmax, among NaNs and from a start of -0 or NaN.
// check: 1 5 36 131
// runs: cpu
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) double largest_kernel(int n, const double *a, const double *b, double largest) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double change = fabs(a[i * n + j] - b[i * n + j]);
      if (change > largest) largest = change;
    }
  return largest;
}

__attribute__((noinline)) double smallest_kernel(int n, const double *a, double smallest) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) smallest = fmin(smallest, fabs(a[i * n + j]));
  return smallest;
}

// The same statement also stores the new value.
__attribute__((noinline)) double relax_kernel(int n, const double *a, double *b) {
  double largest = 0;
  for (int i = 1; i < n - 1; i++)
    for (int j = 0; j < n; j++) {
      b[i * n + j] = 0.5 * (a[(i - 1) * n + j] + a[(i + 1) * n + j]);
      largest = fmax(largest, fabs(b[i * n + j] - a[i * n + j]));
    }
  return largest;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  double *a = malloc(n * n * sizeof *a), *b = malloc(n * n * sizeof *b), starts[] = {-0.0, 3, NAN, INFINITY};
  for (int k = 0; k < n * n; k++) a[k] = k % 17 ? k * 7919 % 1009 - 500.5 : NAN, b[k] = k % 5;
  for (int k = 0; k < 4; k++)
    printf("%g %g %g\n", largest_kernel(n, a, b, starts[k]), largest_kernel(n, b, b, starts[k]), smallest_kernel(n, a, starts[k]));
  printf("%g\n", relax_kernel(n, a, b));
  for (int k = 0; k < n * n; k += 7) printf("%g\n", isnan(b[k]) ? 0 : b[k]);
}
