// pipeline: gpu-merge-kernels
// A kernel that calls a function would need a library on the device.
gpu.module @kernels {
  func.func private @helper()
  gpu.func @kernel() kernel {
    func.call @helper() : () -> ()
    gpu.return
  }
}
