// pipeline: nvvm-to-sim
// An intrinsic that the simulator does not know is an error, and never silently host code.
gpu.module @kernels {
  llvm.func @kernel() attributes {nvvm.kernel} {
    %lane = nvvm.read.ptx.sreg.laneid : i32
    llvm.return
  }
}
