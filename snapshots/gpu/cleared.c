// Every round writes zeros, as the stand-in driver's device does, but only if it sees the round before it.
#include <stdio.h>

static double first[9][9], second[9][9];

__attribute__((noinline)) void kernel(int n, int round_count, double (*a)[9], double (*b)[9]) {
  for (int round = 0; round < round_count && a[1][1] < 99; round++) {
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++) b[i][j] = round * a[i][j];
    double (*old)[9] = a;
    a = b, b = old;
  }
}

int main(int argc, char **argv) {
  for (volatile int k = 0; k < 81; k++) first[k / 9][k % 9] = second[k / 9][k % 9] = k + 1;
  kernel(argc + 7, argc + 2, first, second);
  for (int k = 0; k < 81; k++) printf("%g %g\n", first[k / 9][k % 9], second[k / 9][k % 9]);
}
