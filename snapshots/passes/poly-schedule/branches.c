// pipeline: poly-raise,poly-simplify,poly-privatize,poly-simplify,poly-schedule,poly-tile,poly-parallelize,poly-vectorize,poly-check,poly-print-loops
// flags: -o /dev/null

// The condition varies in i and k, so those loops stay as written, and only j gets lanes.
void skipped_row(int n, double c[n][n], const double a[n][n], const double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      if (a[i][k] != 0)
        for (int j = 0; j < n; j++) c[i][j] += a[i][k] * b[k][j];
}

// The loops inside the branch are still interchanged.
void skipped_nest(int n, double a[n][n][n], const int *is_active) {
  for (int i = 0; i < n; i++)
    if (is_active[i])
      for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++) a[i][k][j] += 1;
}

// A branch that skips no loop is a mask, and restricts no schedule.
void skipped_store(int n, double a[n][n], const double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      if (b[j][i] > 0) a[j][i] = 1;
}
