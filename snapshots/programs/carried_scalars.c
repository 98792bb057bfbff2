// Scalars enter the nest, pass from one kernel to the next, and are used afterwards; so are their first values.
// check: 1 2 9 70
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) double kernel(int n, float *restrict a, float gain, long count) {
  float level = gain, last = -1;
  long total = count;
  for (int t = 0; t < n / 16 + 1; t++) {
    for (int i = 0; i < n; i++) {
      float x = a[i] * level + t;
      a[i] = x > 3 ? x / 2 : x + gain;
    }
    last = level + a[n - 1];
    level = a[n / 2] / 4;
    total = total * 3 + (long)a[0];
  }
  return level + 10.0 * last + 100.0 * total + 1000.0 * gain + count;
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  float *a = malloc(n * sizeof *a);
  for (int i = 0; i < n; i++) a[i] = i % 7 + 0.3f;
  for (int call = 0; call < 2; call++) printf("%a\n", kernel(n, a, 0.7f + call, n + call));
  for (int i = 0; i < n; i++) printf("%a\n", a[i]);
}
