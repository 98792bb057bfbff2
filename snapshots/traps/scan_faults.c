// Nests whose guard scans data; trap: the original never makes a load that the scan would, next to an inaccessible
// page. It overwrites wild row bounds in time, or takes an error exit before a loop runs past its array.
// check: 4 33
// runs: cpu
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define KERNEL __attribute__((noinline)) void

static jmp_buf caught;
__attribute__((noinline, noreturn)) static void fail(void) { longjmp(caught, 1); }

KERNEL scatter(int n, const int *start, const int *column, int *y) {
  for (int i = 0; i < n; i++)
    for (int p = start[i]; p < start[i + 1]; p++) y[column[p]] = p + 2;
}

KERNEL by_rows(int n, const int *start, const int *column, const int *x, int **y) {
  for (int i = 0; i < n; i++) {
    int sum = 2;
    for (int p = start[i]; p < start[i + 1]; p++) sum += x[column[p]];
    y[i][0] = sum;
  }
}

KERNEL by_entries_kernel(int n, const int *start, const int *column, const int *x, int *y) {
  for (int i = 0; i < n; i++)
    for (int p = start[i]; p < start[i + 1]; p++) y[p] = x[column[p]] + 2;
}

KERNEL two_exits_kernel(int n, int m, const int *row_ok, const int *column_ok, int *a) {
  for (int i = 0; i < n; i++) {
    if (!row_ok[i]) fail();
    for (int j = 0; j < m; j++) {
      if (!column_ok[j]) fail();
      for (int k = 0; k < m; k++) a[j * m + k] += i + k;
    }
  }
}

KERNEL widening_kernel(int n, int m, const int *ok, int *a) {
  for (int i = n - 1; i >= 0; i--)
    for (int j = n - 1 - i; j >= 0; j--) {
      if (!ok[j]) fail();
      for (int k = 0; k < m; k++) a[k] += i * j;
    }
}

KERNEL exits_in_rows_kernel(int n, const int *start, const int *first, const int *second, int *y) {
  for (int i = 0; i < n; i++)
    for (int p = start[i]; p < start[i + 1]; p++) {
      if (!first[p]) fail();
      if (!second[p]) fail();
      y[i] += p;
    }
}

KERNEL overwritten_exit_kernel(int n, int m, const int *ok, int *a) {
  for (int i = 0; i < n; i++) {
    if (!ok[i]) fail();
    for (int j = 0; j < m; j++) a[i * m + j] = 0;
  }
}

struct row { long *cells, length; };

KERNEL jagged_kernel(int n, long m, const struct row *rows) {
  for (int i = 0; i < n; i++) {
    long *cells = rows[i].cells;
    if (rows[i].length < m) fail();
    for (long j = 0; j < m; j++) cells[j] = i * j;
  }
}

KERNEL late_size(int n, const int *ok, const long *size, float *a) {
  for (int i = 0; i < n; i++) {
    if (!ok[i]) fail();
    for (long j = 0; j < *size; j++) a[j] += i;
  }
}

// `count` values, from `first` by `step`, and then an inaccessible page.
static int *fenced(int count, int first, int step) {
  size_t page = sysconf(_SC_PAGESIZE), span = (count * sizeof(int) + page - 1) / page * page;
  char *map = mmap(NULL, span + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (map == MAP_FAILED || mprotect(map, span, PROT_READ | PROT_WRITE)) exit(1);
  int *values = (int *)(map + span) - count;
  for (int k = 0; k < count; k++) values[k] = first + k * step;
  return values;
}

static int *wild_bounds(int n) {
  int *start = fenced(n + 2, 1 << 30, 0);
  start[0] = 0, start[1] = 1;
  return start;
}

static void show(const int *values, int count) {
  for (int k = 0; k < count; k++) printf("%d\n", values[k]);
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  int *counting = fenced(n + 1, 0, 1), *ones = fenced(n, 1, 0), *a = fenced(n * n, 0, 1);
  int **rows = malloc(n * sizeof *rows);
  by_entries_kernel(n, counting, counting, counting, a), two_exits_kernel(n, n, ones, ones, a), show(a, n * n);
  overwritten_exit_kernel(n, n, ones, a), widening_kernel(n, n, ones, a);
  exits_in_rows_kernel(n, counting, ones, ones, a);
  struct row *jagged = (struct row *)fenced(4 * n, 0, 0);
  for (int i = 0; i < n; i++) jagged[i] = (struct row){calloc(n, sizeof(long)), n};
  jagged_kernel(n, n, jagged), show((int *)jagged[n - 1].cells, 2 * n);
  for (volatile int trap = 0; trap < 9; trap++) {
    int *start = wild_bounds(n), *ok = fenced(n, 1, 0);
    for (int i = 0; i < n; i++) rows[i] = start + i + 2;
    if (setjmp(caught)) puts("failed");
    else if (trap == 0) scatter(n, start, counting, start + 2);
    else if (trap == 1) by_rows(n, start, counting, counting, rows);
    else if (trap == 2) by_entries_kernel(n, start, counting, counting, start + 2);
    else if (trap == 3) ok[1] = 0, two_exits_kernel(n + 9, n, ones, ok, a);
    else if (trap == 4) overwritten_exit_kernel(n + 9, 2, ok, ok);
    else if (trap == 5) ok[n - 1] = 0, widening_kernel(n + 9, n, ok, a);
    else if (trap == 6) ok[2] = 0, exits_in_rows_kernel(n, start, ones, ok, a);
    else if (trap == 7) jagged[0].cells = (long *)&jagged[2], jagged_kernel(n + 9, 2, jagged);
    else ok[0] = 0, late_size(n, ok, (long *)(ok + n), (float *)a);
    show(start, n + 2), show(a, n * n), show(ok, n);
  }
  return 0;
}
