// pipeline: poly-raise,poly-gpu-clone,poly-gpu-if-convert

// The GPU's nest loses its poly.branch, and the CPU's keeps it.
void skipped_row(long n, double a[][64], const int *is_active) {
  for (long i = 0; i < n; i++)
    if (is_active[i])
      for (long j = 0; j < 64; j++) a[i][j] = 1;
}
