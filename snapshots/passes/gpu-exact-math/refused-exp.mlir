// pipeline: gpu-exact-math
// An exponential has no single right answer.
gpu.module @kernels {
  func.func @device(%x: f64) -> f64 {
    %result = math.exp %x : f64
    return %result : f64
  }
}
