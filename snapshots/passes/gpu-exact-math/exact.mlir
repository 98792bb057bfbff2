// pipeline: gpu-exact-math
// In a kernel, fast-math flags go and math ops become intrinsics. Host code keeps both.
gpu.module @kernels {
  func.func @device(%x: f64) -> f64 {
    %square = arith.mulf %x, %x fastmath<fast> : f64
    %fused = math.fma %x, %x, %square : f64
    %root = math.sqrt %fused fastmath<afn> : f64
    return %root : f64
  }
}

func.func @host(%x: f64) -> f64 {
  %root = math.sqrt %x fastmath<afn> : f64
  return %root : f64
}
