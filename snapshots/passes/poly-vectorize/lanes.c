// pipeline: poly-raise,poly-vectorize,poly-check,poly-print-loops
// flags: -o /dev/null
void column_sums(float x[512], float a[][512]) {
  for (int j = 0; j < 512; j++)
    for (int i = 0; i < 512; i++) x[j] += a[i][j];
}

// Every instance needs the one before: the loops stay as they are.
void chained(float *s, float a[][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++) *s = *s * 2 + a[j][i];
}
