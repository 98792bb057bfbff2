// pipeline: poly-raise,poly-simplify,poly-print-loops
// flags: -o /dev/null
void clamped(float y[8][64], float x[8][64]) {
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 64; j++) y[i][j] = x[i][j > 0 ? j - 1 : 0];
}

void periodic(float y[8][64], float x[8][64]) {
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 60; j++) y[i][j] = x[i][(j + 1) % 60];
}

// A condition on data stays inside one statement.
void rectified(float y[8][64], float x[8][64]) {
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 64; j++) y[i][j] = x[i][j] > 0 ? x[i][j] : 0;
}
