// pipeline: poly-raise,poly-simplify,poly-partial-sums,poly-check,poly-print-loops
// flags: -o /dev/null
void counts(long n, const unsigned char *x, int *h) {
  for (long i = 0; i < n; i++) h[x[i] >> 4]++;
}

// Floats keep the order of their sums.
void weights(int n, const unsigned char x[][64], const float *w, float *h) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 64; j++) h[x[i][j]] += w[j];
}
