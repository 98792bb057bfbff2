// Updates 1024 ints from the hundredth on. Those fill a page, and the pages around it cannot be touched.
// With an argument, they lie a byte off their alignment, in open memory.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

typedef int Loose __attribute__((aligned(1)));

__attribute__((noinline)) void kernel(Loose *values, int n) {
  for (int i = 0; i < n; i++) values[i + 100] += 42 * i;
}

int main(int argc, char **argv) {
  char *pages = mmap(0, 3 * 4096, argc > 1 ? PROT_READ | PROT_WRITE : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mprotect(pages + 4096, 4096, PROT_READ | PROT_WRITE)) return 1;
  Loose *first = (Loose *)(pages + 4096 + (argc > 1));
  memset(first, 1, 4096);
  volatile int n = 1024;
  kernel(first - 100, n);
  for (int i = 0; i < 1024; i++) printf("%d\n", first[i]);
}
