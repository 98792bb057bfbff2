// Gaussian kernel matrix of fixed-length points; std::array in a vector, a template, std::transform, std::exp.
// check: 1 6 34 133
// runs: cpu
// bench: 2200
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

template <typename T, std::size_t N> T squared_distance(const std::array<T, N> &a, const std::array<T, N> &b) {
  T total{};
  for (std::size_t d = 0; d < N; ++d) total += (a[d] - b[d]) * (a[d] - b[d]);
  return total;
}

using Point = std::array<double, 24>;

__attribute__((noinline))
void gram_kernel(const std::vector<Point> &points, double gamma, std::vector<double> &gram) {
  auto out = gram.begin();
  for (const Point &p : points)
    out = std::transform(points.begin(), points.end(), out,
                         [&](const Point &q) { return std::exp(-gamma * squared_distance(p, q)); });
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  std::vector<Point> points(n);
  std::vector<double> gram(n * n);
  for (int k = 0; k < 24 * n; k++) points[k / 24][k % 24] = noise(k);
  auto start = std::chrono::steady_clock::now();
  gram_kernel(points, 0.3, gram);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  double sum = 0;
  for (long k = 0, count = n * n; k < count; k++) {
    double value = gram[k];
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", seconds.count());
}
