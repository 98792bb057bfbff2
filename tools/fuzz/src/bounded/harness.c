// usage: PROGRAM SEED DENSITY ARRAYS CALL...
// Calls the kernel of SEED, and prints a checksum of each array after each CALL, which is `n,m,p,repetitions`.
// ARRAYS is the element type (f, d or l), and then a comma and four letters for each array:
//   values: d for dense, or m for a mask in which DENSITY of 1,000 elements are not zero
//   layout: f for flat; r or s for row pointers, in order or shuffled; v, n or c for vector, nested vector or Matrix
//   rows, columns: n, m, p or a digit
// TIME_LIMIT_NS in the environment prints the time of the repetitions, and ends them early after that time.
// PRINT_ELEMENTS prints every element.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { MAX_ARRAYS = 8, PAGE_SIZE = 4096, MIN_REPETITIONS = 2, CPU_SECONDS = 30, TIMEOUT_SECONDS = 600 };
// A Fortran kernel copies to and from its allocatable arrays in phases of their own.
enum phase { COPY_IN, RUN, COPY_OUT };

__attribute__((weak)) void *create_container(char type, char layout, void *data, long rows, long columns);
__attribute__((weak)) void copy_from_container(char type, char layout, void *container, void *data);

static struct array {
  char *data, layout;
  long rows, columns;
} arrays[MAX_ARRAYS];
static void *arguments[MAX_ARRAYS];
static int sizes[3], array_count, element_size, mask_density;
static char element_type;
static uint64_t random_state;
static union { float f[3]; double d[3]; long l[3]; } coefficients;
static void (*kernel)(const int *, const void *, void **);
// Takes its arguments by reference, and ignores those after its last array.
static void (*fortran_kernel)(int *, int *, int *, int *, void *, void *, void *, void *, void *, void *, void *,
                              void *, void *, void *, void *);

void copy_bytes(void *to, const void *from, long byte_count) { memcpy(to, from, byte_count); }

static uint64_t draw_bits(void) {
  uint64_t x = random_state += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  return x ^ x >> 27;
}

// `value` is between -1 and 1.
static void store_element(void *data, long index, double value) {
  if (element_type == 'f') ((float *)data)[index] = value;
  else if (element_type == 'd') ((double *)data)[index] = value;
  else ((long *)data)[index] = value * 99;
}

// A NaN's sign and payload are unspecified, so all NaNs give the same bits.
static uint64_t load_bits(const void *data, long index) {
  if (element_type == 'f') return isnan(((float *)data)[index]) ? -1 : ((uint32_t *)data)[index];
  return element_type == 'd' && isnan(((double *)data)[index]) ? -1 : ((uint64_t *)data)[index];
}

