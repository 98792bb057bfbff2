// pipeline: poly-raise,poly-parallelize,poly-check,poly-print-loops
// flags: -o /dev/null
void rows(float a[][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 1; j < 512; j++) a[i][j] += a[i][j - 1];
}

void inside_time(float a[][512]) {
  for (int t = 0; t < 8; t++)
    for (int i = 0; i < 512; i++)
      for (int j = 0; j < 512; j++) a[i][j] *= 2;
}

// Every instance needs the one before: the loops stay as they are.
void chained(float *s, float a[][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++) *s = *s * 2 + a[j][i];
}
