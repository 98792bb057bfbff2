// pipeline: poly-raise,poly-simplify,poly-privatize,poly-gpu-clone,poly-schedule,poly-gpu-map,poly-check,poly-print-loops
// flags: -o /dev/null
// A warp shares a long row of integers. Threads that take a column each already coalesce, and a short row fills no warp.
void rows(int a[512][512], int y[512]) {
  for (long i = 0; i < 512; i++)
    for (long k = 0; k < 512; k++) y[i] += a[i][k];
}

void columns(int a[512][512], int y[512]) {
  for (long i = 0; i < 512; i++)
    for (long k = 0; k < 512; k++) y[i] += a[k][i];
}

void short_rows(int a[512][16], int y[512]) {
  for (long i = 0; i < 512; i++)
    for (long k = 0; k < 16; k++) y[i] += a[i][k];
}
