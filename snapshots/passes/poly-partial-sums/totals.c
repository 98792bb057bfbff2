// pipeline: poly-raise,poly-simplify,poly-privatize,poly-simplify,poly-partial-sums,poly-schedule,poly-parallelize,poly-check,poly-print-loops
// flags: -o /dev/null

// Integers may be added in any order: each column gets a partial sum.
int count(int n, int a[n][n]) {
  int total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) total += a[i][j];
  return total;
}

// Floats may not: the loops stay as they are.
float add(int n, float a[n][n]) {
  float total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) total += a[i][j];
  return total;
}

// Unless the program says so.
float add_in_any_order(int n, float a[n][n]) {
#pragma clang fp reassociate(on)
  float total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) total += a[i][j];
  return total;
}
