// Multiplies two matrices of ones, and exits with 0 if a corner of the result is right.
func.func @main() -> i32 {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %first = arith.constant 0 : index
  %a = memref.alloc() : memref<64x64xf32>
  %c = memref.alloc() : memref<64x64xf32>
  linalg.fill ins(%one : f32) outs(%a : memref<64x64xf32>)
  linalg.fill ins(%zero : f32) outs(%c : memref<64x64xf32>)
  linalg.matmul ins(%a, %a : memref<64x64xf32>, memref<64x64xf32>) outs(%c : memref<64x64xf32>)
  %corner = memref.load %c[%first, %first] : memref<64x64xf32>
  %expected = arith.constant 64.0 : f32
  %wrong = arith.cmpf une, %corner, %expected : f32
  %status = arith.extui %wrong : i1 to i32
  return %status : i32
}
