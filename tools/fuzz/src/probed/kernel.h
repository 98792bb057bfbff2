// What generated kernels and the harness share. Each kernel is built three times, as VERSION reference, optimized and probe.
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { ARRAYS = 4, SCALARS = 4, ROWS = 512 };

struct call {
  long n, m, p, ld;
  void *array[ARRAYS], **rows[ARRAYS];
  double result[SCALARS];
};

// `types` has a letter for each array: f or d, or an integer's size in bytes. It starts with = if they may overlap.
struct kernel {
  const char *types;
  void (*run)(struct call *);
};

#define JOIN(a, b) a##_##b
#define NAMED(version, name) JOIN(version, name)
#define VERSIONED(name) NAMED(VERSION, name)
#ifdef VERSION
const int VERSIONED(libm_sets_errno) = math_errhandling & MATH_ERRNO;
#endif
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// The probe finds which bytes a call accesses, and rejects a call that is too long or has undefined behaviour.
#ifdef PROBE
void *record_access(void *start, size_t bytes), count_iteration(void), reject_call(void);
#define AT(element) (*(__typeof__(&(element)))record_access(&(element), sizeof(element)))
#define SPAN(start, bytes) record_access(start, bytes)
#define ROW(index) ((size_t)(index) < ROWS ? (void)0 : reject_call(), (index))
#define abort reject_call
#define for(...) for (__VA_ARGS__) if (count_iteration(), 0) {} else
#define while(condition) while (count_iteration(), condition)
#else
#define AT(element) (element)
#define SPAN(start, bytes) (start)
#define ROW(index) (index)
#endif
