// pipeline: nvvm-to-sim,cse
// Global, shared and atomic accesses go through the runtime, and the thread's own stack does not.
gpu.module @kernels {
  llvm.mlir.global internal @tile() {addr_space = 3 : i32} : !llvm.array<32 x f64>
  llvm.func @kernel(%out: !llvm.ptr, %x: f64) attributes {nvvm.kernel} {
    %thread = nvvm.read.ptx.sreg.tid.y : i32
    %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
    %own = llvm.alloca %thread x f64 : (i32) -> !llvm.ptr
    llvm.store %x, %own : f64, !llvm.ptr
    llvm.store %x, %tile : f64, !llvm.ptr<3>
    nvvm.barrier0
    %old = llvm.load %out : !llvm.ptr -> i32
    llvm.store %old, %out atomic monotonic {alignment = 4 : i64} : i32, !llvm.ptr
    llvm.return
  }
}
