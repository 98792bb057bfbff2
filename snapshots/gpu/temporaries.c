// Temporaries between nests, and nests that follow each other with host code between. Arguments: case, size, rounds.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ALL for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
#define TURN(to, from) ALL (to)[i * n + j] = 1 + 0.5 * (from)[j * n + i];
#define BOTH TURN(t, a) TURN(b, t)
#define HEAP double *t = malloc(8 * n * n);
// A call that is never made, and so only keeps the loops around it from being one nest.
#define CUT(value) if ((value) > 1e9) puts("large");
#define CASE(name, ...) \
  __attribute__((noinline)) double name(int n, double *a, double *b, int rounds) { \
    double seen = 0; \
    __VA_ARGS__; \
    return seen; \
  }

static double *kept;
static jmp_buf back;
__attribute__((noinline)) static double peek(void) { return kept[3]; }
__attribute__((noinline)) static void jump(void) { longjmp(back, 1); }

CASE(on_heap, HEAP BOTH free(t))
CASE(on_stack, double t[n * n]; BOTH)
CASE(filled_first, HEAP memcpy(t, b, 8 * n * n); puts("filled"); ALL t[i * n + j] += a[j * n + i]; TURN(b, t) free(t))
CASE(each_round, for (int r = 0; r < rounds; r++) { HEAP BOTH puts("round"); free(t); })
CASE(scratch_row, double t[n]; for (int i = 0; i < n; i++) {
       for (int j = 0; j < n; j++) t[j] = 1 + a[i * n + j];
       for (int j = 0; j < n; j++) b[i * n + j] = t[n - 1 - j];
     })
// The row overlaps an input, which the guard must still see.
CASE(two_names, HEAP memcpy(t, b, 8 * n * n); double *u = t + rounds; puts("filled"); for (int i = 0; i < n; i++) {
       for (int j = 0; j < n; j++) t[j] = 1 + a[i * n + j];
       for (int j = 0; j < n; j++) b[i * n + j] = t[n - 1 - j] + u[j];
     } free(t))
CASE(read_later, HEAP BOTH puts("done"); seen = t[rounds]; free(t))
CASE(copied_later, HEAP BOTH puts("done"); memcpy(a, t, 8 * rounds); free(t))
CASE(gets_out, HEAP kept = t; BOTH seen = peek(); free(t))
CASE(read_again, double *t = calloc(n * n, 8);
     for (int r = 0; r < rounds; r++) { TURN(b, t) TURN(t, a) puts("round"); } free(t))
CASE(read_next_round, double *old = NULL;
     for (int r = 0; r < rounds; r++) { HEAP if (old) printf("%a\n", old[r]); free(old); BOTH puts("round"); old = t; })
CASE(read_after_jump, HEAP if (setjmp(back)) return t[2]; BOTH jump())
CASE(local_rows, double *rows[99]; for (volatile int i = 0; i < n; i++) rows[i] = b + i * n;
     ALL rows[i][j] = a[j * n + i])

CASE(in_a_row, TURN(b, a) CUT(b[1]) TURN(a, b) a[2] = 7; CUT(a[1]) TURN(b, a))
CASE(freed_after, HEAP TURN(t, a) CUT(t[1]) TURN(b, t) CUT(seen = t[2]) free(t))
CASE(host_reads, for (int r = 0; r < rounds; r++) {
       ALL b[i * n + j] += a[j * n + i];
       int k = 0;
       while (k < n * n && b[k] < 3 * r) k += 1 + (b[k] > 3);
       CUT(seen += k)
     })
// The host's own loop writes arrays of known sizes, which the nest reads.
static double weight[20];
CASE(host_updates, double shift[20] = {0}; for (int r = 0; r < rounds; r++) {
       ALL b[i * n + j] = a[j * n + i] * weight[j] + shift[i];
       for (int k = 0; k < n * n; k += 1 + (b[k] > 3)) shift[k % n] += b[k] / 9, weight[(int)a[k] + r] += 0.5;
       CUT(shift[1])
     })
CASE(host_overwrites, for (int r = 0; r < rounds; r++) {
       TURN(b, a) CUT(b[0])
       for (int k = 0; k < n * n; k += 1 + (b[k] > 3)) a[k] += b[k];
       CUT(a[0])
     })
CASE(relaxed, for (int r = 0, changed = 1; changed && r < rounds; r++) {
       changed = 0;
       ALL if (a[j * n + i] + 9 - r < b[i * n + j]) b[i * n + j] = a[j * n + i] + 9 - r, changed = 1;
     })
// The first rows, which never change, cannot be stored to.
CASE(read_only_rows, char *pages = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
     double *t = (double *)(pages + (1 << 16)) - 3 * n - 1;
     memcpy(t + 3 * n + 1, b, 8 * (n * n - 3 * n - 1)); mprotect(pages, 1 << 16, PROT_READ);
     ALL if (t[i * n + j] > 4) t[i * n + j] = a[j * n + i];
     puts("done"); memcpy(b, t, 8 * n * n))
CASE(reused_block, for (int r = 0; r < rounds; r++) {
       HEAP TURN(t, a) CUT(t[1]) TURN(b, t) free(t);
       double *u = malloc(8 * n * n); memset(u, 0x3f, 8 * n * n); CUT(u[r]) TURN(a, u) CUT(u[1]) free(u);
     })

#define NAMED(name) {#name, name}
static const struct { const char *name; __typeof__(on_heap) *run; } cases[] = {
    NAMED(on_heap), NAMED(on_stack), NAMED(filled_first), NAMED(each_round), NAMED(read_later), NAMED(copied_later),
    NAMED(gets_out), NAMED(read_again), NAMED(read_next_round), NAMED(read_after_jump), NAMED(local_rows),
    NAMED(in_a_row), NAMED(freed_after), NAMED(host_reads), NAMED(reused_block), NAMED(scratch_row),
    NAMED(two_names), NAMED(relaxed), NAMED(host_updates), NAMED(host_overwrites), NAMED(read_only_rows)};

int main(int argc, char **argv) {
  int n = atoi(argv[2]), chosen = 0;
  while (strcmp(cases[chosen].name, argv[1])) chosen++;
  double *a = malloc(8 * n * n), *b = malloc(8 * n * n);
  for (volatile int k = 0; k < n * n; k++) a[k] = k % 7, b[k] = k % 11;
  printf("%a\n", cases[chosen].run(n, a, b, atoi(argv[3])));
  for (int k = 0; k < n * n; k++) printf("%a %a\n", a[k], b[k]);
}
