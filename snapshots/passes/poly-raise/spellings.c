// pipeline: poly-raise,poly-print-loops
// flags: -o /dev/null
#include <string.h>
struct grid { int rows, columns; double *cells; };

void from_struct(struct grid *g) {
  for (int i = 0; i < g->rows; i++)
    for (int j = 0; j < g->columns; j++) g->cells[i * g->columns + j] += 1;
}

void downward_strided(unsigned n, float a[][64]) {
  for (unsigned i = n; i-- > 0;)
    for (int j = 1; j < 64; j += 3) a[i][j] = a[i][j - 1];
}

void copied_rows(int n, int (*to)[32], int (*from)[64]) {
  for (int i = 0; i < n; i++) {
    memcpy(to[i], from[i], sizeof *to);
    for (int j = 0; j < 32; j++) to[i][j] += j;
  }
}

void histogram(int n, int *restrict counts, const unsigned char (*pixels)[64]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 64; j++) counts[pixels[i][j]]++;
}
