// Heat steps on two vectors that std::swap exchanges, and then on one vector that is passed as both.
// check: 1 5 36 131
// runs: cpu sim
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

__attribute__((noinline))
void heat_kernel(std::vector<float> &now, std::vector<float> &next, int rows, int columns, int steps) {
  for (int t = 0; t < steps; ++t) {
    for (int i = 1; i < rows - 1; ++i)
      for (int j = 1; j < columns - 1; ++j) {
        int at = i * columns + j;
        next[at] = 0.2f * (now[at] + now[at - 1] + now[at + 1] + now[at - columns] + now[at + columns]);
      }
    std::swap(now, next);
  }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  std::vector<float> a(n * (n + 2)), b(n * (n + 2) + 3, 1);
  for (size_t k = 0; k < a.size(); k++) a[k] = k * 7919 % 1009;
  heat_kernel(a, b, n, n + 2, n / 4);
  heat_kernel(a, b, n, n + 2, 5);
  heat_kernel(a, a, n, n + 2, 3);
  for (float value : a) printf("%.9g\n", value);
  printf("%zu %.9g\n", b.size(), b[b.size() / 2]);
}
