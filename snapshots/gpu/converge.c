// Loops that data ends, around sweeps, with all that the host may do between them. Arguments: case, size, rounds.
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INTERIOR for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++)
#define SWEEP_OF(A, B) \
  err = 0; \
  INTERIOR { \
    B(i, j) = 0.25 * (A(i, j - 1) + A(i, j + 1) + A(i - 1, j) + A(i + 1, j)) + 0.1; \
    err = fmax(err, fabs(B(i, j) - A(i, j))); \
  }
#define OLD(i, j) a[(i) * n + j]
#define NEW(i, j) b[(i) * n + j]
#define SWEEP SWEEP_OF(OLD, NEW)
#define SWAP(a, b) { __typeof__(a) t = a; a = b; b = t; }
// `alias` points into `a`.
#define CASE(name, ...) \
  __attribute__((noinline)) double name(int n, double *a, double *b, double *alias, int rounds) { \
    double err = 1, seen = 0; \
    for (int it = 0; err > 1e-9 && it < rounds; it++) { __VA_ARGS__; } \
    return err + seen; \
  }

static jmp_buf out;
static double *rows[2][99];
static struct { double *a, *b, err; } grid;
__attribute__((noinline)) static void show(double *p) { printf("%a\n", *p), *p += 1; }
__attribute__((noinline)) static void jump(void) { longjmp(out, 1); }
#define OLD_ROW(i, j) from[i][j]
#define NEW_ROW(i, j) to[i][j]

CASE(swapped, SWEEP SWAP(a, b))
CASE(copied, SWEEP INTERIOR OLD(i, j) = NEW(i, j))
CASE(block_copied, SWEEP memcpy(a, b, sizeof *a * n * n))
CASE(two_nests, SWEEP if (err > 1e9) break; INTERIOR OLD(i, j) = NEW(j, i))
CASE(row_pointers, double **from = rows[it & 1], **to = rows[~it & 1]; SWEEP_OF(OLD_ROW, NEW_ROW))
CASE(in_struct, a = grid.a, b = grid.b; SWEEP grid.a = b, grid.b = a, grid.err = err)
CASE(sets_errno, SWEEP SWAP(a, b) seen += log(it - 2.0) > 0)
CASE(reads, SWEEP SWAP(a, b) seen += OLD(2, 2) + alias[it % 5] + ((unsigned char *)alias)[3])
CASE(writes, SWEEP SWAP(a, b) OLD(2, 2) = it; alias[it % 5] += 3; ((char *)alias)[17] = it; b[1] = it)
CASE(sets, SWEEP SWAP(a, b) memset(alias, 0, it % 4 * 13); memcpy(alias + n, b + n, 24))
CASE(moves, SWEEP SWAP(a, b) memmove(a + n + it % 3, a + n + 1, 8 * (2 * n + it)))
CASE(new_borders, SWEEP b[it % n] += 1; memcpy(a, b, sizeof *a * n * n))
CASE(scans, SWEEP SWAP(a, b) if (it % 3 == 1) for (int k = n; k < n * n && a[k] < 90; k += 1 + (a[k] > 3)) a[k] += 1)
CASE(calls, SWEEP SWAP(a, b) if (it % 3 == 1) show(alias))
CASE(leaves, SWEEP SWAP(a, b) if (it == 3 && err > 0) return alias[1])
CASE(jumps, SWEEP SWAP(a, b) if (it == 3 && err > 0) jump())
CASE(shrinks, SWEEP SWAP(a, b) n -= it % 2 && n > 4)
CASE(overlaps, double *own = b; if (it % 3 == 2) b = a + 1; SWEEP b = own; SWAP(a, b))
CASE(rounds_up, SWEEP SWAP(a, b) if (it % 4 == 2) fesetround(it == 2 ? FE_UPWARD : FE_TONEAREST))
CASE(masked, SWEEP INTERIOR if (NEW(i, j) > 3) OLD(i, j) = NEW(i, j))
CASE(frees, double *b = calloc(n * n, 8); SWEEP show(b + n + 1); memcpy(a, b, 8 * n * n); free(b))
CASE(local, double b[400]; n = n > 20 ? 20 : n; SWEEP if (err > 1e9) break; INTERIOR OLD(i, j) = NEW(i, j))
CASE(moves_on, double *c = a + it % 40 * 10, *d = b + it % 40 * 10; int m = n / 7 + 1;
     for (int i = 0; i < m; i++) for (int j = 0; j < m; j++) d[i * m + j] += c[j * m + i];
     err += d[1] > 0)

#define NAMED(name) {#name, name}
static const struct { const char *name; __typeof__(swapped) *run; } cases[] = {
    NAMED(swapped), NAMED(copied), NAMED(block_copied), NAMED(two_nests), NAMED(row_pointers), NAMED(in_struct),
    NAMED(sets_errno), NAMED(reads), NAMED(writes), NAMED(sets), NAMED(moves), NAMED(new_borders), NAMED(scans),
    NAMED(calls), NAMED(leaves), NAMED(jumps), NAMED(shrinks), NAMED(overlaps), NAMED(rounds_up), NAMED(masked),
    NAMED(frees), NAMED(local), NAMED(moves_on)};

int main(int argc, char **argv) {
  int n = atoi(argv[2]), chosen = 0;
  while (strcmp(cases[chosen].name, argv[1])) chosen++;
  double *a = grid.a = malloc(8 * n * n + 8), *b = grid.b = malloc(8 * n * n);
  for (volatile int k = 0; k < n * n; k++) a[k] = k % 7, b[k] = k % 11;
  for (volatile int i = 0; i < n; i++) rows[0][i] = a + (n - 1 - i) * n, rows[1][i] = b + i * n;
  errno = EINTR;
  if (!setjmp(out)) {
    double result = cases[chosen].run(n, a, b, a + 2 * n + 1, atoi(argv[3]));
    printf("%d %a %a\n", errno, result, grid.err);
  }
  for (int k = 0; k < n * n; k++) printf("%a %a\n", a[k], b[k]);
}
