// pipeline: poly-raise,poly-schedule,poly-tile,poly-check,poly-print-loops
// flags: -o /dev/null
void product(float c[][512], float a[][512], float b[][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++)
      for (int k = 0; k < 512; k++) c[i][j] += a[i][k] * b[k][j];
}
