// usage: process SCENARIO
// Calls the kernel in a process state that a serial program may have. Prints how many workers were created.
// Link with --wrap=pthread_create.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 100, CUBE = N * N * N };
void optimized(int n, double *a, double *by), reference(int n, double *a, double *by);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

// glibc subtracts this from the stack of each worker.
_Thread_local char large_tls[1 << 20];
static pthread_t last_worker;
static int worker_count, max_workers = 1000, is_stalled, pending_signal;
static size_t stack_bytes;

static void *stall(void *unused) {
  for (;;) pause();
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*entry)(void *), void *argument) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  assert(sigismember(&blocked, SIGTERM) && sigismember(&blocked, SIGRTMAX) && !sigismember(&blocked, SIGSEGV));
  pthread_attr_getstacksize(attributes, &stack_bytes);
  if (worker_count == max_workers) return errno = ENOMEM, EAGAIN;
  assert(!__real_pthread_create(thread, attributes, is_stalled ? stall : entry, argument));
  last_worker = *thread, worker_count++;
  if (pending_signal) raise(pending_signal);
  return 0;
}

static double actual[CUBE + N * N], expected[CUBE + N * N];
static void check_kernel(void) {
  for (int i = 0; i < CUBE + N * N; i++) actual[i] = expected[i] = i * 7 % 61 / 7.0;
  reference(N, expected, expected + CUBE);
  errno = 0;
  optimized(N, actual, actual + CUBE);
  assert(!errno && !memcmp(actual, expected, sizeof actual));
}

static void call_in_handler(int signal) {
  static double a[4 * 4 * 4] = {1}, identity[4 * 4] = {1};
  optimized(4, a, identity);
  assert(a[0] == 1 && a[1] == 0);
}

static cpu_set_t get_affinity(pthread_t thread) {
  cpu_set_t mask;
  assert(!pthread_getaffinity_np(thread, sizeof mask, &mask));
  return mask;
}

static void check_kernel_within(cpu_set_t mask) {
  sched_setaffinity(0, sizeof mask, &mask);
  check_kernel();
  cpu_set_t after = get_affinity(pthread_self());
  assert(CPU_EQUAL(&mask, &after));
}

int main(int argc, char **argv) {
  alarm(120);
  const char *scenario = argv[1];
  cpu_set_t all_cpus = get_affinity(pthread_self()), one_cpu = {0};
  CPU_SET(sched_getcpu(), &one_cpu);
  if (!strcmp(scenario, "call")) {
    check_kernel();
    assert(stack_bytes < sizeof large_tls + (1 << 20));
  } else if (!strcmp(scenario, "sigwait")) {
    check_kernel();
    sigset_t signals;
    int received;
    sigemptyset(&signals), sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGTERM);
    assert(!sigwait(&signals, &received) && received == SIGTERM);
  } else if (!strcmp(scenario, "creation-failure")) {
    max_workers = 1;
    check_kernel();
  } else if (!strcmp(scenario, "stalled-workers")) {
    is_stalled = 1;
    check_kernel();
    printf("%d", worker_count), fflush(stdout), _exit(0);
  } else if (!strcmp(scenario, "pthread-exit")) {
    check_kernel();
    printf("%d", worker_count), pthread_exit(NULL);
  } else if (!strcmp(scenario, "sleep")) {
    // Workers neither spin nor stay while the program sleeps, and they are created again.
    check_kernel();
    for (char line[64] = ""; strcmp(line, "Threads:\t1\n");) {
      usleep(10000);
      FILE *status = fopen("/proc/self/status", "r");
      while (fgets(line, sizeof line, status) && strncmp(line, "Threads:", 8)) continue;
      fclose(status);
    }
    struct rusage process, thread;
    getrusage(RUSAGE_SELF, &process), getrusage(RUSAGE_THREAD, &thread);
    assert(process.ru_nvcsw > thread.ru_nvcsw);
    check_kernel();
  } else if (!strcmp(scenario, "pinned")) {
    check_kernel_within(one_cpu);
  } else if (!strcmp(scenario, "affinity-change")) {
    is_stalled = 1;
    cpu_set_t masks[] = {one_cpu, all_cpus, one_cpu};
    for (int i = 0; i < 3; i++) {
      check_kernel_within(masks[i]);
      cpu_set_t worker_mask = get_affinity(last_worker);
      assert(CPU_EQUAL(&worker_mask, &masks[i]));
    }
    printf("%d", worker_count), fflush(stdout), _exit(0);
  } else if (!strcmp(scenario, "fork-without-call")) {
    check_kernel();
    int status, child = fork();
    if (!child) return alarm(120), 0;
    assert(wait(&status) == child && status == 0);
  } else if (!strcmp(scenario, "handler")) {
    // The handler runs while the pool is held: the signal is pending until the mask is restored after `pthread_create`.
    signal(SIGUSR1, call_in_handler);
    pending_signal = SIGUSR1;
    check_kernel();
  } else {
    return 2;
  }
  printf("%d", worker_count);
}
