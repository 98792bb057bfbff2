// pipeline: poly-raise,poly-simplify,poly-privatize,poly-simplify,poly-gpu-clone,poly-schedule,poly-gpu-map{always block=4,1},poly-check,poly-print-loops,poly-lower-gpu{always},canonicalize,cse
// `level` enters as an argument, has a device buffer between the kernels, and comes back to the host's own slot.
float settle(float a[restrict 8], float level) {
  for (int t = 0; t < 3; t++) {
    for (int i = 0; i < 8; i++) a[i] *= level;
    level = a[5];
  }
  return level;
}
