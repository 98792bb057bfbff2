// pipeline: poly-raise,poly-simplify,poly-privatize,poly-check,poly-simplify,poly-print-loops
// flags: -o /dev/null
void into_result(float y[8], float a[8][8]) {
  for (int i = 0; i < 8; i++) {
    float sum = 0;
    for (int j = 0; j < 8; j++) sum += a[i][j];
    y[i] = sum;
  }
}

// The program still gets the last row.
void scratch_row(float a[8][8], float row[8]) {
  for (int i = 0; i < 8; i++) {
    for (int j = 0; j < 8; j++) row[j] = a[i][j] + 1;
    for (int j = 0; j < 8; j++) a[i][j] = row[7 - j];
  }
}

// The sum is carried from row to row, so one scalar stays between the rows.
void running_total(float y[8], float a[8][8]) {
  float sum = 0;
  for (int i = 0; i < 8; i++) {
    for (int j = 0; j < 8; j++) sum += a[i][j];
    y[i] = sum;
  }
}
