// A library with one nest. Builds that differ only in FACTOR have the same layout.
enum { SIZE = 256 };

void FUNCTION(int n, double target[][SIZE], double source[][SIZE]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) target[i][j] = FACTOR * source[j][i];
}
