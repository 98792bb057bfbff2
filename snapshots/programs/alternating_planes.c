// A time loop over two planes of one array, picked by t % 2; the kernels take t, the sizes and an outside value.
// The mirrored column keeps it from being tiled in time.
// check: 1 3 8 45
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void kernel(int steps, int rows, int columns, double u[2][rows][columns], double rate) {
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < rows - 1; i++)
      for (int j = 1; j < columns - 1; j++)
        u[(t + 1) % 2][i][j] = rate * (u[t % 2][i - 1][j] + u[t % 2][i + 1][j] + u[t % 2][i][columns - 1 - j]) + t - j;
}

int main(int argc, char **argv) {
  int rows = atoi(argv[1]), columns = rows + 5;
  double *u = malloc(2 * rows * columns * sizeof *u);
  for (int at = 0; at < 2 * rows * columns; at++) u[at] = at % 11 / 3.0;
  kernel(rows % 4 + 4, rows, columns, (void *)u, 0.3);
  for (int at = 0; at < 2 * rows * columns; at++) printf("%a\n", u[at]);
}
