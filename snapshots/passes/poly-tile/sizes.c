// pipeline: poly-raise,poly-schedule,poly-tile{sizes=16,32,64},poly-check,poly-print-loops
// flags: -o /dev/null
void product(float c[][512], float a[][512], float b[][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++)
      for (int k = 0; k < 512; k++) c[i][j] += a[i][k] * b[k][j];
}

void wavefront(float a[][512]) {
  for (int i = 1; i < 512; i++)
    for (int j = 1; j < 512; j++) a[i][j] += a[i - 1][j] + a[i][j - 1];
}

// Every instance needs the one before: the loops stay as they are.
void chained(float *s, float a[][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++) *s = *s * 2 + a[j][i];
}
