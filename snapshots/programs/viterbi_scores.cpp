// Viterbi scores of a hidden Markov model; a member function, iterators, std::fill, emissions picked by symbol.
// check: 1 7 39 134
// runs: cpu
// bench: 600
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Model {
  std::size_t states;
  std::vector<float> transition, emission;
  void viterbi_kernel(const std::vector<unsigned char> &symbols, std::vector<float> &score) const;
};

__attribute__((noinline))
void Model::viterbi_kernel(const std::vector<unsigned char> &symbols, std::vector<float> &score) const {
  std::vector<float> next(states);
  for (auto symbol = symbols.begin(); symbol != symbols.end(); ++symbol) {
    std::fill(next.begin(), next.end(), -1e30f);
    for (std::size_t to = 0; to < states; ++to) {
      for (std::size_t from = 0; from < states; ++from)
        next[to] = std::max(next[to], score[from] + transition[from * states + to]);
      next[to] += emission[*symbol * states + to];
    }
    std::copy(next.begin(), next.end(), score.begin());
  }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  Model model{std::size_t(n), {}, {}};
  std::vector<unsigned char> symbols;
  std::vector<float> score(n);
  for (int k = 0; k < n * n; k++) model.transition.push_back(-5 * noise(k));
  for (int k = 0; k < 16 * n; k++) model.emission.push_back(-3 * noise(3 * k));
  for (int k = 0; k < n + 4; k++) symbols.push_back(15 * noise(k));
  auto start = std::chrono::steady_clock::now();
  model.viterbi_kernel(symbols, score);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  double sum = 0;
  for (long k = 0, count = n; k < count; k++) {
    double value = score[k];
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", seconds.count());
}
