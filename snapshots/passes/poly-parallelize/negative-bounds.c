// pipeline: poly-raise,poly-simplify,poly-schedule,poly-parallelize,poly-print-loops,poly-lower-cpu{always}
// flags: -o /dev/null
// Bounds round down where a shift does and toward zero where C's division does. The report lists the parallel loops.
void bands(int n, int a[restrict][64], int b[restrict][64]) {
  for (int i = -n; i < n / 3; i++)
    for (int j = i >> 2; j < 9; j++) a[i][j] += j;
  for (int i = -n; i < 0; i++)
    for (int j = 1; j < 64; j++)
      if (i % 2) b[i][j] += b[i][j - 1];
}
