// Statements that share cache lines: interleaved channels, fields of a struct, and a sum beside a copy.
// check: 1 2 7 37 130
// runs: cpu
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline))
#define EACH for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)

typedef struct { float x, y; int step_count; double mass; } Particle;

KERNEL void transpose_kernel(int n, float a[n][n][4], const float b[n][n][4]) {
  EACH a[i][j][0] = b[j][i][1], a[i][j][1] = b[j][i][0], a[i][j][3] = b[j][i][2];
}

KERNEL void dependent_channels_kernel(int n, float a[n][n][4], float b[n][n][4]) {
  EACH {
    a[i][j][0] += 1;
    b[i][j][0] = j > 0 ? b[i][j - 1][0] * 0.5f + a[i][j][0] : 0;
    a[i][j][1] -= b[i][j][0];
    a[i][j][2] *= 3;
  }
}

KERNEL void recurrence_kernel(int n, float a[n][n][4]) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < n; j++)
      for (int channel = 0; channel < 4; channel++) a[i][j][channel] += a[i][j - 1][3 - channel] / 4;
}

KERNEL void particle_kernel(int n, Particle particles[n][n], const float a[n][n][4]) {
  EACH particles[i][j].x += a[i][j][0], particles[i][j].y -= a[i][j][1], particles[i][j].step_count++, particles[i][j].mass += j;
}

KERNEL long divide_and_sum_kernel(int n, int quotients[n][n], const int divisors[n][n]) {
  long total = 0;
  EACH {
    if (divisors[i][j] != 0) quotients[i][j] = 1000 / divisors[i][j];
    total += divisors[i][j];
  }
  return total;
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]), (*quotients)[n] = calloc(n, sizeof *quotients), (*divisors)[n] = malloc(n * sizeof *divisors);
  float (*a)[n][4] = calloc(n, sizeof *a), (*b)[n][4] = malloc(n * sizeof *b);
  Particle (*particles)[n] = calloc(n, sizeof *particles);
  EACH for (int channel = 0; channel < 4; channel++) b[i][j][channel] = (i * 31 + j * 17 + channel * 5) % 67 / 7.0f;
  EACH divisors[i][j] = (i * 3 + j) % 5;
  transpose_kernel(n, a, b);
  dependent_channels_kernel(n, a, b);
  recurrence_kernel(n, a);
  particle_kernel(n, particles, a);
  double checksum = divide_and_sum_kernel(n, quotients, divisors);
  EACH {
    Particle particle = particles[i][j];
    checksum += (j % 13 + 1) * (particle.x + 2 * particle.y + particle.step_count + particle.mass + a[i][j][2] - a[i][j][3] + quotients[i][j]);
  }
  printf("%a\n", checksum);
}
