// Reductions over whole nests with more rows, or more columns, than partial results are alive at once.
// check: 1 7 4096 4097 10000
// runs: cpu
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline))
#define EACH for (int i = 0; i < row_count; i++) for (int j = 0; j < column_count; j++)
#define AT(array) array[(long)i * column_count + j]

KERNEL long sum_kernel(int row_count, int column_count, const uint8_t *input) {
  long total = 0;
  EACH total += AT(input);
  return total;
}

KERNEL long moments_kernel(int row_count, int column_count, const uint8_t *input) {
  int greatest = 0;
  long squares = 0;
  EACH greatest = AT(input) > greatest ? AT(input) : greatest, squares += AT(input) * AT(input);
  return squares * 256 + greatest;
}

KERNEL long transposed_sum_kernel(int row_count, int column_count, const uint8_t *input) {
  long total = 0;
  for (int j = 0; j < column_count; j++)
    for (int i = 0; i < row_count; i++) total += AT(input);
  return total;
}

KERNEL long copy_and_count_kernel(int row_count, int column_count, const uint8_t *input, float *output) {
  long count = 0;
  EACH AT(output) = AT(input) - 99.5f, count += AT(input) > 17;
  return count;
}

KERNEL float norm_kernel(int row_count, int column_count, const float *input) {
  float norm = 0;
  EACH norm = fabsf(AT(input)) > norm ? fabsf(AT(input)) : norm;
  return norm;
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  uint8_t *input = malloc(3 * n);
  float *output = malloc(3 * n * sizeof *output);
  for (int k = 0; k < 3 * n; k++) input[k] = k * 31 % 101 + 150L * k / (3 * n);
  for (int is_tall = 0; is_tall < 2; is_tall++) {
    int row_count = is_tall ? n : 3, column_count = is_tall ? 3 : n;
    printf("%ld %ld ", sum_kernel(row_count, column_count, input), moments_kernel(row_count, column_count, input));
    printf("%ld ", transposed_sum_kernel(row_count, column_count, input));
    printf("%ld ", copy_and_count_kernel(row_count, column_count, input, output));
    printf("%a\n", norm_kernel(row_count, column_count, output));
  }
}
