// pipeline: gpu-to-runtime,convert-to-llvm,reconcile-unrealized-casts,canonicalize,cse
// Each host op becomes one call, and the launch names a constant that describes its kernel.
module attributes {gpu.container_module} {
  gpu.binary @kernels [#gpu.object<#nvvm.target, assembly = "// PTX">]
  func.func @run(%host: memref<?xi8>, %n: index, %byte: i8, %x: f32) {
    %device = gpu.alloc(%n) : memref<?xi8, 1>
    gpu.memset %device, %byte : memref<?xi8, 1>, i8
    gpu.memcpy %device, %host : memref<?xi8, 1>, memref<?xi8>
    gpu.launch_func @kernels::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%x : f32)
    gpu.memcpy %host, %device : memref<?xi8>, memref<?xi8, 1>
    gpu.dealloc %device : memref<?xi8, 1>
    return
  }
}
