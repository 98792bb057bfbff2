// pipeline: poly-raise,poly-simplify,poly-schedule,poly-print-loops
// flags: -o /dev/null

// A condition that recurs along the innermost loop stays in its statement.
void odd_columns(long n, float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i][j] *= j % 2 ? 2.0f : 3.0f;
}

// One that recurs along an outer loop splits it.
void odd_rows(long n, float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i][j] *= i % 2 ? 2.0f : 3.0f;
}
