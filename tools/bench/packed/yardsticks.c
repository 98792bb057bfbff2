// Plain loops to hold against cuBLAS and the copy rate: `yardsticks sgemm|dgemm|stream N`.
// Prints the work of one nest, in floating-point operations or in bytes read and written, then a hash of its result.
//
// A large product would take one core minutes, so only some of its rows are hashed. With -DREFERENCE only those are
// computed, and once.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_large(long n) { return n > 512; }
static long hashed_rows_apart(long n) { return is_large(n) ? 61 : 1; }

#ifdef REFERENCE
#define ROW_STEP(n) hashed_rows_apart(n)
#define REPEATS(n) 1
#else
#define ROW_STEP(n) 1
#define REPEATS(n) (is_large(n) ? 5 : 1)
#endif

#define PRODUCT(name, T)                                                                                       \
  __attribute__((noinline)) void name(long n, T c[restrict][n], T a[restrict][n], T b[restrict][n]) {          \
    for (long i = 0; i < n; i += ROW_STEP(n)) {                                                                \
      for (long j = 0; j < n; j++) c[i][j] = 0;                                                                \
      for (long k = 0; k < n; k++)                                                                             \
        for (long j = 0; j < n; j++) c[i][j] += a[i][k] * b[k][j];                                             \
    }                                                                                                          \
  }
PRODUCT(sgemm, float)
PRODUCT(dgemm, double)

__attribute__((noinline)) void stream(long count, double *restrict c, double *restrict a, double *restrict b) {
  for (long i = 0; i < count; i++) c[i] = a[i] + 3 * b[i];
}

// `optnone` keeps the loops that are not under test from Hedra.
__attribute__((noinline, optnone)) static void *random_array(long count, size_t size) {
  void *array = malloc(count * size);
  if (!array) perror("malloc"), exit(1);
  for (long i = 0; i < count; i++)
    if (size == sizeof(float)) ((float *)array)[i] = 0.5 + drand48();
    else ((double *)array)[i] = 0.5 + drand48();
  return array;
}

__attribute__((noinline, optnone)) static uint64_t hash(const char *array, long rows, long step, size_t row_bytes) {
  uint64_t sum = 0;
  for (long row = 0; row < rows; row += step)
    for (size_t at = 0; at < row_bytes; at += sizeof(uint32_t)) {
      uint32_t word;
      memcpy(&word, array + row * row_bytes + at, sizeof word);
      sum = (sum ^ word) * 0x100000001b3;
    }
  return sum;
}

int main(int argc, char **argv) {
  if (argc != 3 || atol(argv[2]) < 1) return fputs("usage: yardsticks sgemm|dgemm|stream N\n", stderr), 2;
  int streams = !strcmp(argv[1], "stream"), single = !strcmp(argv[1], "sgemm");
  long n = atol(argv[2]), rows = streams ? 4 * n : n, count = rows * n;
  size_t size = single ? sizeof(float) : sizeof(double);
  void *a = random_array(count, size), *b = random_array(count, size), *c = calloc(count, size);
  if (!c) return perror("calloc"), 1;
  for (int repeat = 0; repeat < REPEATS(n); repeat++)
    if (streams) stream(count, c, a, b);
    else if (single) sgemm(n, c, a, b);
    else dgemm(n, c, a, b);
  printf("%.0f\n", streams ? 3.0 * count * size : 2.0 * n * count);
  printf("%016llx\n", (unsigned long long)hash(c, rows, streams ? 1 : hashed_rows_apart(n), n * size));
}
