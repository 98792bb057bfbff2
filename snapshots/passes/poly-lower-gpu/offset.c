// pipeline: poly-raise{always},poly-simplify,poly-privatize,poly-simplify,poly-gpu-clone,poly-schedule,poly-gpu-map{always block=4,1},poly-check,poly-lower-gpu{always},canonicalize,cse
// The buffer is the 32 bytes from byte 400, and the kernel subtracts that offset once.
void bump(int *values) {
  for (int i = 0; i < 8; i++) values[i + 100] += 42;
}
