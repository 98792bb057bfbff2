// Stands in for libcuda and libcublas under the probe, and aborts on a call that the probe should not make.
// Preloaded, it is also the clock, which moves only when queued work is waited for, and by the rates below.
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const double UPLOAD = 20e9, DOWNLOAD = 10e9, MEMORY = 2000e9, FLOATS = 40e12, DOUBLES = 20e12, TENSORS = 50e12;
static double now, queued;
static int initialised, context, is_current, handle, math_mode;

int clock_gettime(clockid_t clock, struct timespec *time) {
  *time = (struct timespec){0, now * 1e9 + 0.5};
  return 0;
}

#define CALL(precondition, ...) { assert(precondition); __VA_ARGS__; return 0; }
int cuInit(unsigned flags) CALL(!flags, initialised = 1)
int cuDeviceGet(int *device, int ordinal) CALL(initialised && !ordinal, *device = 7)
int cuDeviceGetName(char *name, int length, int device) CALL(device == 7, strncpy(name, "Stand-in GPU", length))
int cuDevicePrimaryCtxRetain(void **retained, int device) CALL(device == 7, *retained = &context)
int cuCtxSetCurrent(void *chosen) CALL(chosen == &context, is_current = 1)
int cuCtxSynchronize(void) CALL(is_current, now += queued, queued = 0)
int cuMemAlloc_v2(void **address, size_t bytes) CALL(is_current, *address = calloc(bytes, 1))
int cuMemHostAlloc(void **address, size_t bytes, unsigned flags) CALL(is_current && !flags, *address = calloc(bytes, 1))

#define COPY(name, seconds) \
  int name(void *to, void *from, size_t bytes) CALL(to != from, memcpy(to, from, bytes), queued += seconds)
COPY(cuMemcpyHtoD_v2, bytes / UPLOAD)
COPY(cuMemcpyDtoH_v2, bytes / DOWNLOAD)
COPY(cuMemcpyDtoD_v2, 2 * bytes / MEMORY)

int cublasCreate_v2(void **made) { return *made = &handle, getenv("CUBLAS_FAILS") != NULL; }
int cublasSetMathMode(void *given, int mode) CALL(given == &handle, math_mode = mode)

#define GEMM(name, T, rate)                                                                                   \
  int name(void *given, int transa, int transb, int m, int n, int k, T *alpha, T *a, int lda, T *b, int ldb, \
           T *beta, T *c, int ldc) {                                                                          \
    assert(given == &handle && !transa && !transb && lda == m && ldb == k && ldc == m && *alpha == 1 && !*beta); \
    for (int at = 0; at < n * n; at++) assert(a[at] >= 0.5 && a[at] <= 1.5 && b[at] >= 0.5 && b[at] <= 1.5);  \
    return queued += 2.0 * m * n * k / (math_mode == 2 ? rate : TENSORS), 0;                                  \
  }
GEMM(cublasSgemm_v2, float, FLOATS)
GEMM(cublasDgemm_v2, double, DOUBLES)
