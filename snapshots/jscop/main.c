// Calls each nest of nests.c, and prints all that they wrote.
#include <stdio.h>

extern double A[24][24], B[24][24], C[24][24], x[24], y[24];
void product(int, double), downward(int), skewed(int, int, void *), in_turn(long, long), cleared(int);
double total(long);

int main(void) {
  for (int at = 0; at < 24 * 24; at++) A[at / 24][at % 24] = at % 7 / 3.0, B[at / 24][at % 24] = at % 5 + 0.1;
  product(19, 0.7), downward(21), skewed(20, 17, C), in_turn(22, 9), cleared(5);
  printf("%a\n", total(23));
  for (int at = 0; at < 24 * 24; at++) printf("%a %a %a\n", A[at / 24][at % 24], B[at / 24][at % 24], C[at / 24][at % 24]);
}
