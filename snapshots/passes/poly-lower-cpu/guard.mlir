// pipeline: poly-raise{always},poly-lower-cpu{always},canonicalize,cse
// The new loop runs only if the two arrays do not overlap.
func.func @shift(%to: memref<?xf32>, %from: memref<?xf32>, %n: index) {
  affine.for %i = 0 to %n {
    %x = affine.load %from[%i + 1] : memref<?xf32>
    affine.store %x, %to[%i] : memref<?xf32>
  }
  return
}
