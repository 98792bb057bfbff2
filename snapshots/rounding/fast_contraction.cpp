// Under -ffp-contract=fast, clang fuses across statements, but neither a hoisted product nor one with two uses.
// flags: -ffp-contract=fast
// check: 5 301
// runs: cpu
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

[[gnu::noinline]] void mix_kernel(int n, double *x, const double *a, const double *weights, double factor) {
  for (int i = 0; i < n; i++) {
    double scaled = factor * weights[i];
    for (int j = 0; j < n; j++) {
      double shared = a[i * n + j] * factor, product = x[i * n + j] * 0.3;
      x[i * n + j] = (shared + scaled) / (product + a[i * n + j] + shared + 1);
    }
  }
}

int main(int, char **argv) {
  int n = std::atoi(argv[1]);
  std::vector<double> x(n * n), a(n * n);
  for (int k = 0; k < n * n; k++) a[k] = k % 67 / 7.0, x[k] = k % 13 / 3.0;
  mix_kernel(n, x.data(), a.data(), a.data(), 0.7);
  unsigned long hash = 0, bits;
  for (double value : x) std::memcpy(&bits, &value, sizeof bits), hash = hash * 31 + bits;
  std::printf("%lx\n", hash);
}
