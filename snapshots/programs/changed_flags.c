// Sweeps that repeat until a flag says that nothing changed: set or cleared, in a local or through a pointer.
// check: 1 2 9 70
// runs: cpu sim
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define ALL for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
#define LOWER(...) \
  ALL { \
    float offer = limit[j][i] + 6 - rounds; \
    if (offer < cost[i][j] && offer > 2) cost[i][j] = offer, __VA_ARGS__; \
  }
#define KERNEL(name, ...) \
  __attribute__((noinline)) int name(int n, float limit[n][n], float cost[n][n], int *flag) { \
    int rounds = 0; \
    __VA_ARGS__; \
    return rounds; \
  }

KERNEL(set_kernel, for (int changed = 1; changed; rounds++) { changed = 0; LOWER(changed = 1) })
KERNEL(bool_kernel, for (bool changed = true; changed; rounds++) { changed = false; LOWER(changed = true) })
KERNEL(cleared_kernel, for (long done = 0; !done; rounds++) { done = 7; LOWER(done = 0) })
KERNEL(pointer_kernel, for (*flag = 3; *flag == 3; rounds++) { *flag = -rounds; LOWER(*flag = 3) })
// These keep their order: the last place, and a flag that the test reads.
KERNEL(last_kernel, int last = -1; LOWER(last = i - j) rounds = last)
KERNEL(first_kernel, int found = 0; ALL if (limit[i][j] > 4 && !found) cost[i][j] = 0, found = 1; rounds = found)

int main(int argc, char **argv) {
  int n = atoi(argv[1]), flag = 5;
  float (*limit)[n] = malloc(n * sizeof *limit), (*cost)[n] = malloc(n * sizeof *cost);
  __typeof__(set_kernel) *volatile kernels[] = {set_kernel, bool_kernel, cleared_kernel, pointer_kernel, last_kernel, first_kernel};
  for (int which = 0; which < 6; which++) {
    for (volatile int k = 0; k < n * n; k++) limit[k / n][k % n] = k * 7 % 6, cost[k / n][k % n] = 3 + k * 5 % 11;
    int rounds = kernels[which](n, limit, cost, &flag);
    printf("%d %d\n", rounds, flag);
    for (int k = 0; k < n * n; k++) printf("%a\n", cost[k / n][k % n]);
  }
}
