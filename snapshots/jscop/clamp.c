// Calls the clamp of passes/poly-import-jscop with n from the command line, and prints the first ten results.
#include <stdio.h>
#include <stdlib.h>

void clamp(int *in, long n, int *out);

int main(int argc, char **argv) {
  static int in[2000] = {9, -1, 2, 3, -4, -5, 6, 7}, out[2000] = {70, 71, 72, 73, 74, 75, 76, 77, 78, 79};
  clamp(in, atoi(argv[1]), out);
  for (int i = 0; i < 10; i++) printf("%d ", out[i]);
}
