// usage: harness KERNEL SEED MAX_ITERATIONS RUN_COUNT CALL_COUNT
// Calls one kernel as clang and as Hedra built it, at many sizes, and exits with 1 at the first difference.
// Arrays are cut to the bytes that the probe accessed, with one end against an inaccessible page.
// Each call is made with RUN_COUNT different thread counts. Calls after the 12th are large.
#include "kernel.h"
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE = 4096, MAX_OFFSET = 8 << 20, ARENA = 2 * MAX_OFFSET + 4 * PAGE, MAX_CALLS = 14, CPU_SECONDS = 30, TIMEOUT_SECONDS = 600 };

extern const struct kernel probe_kernels[], reference_kernels[], optimized_kernels[];
__attribute__((weak)) void omp_set_num_threads(int);

static struct arena {
  char *map, *origin, *initial, *expected, type;
  long size, low, high; // An element's size, and the bytes in use, counted from the origin.
} arenas[ARRAYS];
static int arena_index[ARRAYS], element_offset[ARRAYS]; // Each array's arena, and its first element there.
static uint64_t seed, draw_count;
static long remaining_iterations;
static sigjmp_buf rejected;

static uint64_t hash_bits(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

static long draw_below(long bound) { return hash_bits(~seed + ++draw_count) % bound; }

// An element's value depends only on its offset, so that every version sees the same data.
static void fill_range(struct arena *a, long from, long to) {
  for (long offset = from; offset < to; offset += a->size) {
    int64_t bits = hash_bits(seed + offset * ARRAYS + (a - arenas)), small = a->size > 2 ? bits % 100 : bits;
    double real = bits % 29 ? bits / 0x1p63 : 0;
    if (a->type == 'f') *(float *)(a->origin + offset) = real;
    else memcpy(a->origin + offset, a->type == 'd' ? (void *)&real : &small, a->size);
  }
}

void reject_call(void) { siglongjmp(rejected, 1); }
static void handle_trap(int signal_number) { reject_call(); }

void count_iteration(void) {
  if (--remaining_iterations < 0) reject_call();
}

void *record_access(void *start, size_t bytes) {
  for (struct arena *a = arenas; a < arenas + ARRAYS; a++) {
    long low = (uintptr_t)start - (uintptr_t)a->origin, high = low + bytes;
    if (bytes > MAX_OFFSET || low < -MAX_OFFSET || low > MAX_OFFSET || high > MAX_OFFSET) continue;
    if (a->low == a->high) a->low = a->high = low;
    if (low < a->low) fill_range(a, low, a->low), a->low = low;
    if (high > a->high) fill_range(a, a->high, high), a->high = high;
    return start;
  }
  reject_call();
  return NULL;
}

static int run_kernel(const struct kernel *kernel, struct call *call) {
  static void *rows[ARRAYS][ROWS];
  for (int k = 0; k < ARRAYS; k++) {
    struct arena *a = arenas + arena_index[k];
    char *first = call->array[k] = a->origin + element_offset[k] * a->size;
    call->rows[k] = rows[k];
    for (int row = 0; row < ROWS; row++) rows[k][row] = first + (row ^ (seed >> k & 1)) * call->ld * a->size;
  }
  errno = 0;
  kernel->run(call);
  return errno;
}

static int probe_call(const struct kernel *kernel, struct call call) {
  for (struct arena *a = arenas; a < arenas + ARRAYS; a++) {
    mprotect(a->map, ARENA, PROT_READ | PROT_WRITE);
    a->origin = a->map + ARENA / 2, a->low = a->high = 0;
  }
  signal(SIGILL, handle_trap), signal(SIGTRAP, handle_trap);
  if (!sigsetjmp(rejected, 1)) run_kernel(kernel, &call);
  else remaining_iterations = -1;
  signal(SIGILL, SIG_DFL), signal(SIGTRAP, SIG_DFL);
  return remaining_iterations >= 0;
}

// Leaves only the pages in use accessible, and widens the range in use to all of them.
static void protect_unused_pages(struct arena *a) {
  long span = (a->high - a->low + PAGE - 1) / PAGE * PAGE;
  if (draw_below(3)) a->low = a->high - span;
  a->high = a->low + span;
  a->origin += -(uintptr_t)(a->origin + a->low) % PAGE;
  mprotect(a->map, ARENA, PROT_NONE);
  mprotect(a->origin + a->low, span, PROT_READ | PROT_WRITE);
}

// A NaN's sign and payload are unspecified.
static int is_identical(char type, const void *x, const void *y, long size) {
  return !memcmp(x, y, size) || (type == 'f' && isnan(*(float *)x) && isnan(*(float *)y)) ||
         (type == 'd' && isnan(*(double *)x) && isnan(*(double *)y));
}

static void check_optimized(int kernel, struct call optimized, struct call reference, int error, int threads) {
  struct arena *a, *end = arenas + ARRAYS;
  for (a = arenas; a < end; a++) memcpy(a->origin + a->low, a->initial, a->high - a->low);
  printf("calling Hedra's version with %d threads\n", threads);
  if (omp_set_num_threads) omp_set_num_threads(threads);
  // Under -fno-math-errno, what libm does to errno may be lost.
  extern const int reference_libm_sets_errno;
  int actual_error = run_kernel(optimized_kernels + kernel, &optimized);
  if (actual_error != error && (actual_error || reference_libm_sets_errno)) puts("errno differs"), exit(1);
  for (int k = 0; k < SCALARS; k++)
    if (!is_identical('d', reference.result + k, optimized.result + k, sizeof(double))) printf("result %d differs\n", k), exit(1);
  for (a = arenas; a < end; a++) {
    if (!memcmp(a->origin + a->low, a->expected, a->high - a->low)) continue;
    for (long offset = a->low; offset < a->high; offset += a->size)
      if (!is_identical(a->type, a->origin + offset, a->expected + offset - a->low, a->size))
        printf("element %ld of %c differs\n", offset / a->size, (char)('a' + (a - arenas))), exit(1);
  }
}

static void compare_versions(int kernel, struct call call, int run_count) {
  struct call reference = call;
  struct arena *a, *end = arenas + ARRAYS;
  for (a = arenas; a < end; a++) fill_range(a, a->low, a->high), memcpy(a->initial, a->origin + a->low, a->high - a->low);
  // clang's own vector loops can read past the last element. Such a call has no expected result.
  if (sigsetjmp(rejected, 1)) return (void)signal(SIGSEGV, SIG_DFL);
  signal(SIGSEGV, handle_trap);
  int error = run_kernel(reference_kernels + kernel, &reference), first = draw_below(3);
  signal(SIGSEGV, SIG_DFL);
  for (a = arenas; a < end; a++) memcpy(a->expected, a->origin + a->low, a->high - a->low);
  for (int run = 0; run < run_count; run++) check_optimized(kernel, call, reference, error, 1 + (first + run) % 3);
}

int main(int argc, char **argv) {
  if (argc != 6) return 2;
  setbuf(stdout, NULL);
  alarm(TIMEOUT_SECONDS);
  setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS});
  int kernel = atoi(argv[1]), may_overlap = *probe_kernels[kernel].types == '=';
  for (int k = 0; k < ARRAYS; k++) {
    char type = probe_kernels[kernel].types[may_overlap + k];
    char *map = mmap(NULL, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    arenas[k] = (struct arena){map, NULL, malloc(ARENA), malloc(ARENA), type, type == 'f' ? 4 : type == 'd' ? 8 : type - '0'};
  }
  for (int call_index = 0; call_index < MIN(atoi(argv[5]), MAX_CALLS); call_index++) {
    static const long limits[MAX_CALLS] = {2, 4, 6, 10, 10, 20, 20, 40, 70, 12, 30, 140, 60, 150};
    seed = hash_bits(atol(argv[2]) * MAX_CALLS + call_index);
    long size[3] = {draw_below(limits[call_index]), draw_below(limits[call_index]), draw_below(limits[call_index])};
    if (call_index == 9 || call_index == 10) size[draw_below(3)] = 190 + draw_below(140);
    for (int k = 0; call_index >= 12 && k < 3; k++) size[k] += call_index == 12 ? 40 : 190;
    long max_size = MAX(MAX(size[0], size[1]), size[2]);
    struct call call = {size[0], size[1], size[2], draw_below(5) ? 2 * max_size + 9 : draw_below(2) ? max_size : draw_below(max_size + 1)};
    call.ld = MAX(call.ld, 1);
    if (call_index == 1 && !draw_below(3)) call.m = -call.m;
    for (int k = 0; k < ARRAYS; k++) {
      int other = draw_below(ARRAYS), overlaps = may_overlap && call_index % 4 == 2 && other < k && arenas[other].type == arenas[k].type;
      arena_index[k] = overlaps ? arena_index[other] : k;
      element_offset[k] = !overlaps ? 0 : draw_below(2) ? draw_below(5) - 2 : draw_below(call.ld * max_size + 1);
    }
    remaining_iterations = atol(argv[3]);
    if (!probe_call(probe_kernels + kernel, call)) continue;
    printf("n=%ld m=%ld p=%ld ld=%ld\n", call.n, call.m, call.p, call.ld);
    for (int k = 0; k < ARRAYS; k++) {
      if (arena_index[k] != k) printf("%c is %c + %d\n", 'a' + k, 'a' + arena_index[k], element_offset[k]);
      protect_unused_pages(arenas + k);
    }
    compare_versions(kernel, call, atoi(argv[4]));
  }
}
