// pipeline: poly-raise
// flags: -o /dev/null
// Bounds with divisions of each outer counter take isl more than its budget.
void knotted(int n, int m, int p, float *x) {
  for (int a = 0; a < n; a += 3)
    for (int b = a / 7; b < (m + a) / 5; b += 2)
      for (int c = (a - b) % 11; c < (p + b) / 3; c += 5)
        for (int d = (c - n) / 13; d < (a + c) % 17; d += 3)
          for (int e = (d - m) % 19; e < (b + d) / 23; e += 7)
            for (int f = (e - p) / 29; f < (c + e) % 31; f += 2) x[f] += 1;
}
