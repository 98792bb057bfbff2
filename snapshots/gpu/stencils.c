// Time loops of many shapes. Takes the planes, rows, columns and steps, and prints the arrays' bits.
// The macro KERNEL names the function to run.
#include <stdio.h>
#include <stdlib.h>

#define STENCIL static __attribute__((noinline, unused)) void
#define PLANE(type, name) type name[restrict n][m]
#define BOX(name) double name[restrict l][n][m]
#define PLANES(type) int l, int n, int m, int steps, PLANE(type, a), PLANE(type, b), PLANE(type, c)
#define BOXES int l, int n, int m, int steps, BOX(a), BOX(b), BOX(c)
#define EACH(i, from, to) for (int i = from; i < to; i++)

STENCIL checkerboard(PLANES(double)) {
  EACH(t, 0, steps) EACH(colour, 0, 2) EACH(i, 1, n - 1)
    for (int j = 2 - (i + colour) % 2; j < m - 1; j += 2)
      a[i][j] = 0.2 * (a[i][j - 1] + a[i][j + 1] + a[i - 1][j] + a[i + 1][j] - a[i][j]) + c[i][j];
}

STENCIL torus(PLANES(double)) {
  double (*from)[m] = a, (*to)[m] = b, (*spare)[m];
  EACH(t, 0, steps) {
    EACH(i, 0, n) EACH(j, 0, m)
      to[i][j] = 0.4 * from[i ? i - 1 : n - 1][j] + 0.3 * from[(i + 1) % n][(j + 1) % m] +
                 c[i][j] * from[i][j ? j - 1 : m - 1] + j;
    spare = from, from = to, to = spare;
  }
}

STENCIL cylinder(PLANES(unsigned char)) {
  EACH(t, 0, steps) {
    EACH(i, 1, n - 1) EACH(j, 0, m) b[i][j] = a[i - 1][j] * 3 + a[i + 1][(j + 1) % m] + a[i][j ? j - 1 : m - 1];
    EACH(i, 1, n - 1) EACH(j, 0, m) a[i][j] = b[i][j] ^ 5;
  }
}

STENCIL ghosts(PLANES(float)) {
  EACH(t, 0, steps) {
    EACH(i, 1, n - 1) a[i][0] = a[i][m - 2];
    EACH(i, 1, n - 1) a[i][m - 1] = a[i][1];
    EACH(i, 1, n - 1) EACH(j, 1, m - 1) b[i][j] = 0.25f * (a[i][j - 1] + a[i][j + 1] + a[i - 1][j] + a[i + 1][j]);
    EACH(i, 1, n - 1) EACH(j, 1, m - 1) a[i][j] = b[i][j];
  }
}

STENCIL clamped(PLANES(double)) {
  EACH(t, 0, steps) {
    EACH(i, 0, n) EACH(j, 0, m)
      b[i][j] = 0.3 * (a[i ? i - 1 : 0][j] + a[i + 1 < n ? i + 1 : i][j]) +
                0.2 * (a[i][j ? j - 1 : 0] - a[i][j + 1 < m ? j + 1 : j]);
    EACH(i, 0, n) EACH(j, 0, m) a[i][j] += 0.5 * b[i][j];
  }
}

STENCIL relaxed(PLANES(float)) {
  EACH(t, 0, steps) {
    EACH(i, 1, n - 1) EACH(j, 1, m - 1) b[i][j] = 0.45f * (a[i - 1][j] + a[i][j + 1]) + 0.1f * a[i][j];
    EACH(i, 1, n - 1) EACH(j, 1, m - 1) if (b[i][j] < c[i][j]) a[i][j] = b[i][j];
  }
}

STENCIL rows(PLANES(double)) {
  EACH(i, 0, n) EACH(t, 0, steps) {
    EACH(j, 1, m - 1) b[i][j] = 0.5 * a[i][j - 1] + c[i][j] * a[i][j + 1];
    EACH(j, 1, m - 1) a[i][j] = 0.5 * (a[i][j] + b[i][j]);
  }
}