// One end of the result is next to an inaccessible page.
static char *allocate_guarded(long byte_count) {
  long length = (byte_count + PAGE_SIZE - 1) / PAGE_SIZE * PAGE_SIZE;
  char *map = mmap(NULL, length + 2 * PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE;
  if (map == MAP_FAILED || (length && mmap(map + PAGE_SIZE, length, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED))
    perror("mmap"), exit(2);
  return map + PAGE_SIZE + (draw_bits() % 3 ? length - byte_count : 0);
}

static long get_extent(char letter) {
  return letter == 'n' ? sizes[0] : letter == 'm' ? sizes[1] : letter == 'p' ? sizes[2] : letter - '0';
}

static void **create_row_pointers(const struct array *array) {
  void **rows = (void **)allocate_guarded(array->rows * sizeof *rows);
  for (long row = 0; row < array->rows; row++) {
    long other = array->layout == 's' ? draw_bits() % (row + 1) : row;
    rows[row] = rows[other];
    rows[other] = array->data + row * array->columns * element_size;
  }
  return rows;
}

static int is_container(const struct array *array) { return strchr("vnc", array->layout) != NULL; }

// Returns the kernel's argument for the array.
static void *create_array(struct array *array, const char *letters) {
  *array = (struct array){NULL, letters[1], get_extent(letters[2]), get_extent(letters[3])};
  long count = array->rows * array->columns;
  array->data = allocate_guarded(count * element_size);
  for (long index = 0; index < count; index++) {
    double value = (int64_t)draw_bits() / 0x1p63;
    if (letters[0] == 'm') value = draw_bits() % 1000 < mask_density ? 0.5 + value / 3 : 0;
    store_element(array->data, index, value);
  }
  if (is_container(array)) return create_container(element_type, array->layout, array->data, array->rows, array->columns);
  return array->layout == 'f' ? (void *)array->data : create_row_pointers(array);
}

static void call_kernel(int phase) {
  char *values = (char *)&coefficients;
  void **a = arguments;
  if (fortran_kernel)
    fortran_kernel(&phase, sizes, sizes + 1, sizes + 2, values, values + element_size, values + 2 * element_size, a[0],
                   a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
  else if (phase == RUN) kernel(sizes, values, arguments);
}

static uint64_t get_time_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// Reads the clock only each time the number of calls has grown by half.
static void repeat_kernel(long repetitions) {
  const char *limit_text = getenv("TIME_LIMIT_NS");
  uint64_t limit_ns = limit_text ? strtoull(limit_text, NULL, 10) : UINT64_MAX, start_ns = get_time_ns(), total_ns = 0;
  long count = 0;
  for (long end = MIN_REPETITIONS; count < repetitions && total_ns < limit_ns; end += end / 2) {
    for (; count < end && count < repetitions; count++) call_kernel(RUN);
    total_ns = get_time_ns() - start_ns;
  }
  if (limit_text) fprintf(stderr, "%ld calls in %lu ns\n", count, total_ns);
}

static void print_checksum(int array_index) {
  struct array *array = arrays + array_index;
  if (is_container(array)) copy_from_container(element_type, array->layout, arguments[array_index], array->data);
  int prints_elements = getenv("PRINT_ELEMENTS") != NULL;
  uint64_t checksum = 0;
  for (long index = 0; index < array->rows * array->columns; index++) {
    uint64_t bits = load_bits(array->data, index);
    checksum = ((checksum << 29 | checksum >> 35) ^ bits) * 0x9e3779b97f4a7c15;
    if (prints_elements) printf("\n%c[%ld] = %lx", 'a' + array_index, index, bits);
  }
  printf(" %c:%08lx", 'a' + array_index, checksum >> 32);
}

int main(int argc, char **argv) {
  if (argc < 5) return 2;
  alarm(TIMEOUT_SECONDS);
  setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS});
  char symbol[64];
  snprintf(symbol, sizeof symbol, "kernel_%s", argv[1]);
  kernel = dlsym(RTLD_DEFAULT, symbol);
  snprintf(symbol, sizeof symbol, "kernel_%s_phase", argv[1]);
  fortran_kernel = dlsym(RTLD_DEFAULT, symbol);
  if (!kernel && !fortran_kernel) return fprintf(stderr, "no kernel for seed %s\n", argv[1]), 2;
  random_state = atol(argv[1]), mask_density = atoi(argv[2]);
  element_type = argv[3][0], element_size = element_type == 'f' ? 4 : 8, array_count = strlen(argv[3]) / 5;
  for (int call = 4; call < argc; call++) {
    long repetitions;
    if (sscanf(argv[call], "%d,%d,%d,%ld", sizes, sizes + 1, sizes + 2, &repetitions) != 4) return 2;
    printf("n=%d m=%d p=%d", sizes[0], sizes[1], sizes[2]), fflush(stdout);
    for (int index = 0; index < 3; index++) store_element(&coefficients, index, 0.1 + draw_bits() / 0x1.4p64);
    for (int index = 0; index < array_count; index++) arguments[index] = create_array(arrays + index, argv[3] + 2 + 5 * index);
    call_kernel(COPY_IN);
    repeat_kernel(repetitions);
    call_kernel(COPY_OUT);
    for (int index = 0; index < array_count; index++) print_checksum(index);
    putchar('\n');
  }
}
