// pipeline: poly-raise,poly-split,poly-check,poly-print-loops
// flags: -o /dev/null
void pivot_inside(float d[64]) {
  for (int k = 0; k < 64; k++)
    for (int j = 0; j < 64; j++) d[j] += d[k];
}

// Nothing overwrites the pivot here.
void pivot_outside(float d[64]) {
  for (int k = 0; k < 64; k++)
    for (int j = 0; j < k; j++) d[j] += d[k];
}
