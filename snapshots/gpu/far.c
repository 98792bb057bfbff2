// Three rows that lie more than 4 GiB apart, by a stride that is a parameter and by one that is a constant.
// No page but theirs can be touched.
#include <stdio.h>
#include <sys/mman.h>

enum { ROWS = 3, COLUMNS = 500 };
#define STRIDE ((1L << 29) + 512)

__attribute__((noinline)) void variable(int rows, int columns, int stride, double a[][stride]) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) a[i][j] = 2 * a[i][j] + i;
}

__attribute__((noinline)) void constant(int rows, int columns, double a[][STRIDE]) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) a[i][j] = 3 * a[i][j] - i;
}

int main(void) {
  double(*a)[STRIDE] = mmap(0, ROWS * sizeof *a, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  for (int i = 0; i < ROWS; i++) {
    if (mprotect(a[i], COLUMNS * sizeof **a, PROT_READ | PROT_WRITE)) return 1;
    for (volatile int j = 0; j < COLUMNS; j++) a[i][j] = 1000 * i + j;
  }
  volatile int rows = ROWS, columns = COLUMNS, stride = STRIDE;
  variable(rows, columns, stride, a);
  constant(rows, columns, a);
  for (int at = 0; at < ROWS * COLUMNS; at++) printf("%g\n", a[at / COLUMNS][at % COLUMNS]);
}
