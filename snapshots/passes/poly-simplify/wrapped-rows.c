// pipeline: poly-raise,poly-simplify,poly-print-loops
// flags: -o /dev/null
// Simplified for their statements, the pieces of these subscripts overlap. They must stay functions.
void wrapped(int n, int m, float a[][64], float b[][64], float d[][64]) {
  for (int i = 1; i < 3; i++) {
    for (int j = 0; j <= 2; j++) d[i][1] = a[(i + 1) % m][1];
    for (int j = 1; j < n; j++)
      for (int k = 2; k < m - i; k++) b[k][j] = a[(k + 1) % m][k];
  }
}
