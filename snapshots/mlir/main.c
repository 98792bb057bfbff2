// Holds the kernel of an .mlir file here against the same product in C.
#include <stdlib.h>
#include <string.h>

typedef struct {
  double *allocated, *aligned;
  long offset, sizes[2], strides[2];
} Matrix;

void _mlir_ciface_kernel(Matrix *c, Matrix *a, Matrix *b);

static Matrix matrix(long rows, long columns) {
  double *data = malloc(rows * columns * sizeof *data);
  for (long at = 0; at < rows * columns; at++) data[at] = (at * columns % 13 - 6) / 70.0;
  return (Matrix){data, data, 0, {rows, columns}, {columns, 1}};
}

int main(int argc, char **argv) {
  long rows = atoi(argv[1]), columns = rows + 3, depth = rows + 8;
  Matrix a = matrix(rows, depth), b = matrix(depth, columns), c = matrix(rows, columns), sums = matrix(rows, columns);
  _mlir_ciface_kernel(&c, &a, &b);
  for (long i = 0; i < rows; i++)
    for (long j = 0; j < columns; j++)
      for (long k = 0; k < depth; k++)
        sums.aligned[i * columns + j] += a.aligned[i * depth + k] * b.aligned[k * columns + j];
  return memcmp(c.aligned, sums.aligned, rows * columns * sizeof(double)) != 0;
}
