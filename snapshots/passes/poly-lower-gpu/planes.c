// pipeline: poly-raise,poly-simplify,poly-privatize,poly-simplify,poly-gpu-clone,poly-schedule,poly-gpu-map{always block=4,1 copies=1 resident=false},poly-check,poly-print-loops,poly-lower-gpu{always},canonicalize,cse,gpu-kernel-outlining
// The loop over t stays on the host. The kernel takes t, `rate` and the buffer, and picks its planes by t % 2.
void sweep(double u[restrict 2][3][4], double rate) {
  for (int t = 0; t < 5; t++)
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 4; j++) u[(t + 1) % 2][i][j] = rate * u[t % 2][2 - i][3 - j] + t;
}
