// pipeline: poly-raise,poly-split,poly-schedule,poly-tile,poly-parallelize,poly-check,poly-print-loops
// flags: -o /dev/null

// The rows outside a tile of 16 pivots each take 16 steps at once.
void closure(int n, char (*reach)[n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) reach[i][j] |= reach[i][k] & reach[k][j];
}
