// Elements that data chooses: short tables that end at a page that cannot be read, and integer updates of every kind.
// check: 1 5 37 150
// runs: cpu sim
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define KERNEL __attribute__((noinline)) void
#define PIXELS for (int y = 0; y < n; y++) for (int x = 0; x < n + 3; x++)
#define AT(image) image[y * (n + 3) + x]
typedef const unsigned char *Bytes;

KERNEL table_kernel(int n, Bytes in, const float *table, float *out) { PIXELS AT(out) = table[AT(in)] + x; }

KERNEL extremes_kernel(int n, Bytes in, const int *value, int *least, unsigned long *most) {
  PIXELS {
    int v = AT(value), low = least[AT(in)];
    least[AT(in)] = v < low ? v : low;
    unsigned long w = v, high = most[AT(in)];
    most[AT(in)] = w > high ? w : high;
  }
}

KERNEL two_ways_kernel(int n, Bytes in, const int *value, int *bits) {
  PIXELS bits[AT(in)] ^= AT(value);
  PIXELS bits[AT(in)] += AT(value);
}

KERNEL cleared_and_summed_kernel(int n, Bytes in, int *count) {
  for (int bin = 0; bin < 100; bin++) count[bin] = 0;
  PIXELS count[AT(in)]++;
  for (int bin = 1; bin < 100; bin++) count[bin] += count[bin - 1];
}

KERNEL each_row_kernel(int n, Bytes in, int count[][16]) { PIXELS count[y][AT(in) & 15] += x; }

KERNEL channels_kernel(int n, Bytes in, int *count) {
  for (int k = 0; k < n * n / 3; k++)
    for (int c = 0; c < 3; c++) count[in[3 * k + c]] += c + 1;
}

KERNEL many_bins_kernel(int n, const int *value, unsigned *count) { PIXELS count[AT(value) & 0xffff]++; }

KERNEL keyed_kernel(int n, const int *key, long *total) { PIXELS total[AT(key)] += x - y; }

KERNEL guarded_kernel(int n, Bytes in, const float *row, float *out) {
  PIXELS if (x < AT(in)) AT(out) = row[x];
}

// Floats, the last store and bytes keep their order.
KERNEL ordered_kernel(int n, Bytes in, float *sum, int *last, unsigned char *small) {
  PIXELS sum[AT(in)] += 0.1f * x, last[AT(in)] = x + y, small[AT(in)]++;
}

static void *at_page_end(size_t bytes) {
  char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 4096, 4096, PROT_NONE);
  return pages + 4096 - bytes;
}

__attribute__((optnone, noinline)) static void show(const void *start, size_t bytes) {
  unsigned long hash = 0;
  for (size_t at = 0; at < bytes; at++) hash = hash * 1000003 + ((Bytes)start)[at];
  printf("%lx\n", hash);
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]), size = n * (n + 3), *value = malloc(4 * size), *key = malloc(4 * size);
  unsigned char *in = malloc(size), *small = at_page_end(100);
  float *table = at_page_end(400), *out = malloc(4 * size);
  int *ints = at_page_end(400), (*rows)[16] = calloc(n, sizeof *rows);
  unsigned long *longs = at_page_end(800);
  unsigned *wide = calloc(65536, 4), seed = 1;
  for (volatile int k = 0; k < size; k++)
    seed = seed * 69069 + 1, value[k] = (int)seed >> 9, in[k] = (seed >> 11) % 100, key[k] = 20 + (seed >> 7) % 70;
  for (volatile int k = 0; k < 100; k++) table[k] = 1.0f / (k + 1), ints[k] = k - 50, longs[k] = k;
  table_kernel(n, in, table, out), show(out, 4 * size);
  guarded_kernel(n, in, table, out), show(out, 4 * size);
  extremes_kernel(n, in, value, ints, longs), show(ints, 400), show(longs, 800);
  two_ways_kernel(n, in, value, ints), show(ints, 400);
  cleared_and_summed_kernel(n, in, ints), show(ints, 400);
  each_row_kernel(n, in, rows), show(rows, n * sizeof *rows);
  channels_kernel(n, in, ints), show(ints, 400);
  many_bins_kernel(n, value, wide), show(wide, 4 * 65536);
  keyed_kernel(n, key, (long *)longs), show(longs, 800);
  ordered_kernel(n, in, table, ints, small), show(table, 400), show(ints, 400), show(small, 100);
}
