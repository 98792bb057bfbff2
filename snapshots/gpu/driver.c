// A mock of libcuda with three devices. It logs each call, runs no kernel, and fails the call whose number is FAIL_AT.
// It aborts on what the driver API forbids, and at exit if a context is still pushed.
#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CAPTURE_MODE_RELAXED = 2, MAX_PINNED_COUNT = 16 };
static int call_count, process_id, context, is_active, is_capturing, pinned_count;
// Streams, modules and functions record the context that owns them, which a reset replaces.
static long context_id = 1;
static _Thread_local int pushed, capture_mode;
static struct { void *address; size_t bytes; } pinned[MAX_PINNED_COUNT];
struct module { long context_id; char *ptx; };

static int should_fail(const char *name) {
  const char *failing_call = getenv("FAIL_AT");
  assert(!process_id || process_id == getpid());
  fprintf(stderr, "driver: %s\n", name);
  errno = ENOENT;
  return ++call_count == (failing_call ? atoi(failing_call) : 0);
}

#define CALL(precondition, ...) \
  { assert(precondition); if (should_fail(__func__)) return 999; __VA_ARGS__; return 0; }
// The legacy stream, 0, is rejected: its use would invalidate a capture.
#define IS_USABLE(stream) (pushed && stream == context_id)
#define MAY_ALLOCATE (pushed && is_active && (!is_capturing || capture_mode == CAPTURE_MODE_RELAXED))

// For the program under test.
int cuStreamBeginCapture_v2(void) { return is_capturing = 1, 0; }
int cuDevicePrimaryCtxReset_v2(int device) {
  while (pinned_count > 0) pinned_count--, mprotect(pinned[pinned_count].address, pinned[pinned_count].bytes, PROT_NONE);
  return context_id++, is_active = 0;
}

// These change only the thread's state, so they never fail and are not logged.
int cuCtxPopCurrent_v2(void **handle) { return assert(pushed-- > 0), *handle = &context, 0; }
int cuThreadExchangeStreamCaptureMode(int *mode) {
  int previous_mode = capture_mode;
  return capture_mode = *mode, *mode = previous_mode, 0;
}

int cuInit(unsigned flags) CALL(flags == 0, process_id = getpid())
int cuDeviceGetCount(int *count) CALL(process_id, *count = 3)
int cuDeviceGet(int *device, int ordinal) CALL(ordinal < 3, fprintf(stderr, "device %d\n", *device = ordinal))
int cuDevicePrimaryCtxRetain(void **handle, int device) CALL(process_id, *handle = &context, is_active = 1)
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) CALL(flags, *active = is_active)
int cuCtxGetId(void *handle, long *id) CALL(handle == &context && is_active, *id = context_id)
int cuCtxPushCurrent_v2(void *handle) CALL(handle == &context, pushed++)
int cuStreamCreate(long *stream, unsigned flags) CALL(pushed && flags == 1, *stream = context_id)
int cuStreamSynchronize(long stream) CALL(IS_USABLE(stream))

int cuMemAlloc_v2(void **address, size_t bytes) CALL(MAY_ALLOCATE && bytes, *address = aligned_alloc(1 << 20, bytes + (1 << 20)))
int cuMemFree_v2(void *address) CALL(MAY_ALLOCATE, free(address))
int cuMemHostAlloc(void **address, size_t bytes, unsigned flags)
    CALL(MAY_ALLOCATE && !flags && pinned_count < MAX_PINNED_COUNT,
         pinned[pinned_count].address = *address = aligned_alloc(4096, bytes), pinned[pinned_count++].bytes = bytes)
int cuMemsetD8Async(void *to, unsigned char byte, size_t bytes, long stream) CALL(IS_USABLE(stream), memset(to, byte, bytes))
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, long stream) CALL(IS_USABLE(stream), memcpy(to, from, bytes))
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes, long stream) CALL(IS_USABLE(stream), memset(to, 0, bytes))
int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes, long stream) CALL(IS_USABLE(stream) && bytes, memcpy(to, from, bytes))
struct operand { size_t x, y, z, lod; int type; void *host, *device, *array, *reserved; size_t pitch, height; };
struct copy { struct operand from, to; size_t width, height, depth; };
static int is_valid(struct operand o, struct copy *copy) {
  return !(o.x | o.y | o.z | o.lod) && o.type == 2 && o.device && o.pitch >= copy->width && o.height >= copy->height;
}
int cuMemcpy3DAsync_v2(struct copy *copy, long stream)
    CALL(IS_USABLE(stream) && is_valid(copy->from, copy) && is_valid(copy->to, copy) && copy->depth == 1)

// MEMORY says what the program's memory is: `managed`, `short` (in managed blocks of 8 bytes) or `pageable`.
static int memory_is(const char *kind) { return getenv("MEMORY") && !strcmp(getenv("MEMORY"), kind); }
int cuPointerGetAttribute(int *managed, int attribute, void *address) {
  assert(pushed && attribute == 8);
  return should_fail(__func__) || !(*managed = memory_is("managed") || memory_is("short"));
}
int cuMemGetAddressRange_v2(void **base, size_t *size, void *address)
    CALL(pushed, *base = address, *size = memory_is("short") ? 8 : 1 << 30)
int cuDeviceGetAttribute(int *value, int attribute, int device)
    CALL(attribute == 88 || attribute == 16, *value = attribute == 16 ? 2 : memory_is("pageable"))

int cuModuleLoadData(struct module **module, const char *ptx)
    CALL(pushed && strstr(ptx, ".target sm_80"), *module = malloc(sizeof **module), **module = (struct module){context_id, strdup(ptx)})
int cuModuleGetFunction(struct module **function, struct module *module, char *name)
    CALL(module->context_id == context_id && strstr(module->ptx, name), *function = module)
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *function, int threads, size_t shared)
    CALL(function && threads == 256, *blocks = 3)
int cuLaunchCooperativeKernel(struct module *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                              unsigned bz, unsigned shared, long stream, void **arguments)
    CALL(IS_USABLE(stream) && function->context_id == context_id && gx && gx * gy * gz <= 6 && arguments)
// With PRINT_PTX, prints the module of each launch.
int cuLaunchKernel(struct module *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, long stream, void **arguments, void **extra)
    CALL(IS_USABLE(stream) && function->context_id == context_id && gx && gy && gz && bx * by * bz == 256 && arguments && !extra,
         if (getenv("PRINT_PTX")) puts(function->ptx))

__attribute__((destructor)) static void check_context_is_popped(void) { assert(!pushed); }
