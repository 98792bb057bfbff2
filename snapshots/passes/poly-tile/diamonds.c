// pipeline: poly-raise,poly-schedule,poly-tile{sizes=8,8},poly-parallelize,poly-check,poly-print-loops
// flags: -o /dev/null

// Each diagonal of diamonds spans the whole line.
void between_buffers(int steps, int n, float *a, float *b) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) b[i] = a[i - 1] + a[i + 1];
    for (int i = 1; i < n - 1; i++) a[i] = b[i - 1] + b[i + 1];
  }
}

// One step runs along the line, so no loop may go the other way: parallelograms.
void in_place(int steps, int n, float *a) {
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++) a[i] = a[i - 1] + a[i + 1];
}
