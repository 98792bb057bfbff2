// pipeline: poly-gpu-map{block=4,1 tile=4},poly-lower-gpu{always},canonicalize,cse
// The sum lives in a private slot across the tile loop, and every thread reaches both barriers.
func.func @row_sums(%a: !llvm.ptr, %y: !llvm.ptr) -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["48", "4"] of f32 at %a : !llvm.ptr
    poly.array "y" "program" ["4"] of f32 at %y : !llvm.ptr
    poly.loop "sequential" "{ S[i, k] -> [(i)] }" {
      poly.loop "sequential" "{ S[i, k] -> [(k)] }" {
        poly.stmt "{ S[i, k] : 0 <= i < 7 and 0 <= k < 12 }" order "{ S[i, k] -> [i, k] }" {
          %x = poly.load "{ S[i, k] -> a[i, k] }" : f32
          %z = poly.load "{ S[i, k] -> y[i] }" : f32
          %r = arith.addf %z, %x : f32
          poly.store %r to "{ S[i, k] -> y[i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}
