// pipeline: poly-machine{vector-bytes=16 registers=8 l2-bytes=65536},poly-raise,poly-schedule,poly-tile,poly-vectorize,poly-print-loops
// flags: -o /dev/null

// Two lanes, two rows of accumulators and a narrow block, whatever the target has.
void product(double (*c)[48], double (*a)[48], double (*b)[48]) {
  for (int i = 0; i < 48; i++)
    for (int j = 0; j < 48; j++)
      for (int k = 0; k < 48; k++) c[i][j] += a[i][k] * b[k][j];
}
