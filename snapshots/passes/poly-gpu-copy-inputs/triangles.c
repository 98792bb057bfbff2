// pipeline: poly-raise,poly-gpu-clone,poly-gpu-copy-inputs,poly-schedule,poly-print-loops
// flags: -o /dev/null

// Reads rows that are yet to be overwritten: the GPU's nest gets a copy, and i becomes parallel.
void multiply(int n, float (*a)[n], float (*b)[n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = i + 1; k < n; k++) b[i][j] += a[i][k] * b[k][j];
}

// Reads its own results: no copy.
void solve(int n, float (*a)[n], float (*b)[n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < i; k++) b[i][j] -= a[i][k] * b[k][j];
}
