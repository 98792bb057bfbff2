// pipeline: poly-raise
// The shape comes from the strides, one of them a parameter.
void scale(long n, long pitch, float *a, const float *x) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++) a[i * pitch + j] *= x[j];
}
