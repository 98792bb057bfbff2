// pipeline: poly-raise,poly-screen,poly-print-loops
// flags: -o /dev/null
// Only the last two nests are worth the passes' time.
void small(float a[][64]) {
  for (int i = 0; i < 63; i++)
    for (int j = 0; j < 64; j++) a[i][j] *= 2;
}

void points(int n, float a[][4]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 4; j++) a[i][j] *= 2;
}

void large(float a[][64]) {
  for (int i = 0; i < 64; i++)
    for (int j = 0; j < 64; j++) a[i][j] *= 2;
}

void rows(int n, float a[][5]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 5; j++) a[i][j] *= 2;
}
