// pipeline: gpu-to-runtime
// The runtime copies only between the host and the device.
func.func @run(%to: memref<?xi8>, %from: memref<?xi8>) {
  gpu.memcpy %to, %from : memref<?xi8>, memref<?xi8>
  return
}
