// Inner loops that data ends; trap: the result overlaps what an index reaches or the row bounds themselves, rows run
// backwards over no memory at all, a loop that is skipped would never end, and a round reads the last one's store.
// check: 1 7 33 131
// runs: cpu
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void gather_kernel(int n, const int *start, const int *column, const int *x, int *y) {
  for (int i = 0; i < n; i++) {
    int sum = 1;
    for (int p = start[i]; p < start[i + 1]; p++) sum += x[column[p]] % 3;
    y[i] = sum % 4;
  }
}

__attribute__((noinline)) void collatz_kernel(int n, const unsigned *seed, unsigned *cell, int *rounds) {
  for (int i = 0; i < n; i++) {
    if (seed[i] == 0) continue;
    unsigned before = cell[i];
    for (unsigned v = seed[i]; v != 1; v = v % 2 ? 3 * v + 1 : v / 2) {
      rounds[i] += cell[i] % 7;
      cell[i] = before;
      if (v % 3 == 0) cell[i] = v;
    }
  }
}

__attribute__((noinline)) void spill_kernel(int n, int pitch, int step, const int *length, int *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < length[i]; j += step) a[i * pitch + j] = 3 * a[i * pitch + j] % 1009 + i;
}

__attribute__((noinline)) void ragged_kernel(int n, const unsigned *start, const int *value, int *sum) {
  for (int i = 0; i < n; i++)
    for (const int *p = value + start[i], *end = value + start[i + 1]; p != end; p++) {
      if (*p % 13 == 0) break;
      sum[i] += *p;
    }
}

static void show(const int *values, int count) {
  for (int k = 0; k < count; k++) printf("%d\n", values[k]);
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  int *start = malloc((n + 2) * sizeof *start), *column = calloc(3 * n + 4, sizeof *column);
  int *x = malloc(2 * n * sizeof *x), *y = calloc(n, sizeof *y), *a = calloc(9 * n + 9, sizeof *a);
  for (int i = 0; i <= n; i++) start[i] = 3 * i - i % 3;
  for (int p = 0; p < 3 * n; p++) column[p] = p * 17 % n;
  for (int k = 0; k < 2 * n; k++) x[k] = k * 29 % 31;
  gather_kernel(n, start, column, x, y), show(y, n);
  gather_kernel(n, start, column, x, x + n - 1), show(x, 2 * n);
  ragged_kernel(n, (unsigned *)start, column, y), show(y, n);
  ragged_kernel(n, (unsigned *)start, column, column + n), show(column, 3 * n);
  for (int p = 0; p < 3 * n; p++) column[p] %= n;
  gather_kernel(n, start, column, x, start + 1), show(start, n + 1);
  for (int i = 0; i <= n; i++) start[i] = i < 2 ? i : 1 << 30; // Each row stores the end of the next.
  gather_kernel(n, start, column, x, start + 2), show(start, n + 2);
  for (int i = 0; i <= n; i++) start[i] = 1000000 * (n - i);
  gather_kernel(n, start, NULL, NULL, y), show(y, n);

  for (int i = 0; i < n; i++) start[i] = i % 10;
  collatz_kernel(n, (unsigned *)start, (unsigned *)x, y), show(x, n), show(y, n);
  for (int step = 1; step < 4; step++) spill_kernel(n, 9, step, start, a), spill_kernel(n, 8, step, start, a);
  show(a, 9 * n);
  return 0;
}
