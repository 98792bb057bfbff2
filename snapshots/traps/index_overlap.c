// Adds looked-up rows into buckets; trap: an index may be negative, or reach from the table into the buckets.
// check: 1 7 33 131
// runs: cpu
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void lookup_kernel(int count, int width, const int *word, const unsigned *bucket,
                                             const double *table, double *sums) {
  for (int i = 0; i < count; i++)
    for (int j = 0; j < width; j++)
      sums[(long)bucket[i] * width + j] = 0.9 * sums[(long)bucket[i] * width + j] + table[word[i] * width + j];
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]), count = 3 * n;
  double *memory = malloc(sizeof *memory * 3 * n * n), *table = memory + n * n, *sums = table + n * n;
  int *word = malloc(sizeof *word * count);
  unsigned *bucket = malloc(sizeof *bucket * count);
  for (int k = 0; k < 3 * n * n; k++) memory[k] = k * 7919 % 1009 / 1009.0;
  for (int shift = -1; shift <= 1; shift++) {
    for (int i = 0; i < count; i++) word[i] = i * 5 % n + shift * (i % 2) * n, bucket[i] = i * i % n;
    lookup_kernel(count, n, word, bucket, table, sums);
    for (int k = 0; k < n * n; k += 7) printf("%.17g\n", sums[k]);
  }
}
