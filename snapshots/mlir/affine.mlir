// c += a * b, with each sum carried in a loop argument.
func.func @kernel(%c: memref<?x?xf64>, %a: memref<?x?xf64>, %b: memref<?x?xf64>) attributes {llvm.emit_c_interface} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %rows = memref.dim %c, %zero : memref<?x?xf64>
  %columns = memref.dim %c, %one : memref<?x?xf64>
  %depth = memref.dim %a, %one : memref<?x?xf64>
  affine.for %i = 0 to %rows {
    affine.for %j = 0 to %columns {
      %start = affine.load %c[%i, %j] : memref<?x?xf64>
      %total = affine.for %k = 0 to %depth iter_args(%sum = %start) -> f64 {
        %x = affine.load %a[%i, %k] : memref<?x?xf64>
        %y = affine.load %b[%k, %j] : memref<?x?xf64>
        %product = arith.mulf %x, %y : f64
        %next = arith.addf %sum, %product : f64
        affine.yield %next : f64
      }
      affine.store %total, %c[%i, %j] : memref<?x?xf64>
    }
  }
  return
}
