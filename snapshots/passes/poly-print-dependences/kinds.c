// pipeline: poly-raise,poly-print-dependences
// flags: -o /dev/null
void diagonal(float a[8][8]) {
  for (int i = 1; i < 8; i++)
    for (int j = 0; j < 7; j++) a[i][j] = a[i - 1][j + 1];
}

// Even cells are written and odd ones read: there is nothing to report.
void independent(float a[8][8]) {
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 4; j++) a[i][2 * j] = a[i][2 * j + 1];
}

void integer_sums(int s[8]) {
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 8; j++) s[i] += j;
}
