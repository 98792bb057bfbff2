// usage: main SITUATION
// Calls the kernel as Hedra and as clang built it, and fails if they differ. Prints how many threads were created.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

enum { N = 100, CUBE = N * N * N, CALLERS = 3, FLUSH_TO_ZERO = 0x8040 };
typedef void kernel(int n, double *a, double *by);
kernel ours, plain;

static int refusing;
void *__real_malloc(size_t);
void *__wrap_malloc(size_t bytes) { return refusing ? errno = ENOMEM, NULL : __real_malloc(bytes); }

// Counts the calls from this program's objects, and not those from an OpenMP library.
static _Atomic int created_count;
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*entry)(void *), void *argument) {
  return created_count++, __real_pthread_create(thread, attributes, entry, argument);
}

static double *results(kernel *version, double scale) {
  double *a = calloc(CUBE + N * N, sizeof *a);
  for (int at = 0; at < CUBE + N * N; at++) a[at] = (at * 7 % 61 - 30) / 7.0 * (at < CUBE ? 1 : scale);
  errno = 0;
  version(N, a, a + CUBE);
  assert(errno == 0);
  return a;
}

// Returns the results.
static double *agree(double scale) {
  double *got = results(ours, scale), *expected = results(plain, scale);
  assert(!memcmp(got, expected, CUBE * sizeof *got));
  free(expected);
  return got;
}

static void *caller(void *unused) {
  for (int round = 0; round < 3; round++) free(agree(1 + round));
  return unused;
}

static void in_threads(int count, size_t stack) {
  pthread_t threads[CALLERS];
  pthread_attr_t attributes;
  assert(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, stack));
  for (int at = 0; at < count; at++) assert(!pthread_create(threads + at, &attributes, caller, NULL));
  for (int at = 0; at < count; at++) assert(!pthread_join(threads[at], NULL));
}

int main(int argc, char **argv) {
  alarm(120);
  const char *situation = argv[1];
  if (!strcmp(situation, "threads")) {
    in_threads(CALLERS, 1 << 20);
  } else if (!strcmp(situation, "small-stack")) {
    in_threads(1, 32 << 10);
  } else if (!strcmp(situation, "region")) {
#pragma omp parallel num_threads(2)
    caller(NULL);
  } else if (!strcmp(situation, "after-region")) {
#pragma omp parallel num_threads(2)
    usleep(1);
    caller(NULL);
  } else if (!strcmp(situation, "fork")) {
    caller(NULL);
    int status, child = fork();
    alarm(120), caller(NULL);
    if (!child) return 0;
    assert(wait(&status) == child && status == 0);
  } else if (!strcmp(situation, "no-memory")) {
    refusing = 1;
    caller(NULL);
  } else if (!strcmp(situation, "rounding")) {
    // The workers exist before the mode changes.
    double *nearest = agree(1);
    fesetround(FE_UPWARD);
    caller(NULL);
    fesetround(FE_TONEAREST);
    assert(!memcmp(nearest, agree(1), CUBE * sizeof *nearest));
  } else if (!strcmp(situation, "flush")) {
    double *gradual = agree(1e-307);
    _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO);
    assert(memcmp(gradual, agree(1e-307), CUBE * sizeof *gradual));
  } else {
    return 2;
  }
  printf("%d", created_count);
}
