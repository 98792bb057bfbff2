// pipeline: poly-raise{always},poly-simplify,poly-privatize,poly-simplify,poly-gpu-clone,poly-schedule,poly-gpu-map{always block=4,1},poly-check,poly-lower-gpu{always managed},canonicalize,cse
// The 32 bytes from byte 400 are shared, and nothing is allocated or copied.
void bump(int *values) {
  for (int i = 0; i < 8; i++) values[i + 100] += 42;
}
