// A bank of complex FIR filters with decimation; an array of re/im structs, downward taps, asserts on the subscript.
// check: 1 7 33 132
// runs: cpu
// bench: 700
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct { float re, im; } cpx;

static inline cpx multiply(cpx a, cpx b) { return (cpx){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

__attribute__((noinline))
void bank_kernel(long bands, long taps, long outputs, long length, const cpx *h, const cpx *x, cpx *y) {
  for (long b = 0; b < bands; b++, h += taps)
    for (long t = 0; t < outputs; t++) {
      cpx acc = {0, 0};
      for (long k = taps - 1; k >= 0; k--) {
        assert(2 * t + taps - 1 - k < length);
        cpx term = multiply(h[k], x[2 * t + taps - 1 - k]);
        acc.re += term.re;
        acc.im += term.im;
      }
      y[b * outputs + t] = acc;
    }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  cpx *h = malloc(sizeof *h * n * n), *x = malloc(sizeof *x * 5 * n), *y = malloc(sizeof *y * 2 * n * n);
  for (int k = 0; k < n * n; k++) h[k] = (cpx){noise(k), noise(3 * k) - 0.5};
  for (int k = 0; k < 5 * n; k++) x[k] = (cpx){noise(5 * k), noise(7 * k)};
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  bank_kernel(n, n, 2 * n, 5 * n, h, x, y);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  double sum = 0;
  for (long k = 0, count = 4 * n * n; k < count; k++) {
    double value = k % 2 ? y[k / 2].im : y[k / 2].re;
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
