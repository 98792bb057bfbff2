// Measures what the first GPU can do: `probe N LIBCUBLAS...`. Built with nothing from NVIDIA.
// Prints `device NAME`, then `WHAT RATE` in bytes or floating-point operations a second, and `cublas FILE` for the
// first of the libraries that starts. Like Hedra's kernel_ms, a time is the host's, up to a synchronisation.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef unsigned long long CUdeviceptr;
enum { CUBLAS_OP_N = 0, CUBLAS_DEFAULT_MATH = 0, CUBLAS_PEDANTIC_MATH = 2, REPEATS = 10 };

// The signatures of cuda.h and cublas_api.h. Each returns 0 for success.
typedef int cuInit(unsigned flags);
typedef int cuDeviceGet(int *device, int ordinal);
typedef int cuDeviceGetName(char *name, int length, int device);
typedef int cuDevicePrimaryCtxRetain(void **context, int device);
typedef int cuCtxSetCurrent(void *context);
typedef int cuCtxSynchronize(void);
typedef int cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
typedef int cuMemHostAlloc(void **address, size_t bytes, unsigned flags);
typedef int cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes);
typedef int cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes);
typedef int cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes);
typedef int cublasCreate_v2(void **handle);
typedef int cublasSetMathMode(void *handle, int mode);
#define GEMM(name, T)                                                                                           \
  typedef int name(void *handle, int transa, int transb, int m, int n, int k, const T *alpha, const T *a, int lda, \
                   const T *b, int ldb, const T *beta, T *c, int ldc)
GEMM(cublasSgemm_v2, float);
GEMM(cublasDgemm_v2, double);

static void *driver, *cublas, *handle, *host;
static CUdeviceptr from, to;
static size_t bytes;

static void *symbol(void *library, const char *name) {
  void *address = dlsym(library, name);
  if (!address) fprintf(stderr, "%s\n", dlerror()), exit(1);
  return address;
}

static void succeeded(int status, const char *name) {
  if (status) fprintf(stderr, "%s returned %d\n", name, status), exit(1);
}

#define TRY(library, name, ...) ((name *)symbol(library, #name))(__VA_ARGS__)
#define CALL(library, name, ...) succeeded(TRY(library, name, __VA_ARGS__), #name)

static double once_idle(void) {
  struct timespec time;
  CALL(driver, cuCtxSynchronize);
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// Prints the best rate at which `call` does `amount` of work.
#define MEASURE(what, amount, call)                       \
  do {                                                    \
    double best = 0;                                      \
    for (int repeat = 0; repeat < REPEATS; repeat++) {    \
      double start = once_idle();                         \
      call;                                               \
      double rate = (amount) / (once_idle() - start);     \
      if (rate > best) best = rate;                       \
    }                                                     \
    printf("%s %g\n", what, best);                        \
  } while (0)

// Zeros would draw less power, and so allow a higher clock.
#define FILL(T, count) \
  for (size_t at = 0; at < (count); at++) ((T *)host)[at] = 0.5 + drand48()

#define PRODUCT(what, mode, gemm, T)                                                                          \
  do {                                                                                                        \
    const T one = 1, zero = 0, *a = (T *)from, *b = a + n * n;                                                \
    FILL(T, 2 * n * n);                                                                                       \
    CALL(driver, cuMemcpyHtoD_v2, from, host, 2 * n * n * sizeof(T));                                         \
    CALL(cublas, cublasSetMathMode, handle, mode);                                                            \
    MEASURE(what, 2.0 * n * n * n,                                                                            \
            CALL(cublas, gemm, handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, (T *)to, n)); \
  } while (0)

static void start_driver(void) {
  int device;
  char name[256];
  void *context;
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) fprintf(stderr, "%s\n", dlerror()), exit(1);
  CALL(driver, cuInit, 0);
  CALL(driver, cuDeviceGet, &device, 0);
  CALL(driver, cuDeviceGetName, name, sizeof name, device);
  CALL(driver, cuDevicePrimaryCtxRetain, &context, device);
  CALL(driver, cuCtxSetCurrent, context);
  printf("device %s\n", name);
}

// A library that is too new for the driver loads, but makes no handle.
static int start_cublas(char **files) {
  for (; *files; files++)
    if ((cublas = dlopen(*files, RTLD_NOW)) && TRY(cublas, cublasCreate_v2, &handle) == 0)
      return printf("cublas %s\n", *files), 1;
  return 0;
}

int main(int argc, char **argv) {
  if (argc < 2 || atoi(argv[1]) < 1) return fputs("usage: probe N LIBCUBLAS...\n", stderr), 2;
  size_t n = atoi(argv[1]);
  setvbuf(stdout, NULL, _IOLBF, 0);
  start_driver();

  // As large as an array of the streaming yardstick: 512 MiB at 4096, which no cache holds.
  bytes = 4 * n * n * sizeof(double);
  CALL(driver, cuMemHostAlloc, &host, bytes, 0);
  CALL(driver, cuMemAlloc_v2, &from, bytes);
  CALL(driver, cuMemAlloc_v2, &to, bytes);
  FILL(double, bytes / sizeof(double));
  MEASURE("upload", bytes, CALL(driver, cuMemcpyHtoD_v2, from, host, bytes));
  MEASURE("download", bytes, CALL(driver, cuMemcpyDtoH_v2, host, from, bytes));
  MEASURE("copy", 2.0 * bytes, CALL(driver, cuMemcpyDtoD_v2, to, from, bytes));

  if (!start_cublas(argv + 2)) return 0;
  PRODUCT("sgemm", CUBLAS_PEDANTIC_MATH, cublasSgemm_v2, float);
  PRODUCT("dgemm", CUBLAS_PEDANTIC_MATH, cublasDgemm_v2, double);
  PRODUCT("dgemm-default", CUBLAS_DEFAULT_MATH, cublasDgemm_v2, double);
}
