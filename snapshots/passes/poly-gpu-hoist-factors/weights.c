// pipeline: poly-raise,poly-gpu-clone,poly-gpu-hoist-factors,poly-schedule,poly-print-loops
// flags: -o /dev/null

// The quotient is the same for every j: the GPU's nest computes it once.
void weigh(int n, float (*a)[n], float (*b)[n], float (*c)[n], float *total) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i][j] += a[i][k] / total[i] * b[k][j];
}

// The loop over j changes the divisor: nothing moves.
void disturbed(int n, float (*a)[n], float (*b)[n], float (*c)[n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i][j] += a[i][k] / c[i][0] * b[k][j];
}
