// pipeline: poly-raise,poly-gpu-clone,poly-schedule,poly-gpu-map,poly-check,poly-lower-gpu{always}
// flags: -o /dev/null

// Light steps: one resident kernel.
void diffuse(int steps, int n, float *a, float *b) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) b[i] = a[i - 1] + a[i + 1];
    for (int i = 1; i < n - 1; i++) a[i] = b[i];
  }
}

// Long lines: the host launches each sweep.
void sweep(int steps, int n, float (*a)[n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++)
      for (int j = 1; j < n; j++) a[i][j] += a[i][j - 1];
    for (int i = 1; i < n; i++)
      for (int j = 0; j < n; j++) a[i][j] += a[i - 1][j];
  }
}

// Tiles of elements, all in one block.
void substitute(int n, float (*l)[n], float *x) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) x[i] -= l[i][j] * x[j];
    x[i] /= l[i][i];
  }
}
