// Each plane is multiplied by a matrix through a scratch row, so every thread needs scratch memory of its own.
void KERNEL(int n, double a[n][n][n], double by[n][n]) {
  double row[128];
  for (int r = 0; r < n; r++)
    for (int q = 0; q < n; q++) {
      for (int p = 0; p < n; p++) {
        row[p] = 0;
        for (int s = 0; s < n; s++)
          row[p] += a[r][q][s] * by[s][p];
      }
      for (int p = 0; p < n; p++) a[r][q][p] = row[p];
    }
}
