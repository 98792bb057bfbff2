// Shortest paths in place, with negative cycles so that the pivot row changes within its own step.
// check: 1 2 15 16 17 49 130
// bench: 2000
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void kernel(int n, float *d) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        float through = d[i * n + k] + d[k * n + j] * 0.25f;
        d[i * n + j] = through < d[i * n + j] ? through : d[i * n + j];
      }
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  float *d = malloc(sizeof *d * n * n);
  for (volatile int at = 0; at < n * n; at++) d[at] = at * 7919L % 1009 / 7.0f - (at % 97 == 0) * 9;
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  kernel(n, d);
  clock_gettime(CLOCK_MONOTONIC, &end);
  fprintf(stderr, "kernel_seconds %f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
  for (int at = 0; at < n * n; at++) printf("%a\n", d[at]);
}
