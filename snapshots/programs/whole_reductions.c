// Integer totals and extremes of a matrix, and an integer dot product of two; each is carried through both loops.
// check: 1 7 33 301
// bench: 4000
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void totals_kernel(int n, const int *a, const short *b, long *results) {
  long total = 5;
  int greatest = -1000, least = 1000;
  unsigned dot = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      int v = a[i * n + j];
      total += v;
      greatest = v > greatest ? v : greatest;
      least = v < least ? v : least;
      dot += (unsigned)v * b[i * n + j];
    }
  results[0] = total, results[1] = greatest, results[2] = least, results[3] = dot;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 100;
  int *a = malloc(sizeof *a * n * n);
  short *b = malloc(sizeof *b * n * n);
  for (long k = 0; k < (long)n * n; k++) a[k] = k * 7919 % 1009 - 500, b[k] = k * 31 % 257;
  long results[4];
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  totals_kernel(n, a, b, results);
  clock_gettime(CLOCK_MONOTONIC, &end);
  for (int k = 0; k < 4; k++) printf("%ld\n", results[k]);
  fprintf(stderr, "kernel_seconds %.6f\n", end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec));
}
