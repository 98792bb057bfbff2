// Two nests that call libm, and one whose call must round as the host's does under any flags.
#include <math.h>
#include <stdio.h>

enum { N = 40 };
float a[N][N], b[N][N];
double c[N][N];

__attribute__((noinline)) void singles(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) b[i][j] = expf(a[i][j]) * a[j][i] + a[i][j];
}

__attribute__((noinline)) void mixed(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) c[i][j] = pow(c[i][j], a[i][j]) - expf(b[i][j]);
}

__attribute__((noinline)) void precise(int n) {
#pragma float_control(precise, on)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] = tanhf(a[i][j]);
}

int main(int argc, char **argv) {
  for (volatile int at = 0; at < N * N; at++) a[at / N][at % N] = at % 7 * 0.1f, c[at / N][at % N] = at + 1;
  singles(N - argc);
  mixed(N - argc);
  precise(N - argc);
  for (int at = 0; at < N * N; at++) printf("%a %a %a\n", a[at / N][at % N], b[at / N][at % N], c[at / N][at % N]);
}
