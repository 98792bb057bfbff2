//! The thread pool in the processes that callers put it in.

use hedra_snapshots::Sandbox;

const COMPILE: &str = "hedra-cc -O2 -fPIC -DKERNEL=optimized -c kernel.c";
const LINK: &str = "clang-22 -O1 process.c kernel.o reference.o -Wl,--wrap=pthread_create";

fn build_kernel(flags: &str) -> Sandbox {
    let sources =
        [("kernel.c", include_str!("../callers/kernel.c")), ("process.c", include_str!("../callers/process.c"))];
    let sandbox = Sandbox::with(&sources);
    sandbox.ok(&format!("{COMPILE} {flags}; clang-22 -O2 -DKERNEL=reference -c kernel.c -o reference.o"));
    sandbox
}

#[track_caller]
fn count_workers(sandbox: &Sandbox, command: &str) -> usize {
    let outcome = sandbox.ok(&format!("unset OMP_NUM_THREADS OMP_THREAD_LIMIT; {command}"));
    assert_eq!(outcome.stderr, "");
    outcome.stdout.trim().parse().unwrap()
}

#[test]
fn a_serial_program_keeps_its_behaviour() {
    let sandbox = build_kernel("--hedra-always");
    sandbox.ok(&format!("{LINK} -o dynamic; {LINK} -static -o static"));
    for program in ["dynamic", "static"] {
        for (scenario, expected) in [
            ("call", 2),
            ("sigwait", 2),
            ("creation-failure", 1),
            ("stalled-workers", 2),
            ("pthread-exit", 2),
            ("sleep", 4),
            ("affinity-change", 2),
            ("fork-without-call", 2),
            ("handler", 2),
        ] {
            assert_eq!(
                count_workers(&sandbox, &format!("OMP_NUM_THREADS=3 ./{program} {scenario}")),
                expected,
                "{scenario}"
            );
        }
    }
}

#[test]
fn the_environment_and_the_affinity_limit_the_team() {
    let sandbox = build_kernel("--hedra-always");
    // An unused libomp is not initialised, so it does not parse the variables.
    sandbox.ok(&format!("{LINK} -Wl,--no-as-needed -l:libomp.so.5 -o forced; {COMPILE}; {LINK} -o default"));
    let default_count = std::thread::available_parallelism().unwrap().get() - 1;
    for (command, expected) in [
        ("./forced call", default_count),
        ("OMP_NUM_THREADS= ./forced call", default_count),
        ("OMP_NUM_THREADS=-2 ./forced call", default_count),
        ("OMP_NUM_THREADS=4,2 ./forced call", 3),
        ("OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=2 ./forced call", 1),
        ("OMP_THREAD_LIMIT=1 ./forced call", 0),
        ("MPI_LOCALNRANKS=9999 ./forced call", 0),
        ("MPI_LOCALNRANKS=9999 OMP_NUM_THREADS=2 ./forced call", 1),
        ("./forced pinned", 0),
        ("OMP_NUM_THREADS=8 ./default pinned", 0),
    ] {
        assert_eq!(count_workers(&sandbox, command), expected, "{command}");
    }
}

#[test]
fn loops_that_data_may_skip_get_threads_only_after_a_delay() {
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        __attribute__((noinline)) void multiply(int n, int c[n][n], int a[n][n], int b[n][n]) {
          for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) {
            int factor = a[i][k];
            if (factor) for (int j = 0; j < n; j++) c[i][j] += factor * b[k][j];
          }
        }
        int main(int argc, char **argv) {
          int n = atoi(argv[1]), factor = atoi(argv[2]), *c = calloc(3 * n * n, sizeof *c), thread_count = 0;
          for (int i = 0; i < n * n; i++) c[n * n + i] = factor, c[2 * n * n + i] = 1;
          multiply(n, (void *)c, (void *)(c + n * n), (void *)(c + 2 * n * n));
          FILE *status = fopen("/proc/self/status", "r");
          for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "Threads: %d", &thread_count);
          for (int i = 0; i < n * n; i++) if (c[i] != factor * n) return 1;
          printf("%d", thread_count - 1);
        }"#;
    let sandbox = Sandbox::with(&[("product.c", source)]);
    sandbox.ok("hedra-cc -O2 product.c");
    let cpu_count = std::thread::available_parallelism().unwrap().get();
    assert_eq!(count_workers(&sandbox, "OMP_NUM_THREADS=2 ./a.out 1000 3"), usize::from(cpu_count > 1));
    assert_eq!(count_workers(&sandbox, "OMP_NUM_THREADS=1 ./a.out 1000 3"), 0);
    // A preemption can outlast the delay in one run.
    assert!((0..10).any(|_| count_workers(&sandbox, "./a.out 300 0") == 0));
}

#[test]
fn the_objects_of_a_program_share_one_pool() {
    let sandbox = build_kernel("--hedra-always");
    sandbox.ok(&format!("{} --hedra-always -o reference.o; {LINK}", COMPILE.replace("optimized", "reference")));
    assert_eq!(count_workers(&sandbox, "OMP_NUM_THREADS=3 ./a.out call"), 2);
}

#[test]
fn a_library_is_serial_in_the_openmp_region_of_its_caller() {
    let caller = r#"#include <stdio.h>
#include <stdlib.h>
void optimized(int n, double *a, double *by);
int main(void) {
#pragma omp parallel num_threads(2)
  optimized(50, calloc(50 * 50 * 50, 8), calloc(50 * 50, 8));
  fflush(stdout), system("ls /proc/$PPID/task | wc -l");
}"#;
    let sandbox = build_kernel("--hedra-always");
    std::fs::write(sandbox.path().join("caller.c"), caller).unwrap();
    for libraries in ["", "-Wl,--no-as-needed -l:libomp.so.5"] {
        for compiler in ["gcc", "clang-22"] {
            sandbox.ok(&format!("clang-22 -shared kernel.o {libraries} -o k.so; {compiler} -fopenmp caller.c ./k.so"));
            assert_eq!(count_workers(&sandbox, "OMP_NUM_THREADS=4 ./a.out"), 2, "{compiler} {libraries}");
        }
    }
}

#[test]
fn python_loads_and_unloads_a_library_beside_numpy_and_libomp() {
    let script = "import ctypes, _ctypes, numpy
ctypes.CDLL('./vendored.so').omp_get_max_threads()
a, by = numpy.arange(64.0**3).reshape(64, 64, 64) % 7, numpy.arange(64.0**2).reshape(64, 64) % 5
for _ in range(20):
    library, actual = ctypes.CDLL('./k.so'), a.copy()
    library.optimized(64, *(ctypes.c_void_p(array.ctypes.data) for array in (actual, by)))
    _ctypes.dlclose(library._handle)
    assert '/k.so' not in open('/proc/self/maps').read() and (actual == a @ by).all()";
    let sandbox = build_kernel("--hedra-always");
    std::fs::write(sandbox.path().join("script.py"), script).unwrap();
    sandbox.ok("hedra-cc -shared kernel.o -o k.so; cp -L /usr/lib/llvm-22/lib/libomp.so.5 vendored.so
        OMP_NUM_THREADS=3 /usr/bin/python3 script.py");
}
