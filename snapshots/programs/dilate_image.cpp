// Grey-level dilation, repeated; an image class over unique_ptr, std::clamp borders, std::max, images swapped.
// check: 1 5 35 130
// runs: cpu
// bench: 900
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>

class Image {
  int width_, height_;
  std::unique_ptr<uint16_t[]> pixels_;

public:
  Image(int width, int height) : width_(width), height_(height), pixels_(new uint16_t[width * height]) {}
  int width() const { return width_; }
  int height() const { return height_; }
  uint16_t &operator()(int x, int y) { return pixels_[y * width_ + x]; }
  uint16_t clamped(int x, int y) { return (*this)(std::clamp(x, 0, width_ - 1), std::clamp(y, 0, height_ - 1)); }
};

__attribute__((noinline))
void dilate_kernel(Image &image, Image &spare, int radius, int times) {
  for (int pass = 0; pass < times; ++pass) {
    for (int y = 0; y < image.height(); ++y)
      for (int x = 0; x < image.width(); ++x) {
        uint16_t brightest = 0;
        for (int v = -radius; v <= radius; ++v)
          for (int u = -radius; u <= radius; ++u) brightest = std::max(brightest, image.clamped(x + u, y + v));
        spare(x, y) = brightest;
      }
    std::swap(image, spare);
  }
}

static double noise(long k) { return (k * 7919 % 1009 + 1) / 1009.0; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int n = atoi(argv[1]);
  Image image(n, n + 2), spare(n, n + 2);
  for (long k = 0; k < n * (n + 2); k++) image(k % n, k / n) = 60000 * noise(k * k) * noise(k / 3);
  auto start = std::chrono::steady_clock::now();
  dilate_kernel(image, spare, 2, n / 128 + 2);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  double sum = 0;
  for (long k = 0, count = n * (n + 2); k < count; k++) {
    double value = image(k % n, k / n);
    sum += (k % 251 + 1) * value;
    if (count <= 20000) printf("%.17g\n", value);
  }
  printf("%.17g\n", sum);
  fprintf(stderr, "kernel_seconds %.6f\n", seconds.count());
}
