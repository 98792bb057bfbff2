// pipeline: poly-raise
// flags: -o /dev/null
// One function for each reason.
#include <math.h>
#include <stdlib.h>
#define FOR(i, n) for (int i = 0; i < n; i++)
void note(int);
struct node { struct node *next; float cells[8]; };

void opaque_call(int n) { FOR(i, n) FOR(j, n) note(j); }
void volatile_store(int n, volatile int *a) { FOR(i, n) FOR(j, n) a[j] = i; }
void wide_numbers(int n, long double *a) { FOR(i, n) FOR(j, n) a[j] += i; }
void single_loop(int n, float *a) { FOR(i, n) a[i] += 1; }
void data_dependent_exit(int n, float a[][64]) { FOR(i, n) for (int j = 0; a[i][j] > 0; j++) a[i][j] = 0; }
void data_dependent_error(int n, float a[][64]) { FOR(i, n) FOR(j, 64) if (++a[i][j] > 9) abort(); }
void data_dependent_subscript(int n, float *a, long *at) { FOR(i, n) FOR(j, n) a[at[j] *= 3] += 1; }
void moving_base(int n, struct node *p) { FOR(i, n) { FOR(j, 8) p->cells[j] = 0; p = p->next; } }
void mixed_types(int n, float *a) { FOR(i, n) FOR(j, n) { a[j] += 1; ((short *)a)[j] = i; } }
void mixed_errno(int n, double a[][64]) { FOR(i, n) FOR(j, 64) a[i][j] = log(a[i][j]) + exp(a[i][j]); }
void always_fails(float a[][256]) { FOR(i, 8) FOR(j, 300) { if (j > 298) abort(); a[i][j] = 0; } }

void side_entry(int n, float a[][64]) {
  FOR(i, n) {
    int j = 0;
    if (a[i][0] > 0) goto inside;
    for (; j < 64; j++) {
      a[i][j] += 1;
    inside:
      a[i][j] *= 2;
    }
  }
}

void too_deep(int n, float *x) {
  FOR(a, n) FOR(b, n) FOR(c, n) FOR(d, n) FOR(e, n) FOR(f, n) FOR(g, n) FOR(h, n) FOR(i, n) FOR(j, n) FOR(k, n) x[k] += 1;
}
