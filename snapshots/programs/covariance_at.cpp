// Covariance of centred samples; vector<vector> with at() everywhere, a triangle mirrored.
// check: 1 6 37 131
// runs: cpu
// bench: 800
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Table = std::vector<std::vector<double>>;

__attribute__((noinline))
void covariance_kernel(const Table &samples, const std::vector<double> &mean, Table &cov) {
  for (size_t i = 0; i < mean.size(); ++i)
    for (size_t j = i; j < mean.size(); ++j) {
      double total = 0;
      for (const auto &sample : samples) total += (sample.at(i) - mean.at(i)) * (sample.at(j) - mean.at(j));
      cov.at(i).at(j) = cov.at(j).at(i) = total / (samples.size() - 1);
    }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  Table samples(n + 3, std::vector<double>(n)), cov(n, std::vector<double>(n));
  std::vector<double> mean(n);
  for (int k = 0; k < (n + 3) * n; k++) mean[k % n] += (samples[k / n][k % n] = noise(k)) / (n + 3);
  auto start = std::chrono::steady_clock::now();
  covariance_kernel(samples, mean, cov);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  double sum = 0;
  for (long k = 0, count = n * n; k < count; k++) {
    double value = cov[k / n][k % n];
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", seconds.count());
}
