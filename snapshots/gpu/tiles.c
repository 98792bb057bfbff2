// Nests that a GPU runs a tile at a time. Takes two sizes, and prints the arrays' bits.
// The macro KERNEL names the function to run.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define NEST(name) \
  static __attribute__((noinline, unused)) void name( \
      int n, int m, double a[restrict n][n], double b[restrict n][m], double x[restrict n])
#define EACH(i, from, to) for (int i = from; i < to; i++)

NEST(eliminate) {
  EACH(k, 0, n) EACH(i, k + 1, n) {
    a[i][k] /= a[k][k];
    EACH(j, k + 1, n) a[i][j] -= a[i][k] * a[k][j];
  }
}

NEST(upper_root) {
  EACH(j, 0, n) {
    EACH(i, 0, j) {
      double s = a[i][j];
      EACH(k, 0, i) s -= a[k][i] * a[k][j];
      a[i][j] = s / a[i][i];
    }
    double d = a[j][j];
    EACH(k, 0, j) d -= a[k][j] * a[k][j];
    a[j][j] = sqrt(d);
  }
}

NEST(back_substitute) {
  for (int k = n - 1; k >= 0; k--) {
    x[k] /= a[k][k];
    EACH(i, 0, k) x[i] -= a[i][k] * x[k];
  }
}

NEST(many_sides) {
  EACH(r, 0, m) EACH(i, 0, n) {
    EACH(k, 0, i) b[i][r] -= a[i][k] * b[k][r];
    b[i][r] /= a[i][i];
  }
}

NEST(warping) {
  EACH(i, 1, n) EACH(j, 1, m) b[i][j] = fabs(x[i] - b[i][j]) + 0.25 * (b[i - 1][j] + b[i][j - 1] - b[i - 1][j - 1]);
}

NEST(relax) {
  EACH(t, 0, m / 16 + 1) EACH(i, 1, n - 1) EACH(j, 1, m - 1)
    b[i][j] = 0.25 * (b[i - 1][j] + b[i + 1][j] + b[i][j - 1] + b[i][j + 1]);
}

NEST(transpose) {
  EACH(i, 0, n) EACH(j, 0, (m < n ? m : n)) b[i][j] += a[j][i];
}

NEST(running_peak) {
  EACH(i, 0, n) {
    double peak = 0;
    EACH(j, 0, m) {
      peak = b[i][j] > peak ? b[i][j] : peak * 0.5;
      x[i] += peak;
    }
  }
}

NEST(filter_bank) {
  int taps = m / 32 + 1, width = (m < n ? m : n) - taps;
  EACH(o, 0, n - 2) EACH(j, 0, width) EACH(c, 0, n / 40 + 1) EACH(k, 0, taps) b[o][j] += a[c][j + k] * a[o][c + k];
}

NEST(weighted) {
  EACH(i, 0, n) EACH(k, 0, n) EACH(j, 0, (m < n ? m : n)) b[i][j] += a[i][k] / x[i] * a[k][j];
}

NEST(shortest_paths) {
  EACH(k, 0, n) EACH(i, 0, n) EACH(j, 0, n) a[i][j] = a[i][j] < a[i][k] + a[k][j] ? a[i][j] : a[i][k] + a[k][j];
}

NEST(blur_bytes) {
  unsigned char(*from)[8 * n] = (void *)a, (*to)[8 * m] = (void *)b;
  EACH(i, 1, n) EACH(j, 1, 8 * (m < n ? m : n) - 1) to[i][j] = (from[i][j - 1] + from[i - 1][j] + from[i][j + 1]) / 8;
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]), m = atoi(argv[2]), count = n * (n + m + 1);
  unsigned seed = 1;
  double *a = malloc(8 * count), *b = a + n * n, *x = b + n * m;
  EACH(at, 0, count) a[at] = rand_r(&seed) % 1024 / 1023.0 + (at < n * n && at % (n + 1) == 0 ? n : 0);
  KERNEL(n, m, (void *)a, (void *)b, x);
  EACH(at, 0, count) printf("%a\n", a[at]);
}
