; A stand-in for libdevice, whose functions are easy to find in PTX.
target triple = "nvptx64-nvidia-cuda"

define float @__nv_expf(float %x) {
  %y = call float asm "ex2.approx.f32 $0, $1; // stand-in expf", "=f,f"(float %x)
  ret float %y
}

define double @__nv_pow(double %x, double %y) {
  %z = call double asm "max.f64 $0, $1, $2; // stand-in pow", "=d,d,d"(double %x, double %y)
  ret double %z
}

define double @__nv_log(double %x) {
  %y = call double asm "abs.f64 $0, $1; // stand-in log", "=d,d"(double %x)
  ret double %y
}
