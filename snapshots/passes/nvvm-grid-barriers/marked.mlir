// pipeline: nvvm-grid-barriers
// Only the kernel with a barrier for the whole grid is resident. Another fence stays as it is.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.func @waits() attributes {gpu.kernel} {
      llvm.fence syncscope("hedra.grid") seq_cst
      llvm.return
    }
    llvm.func @plain() attributes {gpu.kernel} {
      llvm.fence seq_cst
      llvm.return
    }
  }
  func.func @both(%n: index) {
    gpu.launch_func @kernels::@waits blocks in (%n, %n, %n) threads in (%n, %n, %n)
    gpu.launch_func @kernels::@plain blocks in (%n, %n, %n) threads in (%n, %n, %n)
    return
  }
}
