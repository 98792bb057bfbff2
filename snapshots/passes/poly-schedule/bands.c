// pipeline: poly-raise,poly-schedule,poly-check,poly-print-loops
// flags: -o /dev/null
void distributed(float c[8][8], float a[8][8], float b[8][8]) {
  for (int i = 0; i < 8; i++) {
    for (int j = 0; j < 8; j++) c[i][j] *= 2;
    for (int k = 0; k < 8; k++)
      for (int j = 0; j < 8; j++) c[i][j] += a[i][k] * b[k][j];
  }
}

void skewed(float a[64], float b[64]) {
  for (int t = 0; t < 8; t++) {
    for (int i = 1; i < 63; i++) b[i] = a[i - 1] + a[i + 1];
    for (int i = 1; i < 63; i++) a[i] = b[i - 1] + b[i + 1];
  }
}

// Every instance needs the one before: the order stays.
void chained(float *s, float a[8][8]) {
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 8; j++) *s = *s * 2 + a[j][i];
}
