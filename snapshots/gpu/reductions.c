// Sums of every width whose order does not matter. The floats are small integers, so any order gives the same bits;
// with a second argument they are not.
#include <stdio.h>
#include <stdlib.h>

#define NEST __attribute__((noinline))
#define ROWS(name, T, update)                         \
  NEST void name(int m, int n, T a[m][n], T y[m]) {   \
    for (int i = 0; i < m; i++)                       \
      for (int k = 0; k < n; k++) y[i] = update;      \
  }

ROWS(doubles, double, y[i] + a[i][k])
ROWS(floats, float, y[i] + a[i][k] * a[i][k])
ROWS(longs, unsigned long, y[i] * (a[i][k] | 1))
ROWS(ints, int, y[i] < a[i][k] ? y[i] : a[i][k])
ROWS(shorts, short, y[i] ^ a[i][k])
ROWS(bytes, signed char, y[i] > a[i][k] ? y[i] : a[i][k])

NEST void single(int m, int n, double a[m][n], double y[m]) {
  for (int k = 0; k < n; k++) y[0] += a[0][k] * a[m - 1][k];
}

NEST void whole(int m, int n, unsigned long a[m][n], unsigned long y[m]) {
  for (int i = 0; i < m; i++)
    for (int k = 0; k < n; k++) y[0] += a[i][k];
}

// The first row has no term.
NEST void triangle(int m, int n, unsigned a[m][n], unsigned y[m]) {
  for (int i = 0; i < m; i++)
    for (int k = n - i; k < n; k++)
      if (k >= 0) y[i] += a[i][k];
}

// Each sum reads the ones before it.
NEST void recurrence(int m, int n, unsigned a[m][n], unsigned y[m]) {
  for (int i = 1; i < m; i++)
    for (int k = 0; k < n; k++) y[i] += a[i][k] * y[i - 1];
}

NEST void steps(int m, int n, unsigned a[m][n], unsigned y[m]) {
  for (int t = 0; t < m; t++) {
    for (int k = 0; k < n; k++) y[t] += a[0][k];
    for (int k = 0; k < n; k++) a[0][k] ^= y[t] + k;
  }
}

#define TRY(name, T, value, format)                         \
  {                                                         \
    T *a = malloc(sizeof(T[m][n])), *y = malloc(sizeof(T[m])); \
    for (int at = 0; at < m * n; at++) a[at] = value;       \
    for (int at = 0; at < m; at++) y[at] = value;           \
    name(m, n, (void *)a, y);                               \
    for (int at = 0; at < m; at++) printf(format, y[at]);   \
    puts(#name);                                            \
  }

int main(int argc, char **argv) {
  int m = 11, n = atoi(argv[1]);
  double unit = argc > 2 ? 0.1 : 1;
  TRY(doubles, double, rand() % 99 * unit, "%a ")
  TRY(floats, float, rand() % 9 * unit, "%a ")
  TRY(single, double, rand() % 99 * unit, "%a ")
  TRY(longs, unsigned long, rand() * 0x123456789ul, "%lx ")
  TRY(whole, unsigned long, rand() * 0x123456789ul, "%lx ")
  TRY(ints, int, rand(), "%d ")
  TRY(shorts, short, rand(), "%d ")
  TRY(bytes, signed char, -1 - rand() % 128, "%d ")
  TRY(triangle, unsigned, rand(), "%x ")
  TRY(recurrence, unsigned, rand(), "%x ")
  TRY(steps, unsigned, rand(), "%x ")
}
