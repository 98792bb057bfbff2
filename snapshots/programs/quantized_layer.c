// Quantised dense layer; int8 operands walked by pointer, zero points, a 32-bit sum, a saturated byte result.
// check: 1 7 35 133
// runs: cpu
// bench: 1100
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
  const int8_t *data;
  uint16_t rows, cols;
  int8_t zero;
} Tensor;

__attribute__((noinline))
void dense_kernel(const Tensor *x, const Tensor *w, const int32_t *bias, int8_t *out) {
  for (uint16_t r = 0; r < x->rows; r++) {
    const int8_t *weight = w->data;
    for (uint16_t o = 0; o < w->rows; o++) {
      const int8_t *in = x->data + r * x->cols, *end = in + x->cols;
      int32_t acc = bias[o];
      while (in != end) acc += (*in++ - x->zero) * (*weight++ - w->zero);
      acc >>= 9;
      *out++ = acc > 127 ? 127 : acc < -128 ? -128 : acc;
    }
  }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  int8_t *x = malloc(n * (n + 3)), *w = malloc((n + 1) * (n + 3)), *out = malloc(n * (n + 1));
  int32_t *bias = malloc((n + 1) * sizeof *bias);
  for (int k = 0; k < n * (n + 3); k++) x[k] = 200 * noise(k) - 100;
  for (int k = 0; k < (n + 1) * (n + 3); k++) w[k] = 90 * noise(3 * k) - 45;
  for (int k = 0; k <= n; k++) bias[k] = 4000 * noise(k);
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  dense_kernel(&(Tensor){x, n, n + 3, 3}, &(Tensor){w, n + 1, n + 3, -2}, bias, out);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  double sum = 0;
  for (long k = 0, count = n * (n + 1); k < count; k++) {
    double value = out[k];
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
