// pipeline: poly-raise{always},poly-gpu-clone,poly-schedule,poly-gpu-map,poly-check,poly-print-loops
// flags: -o /dev/null

// One kernel. Only the column before a strip of `p` is loaded.
void running_sums(double p[restrict 64][128], double a[restrict 64][128]) {
  for (int i = 0; i < 64; i++) {
    p[i][0] = 0;
    for (int j = 1; j < 128; j++) p[i][j] = p[i][j - 1] + a[i][j];
  }
}
