// pipeline: gpu-kernel-outlining,gpu-merge-kernels,cse
// Both kernels end in one module, under names that PTX allows.
func.func @"two.launches"(%n: index) {
  gpu.launch blocks(%a, %b, %c) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n) {
    gpu.terminator
  }
  gpu.launch blocks(%a, %b, %c) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n) {
    gpu.barrier
    gpu.terminator
  }
  return
}
