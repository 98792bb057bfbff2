// A wave on three buffers that rotate through the fields of a struct, with the size between them.
// check: 1 5 36 131
// runs: cpu
#include <stdio.h>
#include <stdlib.h>

struct wave { double *old; long n; double *now, *next; };

__attribute__((noinline)) void wave_kernel(struct wave *w, int steps) {
  for (int t = 0; t < steps; t++) {
    for (long i = 1; i < w->n - 1; i++) w->next[i] = w->now[i] - w->old[i] + 0.5 * (w->now[i - 1] + w->now[i + 1]);
    double *spare = w->old;
    w->old = w->now, w->now = w->next, w->next = spare;
  }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  struct wave w = {calloc(n, 8), n, calloc(n, 8), calloc(n, 8)};
  for (int i = 0; i < n; i++) w.now[i] = i * 19 % 23;
  wave_kernel(NULL, 0);
  for (int steps = 0; steps < 4; steps++) wave_kernel(&w, steps + n / 9);
  w.next = w.now;
  wave_kernel(&w, 4);
  for (int i = 0; i < n; i++) printf("%.17g %.17g %.17g\n", w.old[i], w.now[i], w.next[i]);
}
