// pipeline: poly-raise,poly-simplify,poly-privatize,poly-simplify,poly-schedule,poly-print-loops
// flags: -o /dev/null

// Lanes can run along each row, so one row of the workspace is alive at once.
void difference(long n, float a[n][n], const float b[n][n]) {
  for (long i = 0; i < n; i++) {
    float row[n];
    for (long j = 0; j < n; j++) row[j] = b[i][j] * 3;
    for (long j = 1; j < n; j++) a[i][j] = row[j] - row[j - 1];
  }
}

// A recurrence needs lanes across rows, and so a strip of them.
void prefix_difference(long n, float a[n][n], const float b[n][n]) {
  for (long i = 0; i < n; i++) {
    float row[n];
    for (long j = 0; j < n; j++) row[j] = b[i][j] * 3;
    for (long j = 1; j < n; j++) a[i][j] = a[i][j - 1] + row[j] - row[j - 1];
  }
}
