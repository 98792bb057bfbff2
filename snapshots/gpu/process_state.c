// Performs the actions that its arguments name, in order. An unknown action is a plugin's path.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 256 };
typedef void Nest(int n, double target[][SIZE], double source[][SIZE]);
Nest run_base;
static double source[SIZE][SIZE], target[SIZE][SIZE];

#define CALL_DRIVER(name, ...) ((int (*)())dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(__VA_ARGS__)

static void run_plugin(const char *path) {
  void *plugin = dlopen(path, RTLD_NOW);
  ((Nest *)dlsym(plugin, "run_plugin"))(SIZE, target, source);
  dlclose(plugin);
}

// Calls the runtime as a nest would whose module has 100 kB of PTX, and which saves `savings_ns` on one thread.
static void run_large_module(long savings_ns) {
  int hedra_gpu_open(long on_one_core, long on_gpu, long bytes);
  void hedra_gpu_launch(const void *kernel, const long *sizes, void *arguments), hedra_gpu_end(void);
  static char ptx[100000];
  static const struct { char *name, *ptx; long unused[4]; } kernel = {"large_kernel", ptx};
  snprintf(ptx, sizeof ptx, "%*s", (int)sizeof ptx - 1, ".target sm_80 large_kernel");
  if (!hedra_gpu_open(savings_ns, 0, 0)) return;
  hedra_gpu_launch(&kernel, (long[]){1, 1, 1, 256, 1, 1}, ptx);
  hedra_gpu_end();
}

int main(int argc, char **argv) {
  for (char **action = argv + 1; *action; action++) {
    void *context;
    int value = 0;
    if (!strcmp(*action, "nest")) run_base(SIZE, target, source);
    else if (!strcmp(*action, "reset")) CALL_DRIVER("cuDevicePrimaryCtxReset_v2", 0);
    else if (!strcmp(*action, "retain")) CALL_DRIVER("cuDevicePrimaryCtxRetain", &context, 0);
    else if (!strcmp(*action, "capture")) CALL_DRIVER("cuStreamBeginCapture_v2");
    else if (!strcmp(*action, "capture_mode")) CALL_DRIVER("cuThreadExchangeStreamCaptureMode", &value), printf("%d\n", value);
    else if (sscanf(*action, "save_ms=%d", &value)) run_large_module(value * 1000000L);
    else if (strcmp(*action, "fork")) run_plugin(*action);
    else if (fork()) return wait(&value), value != 0;
  }
}
