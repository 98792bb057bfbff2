// Scratch from new[] and calloc, swapped buffers and histograms; trap: scratch is only partly written, the buffers
// are one or overlap, the steps are odd, even or none, and the bins overlap their indices or lie below their pointer.
// check: 1 2 7 70
// runs: cpu
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

#define KERNEL __attribute__((noinline)) void

KERNEL reverse_kernel(int n, unsigned *a) {
  for (int i = 0; i < n; i++) {
    unsigned *row = new unsigned[n]();
    for (int j = 0; j <= i; j++) row[j] = 3 * a[i * n + j];
    for (int j = 0; j < n; j++) a[i * n + j] += row[n - 1 - j];
    delete[] row;
  }
}

KERNEL sparse_scratch(int n, unsigned *a) {
  for (int i = 0; i < n; i++) {
    unsigned *row = (unsigned *)calloc(n + i, sizeof *row);
    if (!row) continue;
    for (int j = 0; j < n; j++)
      if (a[i * n + j] % 3) row[j + i] = j;
    for (int j = 0; j < n; j++) a[i * n + j] += row[j] + row[n + i - 1 - j];
    free(row);
  }
}

struct Pair { unsigned *now, *next; };

KERNEL swap_fields(int steps, int n, Pair &p) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) p.next[i] = p.now[i - 1] + 3 * p.now[i + 1] + t;
    std::swap(p.now, p.next);
  }
}

KERNEL swap_vectors(int steps, std::vector<unsigned> &now, std::vector<unsigned> &next) {
  for (int t = 0; t < steps; t++) {
    for (size_t i = 1; i + 1 < now.size() && i < next.size(); i++) next[i] = now[i - 1] + 3 * now[i + 1];
    std::swap(now, next);
  }
}

KERNEL count(long n, const signed char *value, unsigned *bins) {
  for (long k = 0; k < n; k++) bins[value[k]]++;
}

KERNEL count_twice(long n, const unsigned char *value, unsigned *low, unsigned *high) {
  for (long k = 0; k < n; k++) low[value[k] & 15] += 2, high[value[k] >> 4] ^= k;
}

KERNEL rank(long n, const unsigned char *value, unsigned *bins, unsigned *ranks) {
  for (long k = 0; k < n; k++) ranks[k] = bins[value[k]]++;
}

KERNEL mixed_updates(long n, const unsigned char *value, unsigned *bins) {
  for (long k = 0; k < n; k++) bins[value[k] & 15] += 2, bins[value[k] >> 4] *= 3;
}

static void show(const std::vector<unsigned> &values) {
  unsigned long hash = 0;
  for (unsigned value : values) hash = hash * 1000003 + value;
  printf("%lu\n", hash);
}

int main(int, char **argv) {
  int n = atoi(argv[1]), size = n * n;
  std::vector<unsigned> a(2 * size + 600), b(size), c(size + n % 2);
  for (size_t k = 0; k < a.size(); k++) a[k] = k * 2654435761u;
  reverse_kernel(n, a.data()), sparse_scratch(n, a.data()), show(a);
  for (int k = 0; k < size; k++) b[k] = c[k] = a[k];
  for (int steps = 0; steps < 5; steps++) {
    for (int apart : {size, 0, 1, size - 1}) {
      Pair pair{a.data(), a.data() + apart};
      swap_fields(steps, size, pair), show(a), printf("%td\n", pair.now - pair.next);
    }
    swap_vectors(steps, b, c), show(b), show(c);
    swap_vectors(steps, b, b), show(b);
  }
  unsigned *bins = a.data() + size + 200;
  unsigned char *bytes = (unsigned char *)a.data();
  count(4 * size, (signed char *)bytes, bins), show(a);
  count(4 * size, (signed char *)bins, bins), show(a);
  for (int apart : {16, 0, 15}) count_twice(4 * size, bytes, bins, bins + apart), show(a);
  rank(size, bytes, bins, b.data()), show(a), show(b);
  mixed_updates(4 * size, bytes, bins), show(a);
}
