// pipeline: poly-raise
// A triangle with a carried sum and an affine condition. The original loops stay as the fallback.
func.func @lower_rows(%a: memref<?x64xf32>, %y: memref<64xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to %n {
    %sum = affine.for %j = 0 to affine_map<(i) -> (i + 1)>(%i) iter_args(%s = %zero) -> f32 {
      %x = affine.load %a[%i, %j] : memref<?x64xf32>
      %t = arith.addf %s, %x : f32
      affine.yield %t : f32
    }
    affine.if affine_set<(i) : (i - 2 >= 0)>(%i) {
      affine.store %sum, %y[%i - 2] : memref<64xf32>
    }
  }
  return
}