// `c` is only ever read one place on, and must still wrap where `a` does.
STENCIL shifted(PLANES(double)) {
  EACH(t, 0, steps) {
    EACH(i, 1, n) EACH(j, 0, m) b[i][j] = a[i - 1][j + 1 >= m ? j + 1 - m : j + 1] * c[i][(j + 1) % m];
    EACH(i, 1, n) EACH(j, 0, m) a[i][j] += b[i][j];
  }
}

STENCIL layers(PLANES(float)) {
  float (*u)[n][m] = (void *)a;
  EACH(t, 0, steps) EACH(i, 1, n - 1) EACH(j, 1, m - 1)
    u[(t + 1) % 2][i][j] = 0.3f * (u[t % 2][i - 1][j] + u[t % 2][i + 1][j + 1] + u[t % 2][i][j - 1]) + c[i][j] * t;
}

STENCIL cycles(PLANES(double)) {
  EACH(cycle, 0, l) {
    EACH(i, 0, n) EACH(j, 0, m) c[i][j] = 0.5 * c[i][j] - 0.25 * a[n - 1 - i][j];
    EACH(t, 0, steps) {
      EACH(i, 1, n - 1) EACH(j, 0, m) b[i][j] = 0.3 * (a[i - 1][j] + a[i + 1][(j + 1) % m]) + c[i][j] * cycle;
      EACH(i, 1, n - 1) EACH(j, 0, m) a[i][j] = 0.5 * (a[i][j] + b[i][j]);
    }
  }
}

STENCIL circle(PLANES(double)) {
  double *x = a[0], *y = b[0];
  EACH(t, 0, steps) {
    EACH(j, 0, m) y[j] = 0.6 * x[j ? j - 1 : m - 1] + 0.3 * x[(j + 2) % m] - 0.1 * x[(j + m - 2) % m];
    EACH(j, 0, m) x[j] = 0.5 * (x[j] + y[j]);
  }
}

STENCIL there_and_back(BOXES) {
  EACH(t, 0, steps) {
    EACH(k, 1, l - 1) EACH(i, 1, n - 1) EACH(j, 1, m - 1)
      b[k][i][j] = 0.2 * (a[k - 1][i][j] + a[k + 1][i][j] + a[k][i - 1][j + 1] + a[k][i + 1][j - 1]);
    EACH(k, 1, l - 1) EACH(i, 1, n - 1) EACH(j, 1, m - 1)
      a[k][i][j] = 0.3 * (b[k - 1][i][j] + b[k + 1][i][j] + b[k][i - 1][j - 1] + b[k][i + 1][j + 1]);
  }
}

STENCIL doughnut(BOXES) {
  EACH(t, 0, steps) {
    EACH(k, 0, l) EACH(i, 0, n) EACH(j, 0, m)
      b[k][i][j] = c[k][i][j] * (a[k ? k - 1 : l - 1][i][j] + a[(k + 1) % l][i][j] - a[k][i ? i - 1 : n - 1][j] +
                                 a[k][(i + 1) % n][j] + a[k][i][j ? j - 1 : m - 1] - a[k][i][(j + 1) % m]);
    EACH(k, 0, l) EACH(i, 0, n) EACH(j, 0, m) a[k][i][j] += 0.125 * b[k][i][j];
  }
}

int main(int argc, char **argv) {
  int l = atoi(argv[1]), n = atoi(argv[2]), m = atoi(argv[3]), steps = atoi(argv[4]);
  size_t words = 2 * (size_t)l * n * m;
  unsigned *arrays[3], seed = 1;
  // Each word is a float below 1, and each pair a double below 1.
  for (int which = 0; which < 3; which++) {
    arrays[which] = malloc(4 * words);
    for (size_t at = 0; at < words; at++) arrays[which][at] = 0x3f000000 | (rand_r(&seed) & 0x7fffff);
  }
  KERNEL(l, n, m, steps, (void *)arrays[0], (void *)arrays[1], (void *)arrays[2]);
  for (int which = 0; which < 3; which++)
    for (size_t at = 0; at < words; at++) printf("%x\n", arrays[which][at]);
}
