// pipeline: poly-raise,poly-simplify,poly-gpu-clone,poly-gpu-atomics,poly-schedule,poly-gpu-map,poly-check,poly-print-loops
// flags: -o /dev/null
void counts(int count[256], unsigned char x[512][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++) count[x[i][j]]++;
}

// The order of a float sum matters.
void weights(float weight[256], unsigned char x[512][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++) weight[x[i][j]] += j;
}

// So does that of an update which reads another bin.
void chained(int count[256], unsigned char x[512][512]) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++) count[x[i][j]] += count[x[j][i]];
}
