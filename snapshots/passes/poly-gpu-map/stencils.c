// pipeline: poly-raise{always},poly-gpu-clone,poly-schedule,poly-gpu-map{time-tile=2},poly-check,poly-print-loops
// flags: -o /dev/null

// Two steps reach four elements each way, which is rounded to a sector, so a block of 512 owns 496.
// Of `b`, only the ends are inputs.
void smooth(float *restrict a, float *restrict b) {
  for (int t = 0; t < 8; t++) {
    for (int i = 1; i < 991; i++) b[i] = a[i - 1] + a[i + 1];
    for (int i = 1; i < 991; i++) a[i] = b[i - 1] + b[i + 1];
  }
}
