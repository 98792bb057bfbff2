// Histograms of bytes: over an image, and in one loop under a condition, into an array with fewer bins than bytes.
// check: 1 5 36 131
// runs: cpu sim
// bench: 6000
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

__attribute__((noinline)) void image_kernel(int height, int width, const unsigned char *pixel, int *count) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) count[pixel[y * width + x]]++;
}

__attribute__((noinline)) void weights_kernel(long n, const unsigned char *pixel, long *weight) {
  for (long k = 0; k < n; k++)
    if (pixel[k] < 100) weight[pixel[k]] += k % 7 - 3;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1, count[256] = {5};
  unsigned char *pixel = malloc(n * (n + 1));
  char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 4096, 4096, PROT_NONE);
  long *weight = (long *)(pages + 4096) - 100;
  for (long k = 0; k < n * (n + 1); k++) pixel[k] = k * 7919 % 1009;
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  image_kernel(n, n + 1, pixel, count);
  weights_kernel(n * (n + 1), pixel, weight);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  for (int k = 0; k < 256; k++) printf("%d %ld\n", count[k], weight[k % 100]);
  fprintf(stderr, "kernel_seconds %.6f\n", t1.tv_sec - t0.tv_sec + 1e-9 * (t1.tv_nsec - t0.tv_nsec));
}
