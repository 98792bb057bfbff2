// pipeline: poly-raise,poly-schedule,poly-tile,poly-parallelize,poly-vectorize,poly-check,poly-print-loops
// flags: -o /dev/null

// The stores share cache lines, so they stay in one nest, which is tiled.
void transpose_pairs(long n, float a[n][n][2], const float b[n][n][2]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i][j][0] = b[j][i][0], a[i][j][1] = b[j][i][1];
}

// Interleaved accesses stay in one loop, which is left to LLVM.
void conjugate(long n, float a[n][n][2], const float b[n][n][2]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i][j][0] = b[i][j][0] / 3, a[i][j][1] = b[i][j][1] / -3;
}

// So do four interleaved recurrences, whose rows are not unrolled.
void smooth_channels(long n, float a[n][n][4]) {
  for (long i = 0; i < n; i++)
    for (long j = 1; j < n; j++) {
      a[i][j][0] += a[i][j - 1][0], a[i][j][1] += a[i][j - 1][1];
      a[i][j][2] += a[i][j - 1][2], a[i][j][3] += a[i][j - 1][3];
    }
}

// These have different parallel loops, so they are distributed.
void sum_both_ways(long n, float *rows, float *columns, const float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) rows[i] += a[i][j], columns[j] += a[i][j];
}

// These share no cache line.
void clear_both(long n, float a[n][n], float b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i][j] = 1, b[j][i] = 2;
}
