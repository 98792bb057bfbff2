// pipeline: poly-raise,poly-simplify,canonicalize,cse
// A loop that data ends stays in a statement. `restrict` makes an inspector needless.
void rows(int n, const int *start, const int *column, const float *x, float *restrict y) {
  for (int i = 0; i < n; i++)
    for (int p = start[i]; p < start[i + 1]; p++) y[i] += x[column[p]];
}

// Finding what a search reaches would take as long as the search.
void search(int n, const int *next, int *root) {
  for (int i = 0; i < n; i++) {
    int at = i;
    while (next[at] != at) at = next[at];
    root[i] = at;
  }
}

// The nest changes the lengths that it tests.
void shrink(int n, unsigned *length, float *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      if (length[i]-- == 0) __builtin_trap();
      a[i * n + j] = 0;
    }
}
