// c += a * b
func.func @kernel(%c: memref<?x?xf64>, %a: memref<?x?xf64>, %b: memref<?x?xf64>) attributes {llvm.emit_c_interface} {
  linalg.matmul ins(%a, %b : memref<?x?xf64>, memref<?x?xf64>) outs(%c : memref<?x?xf64>)
  return
}
