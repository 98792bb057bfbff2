// pipeline: poly-lower-cpu{always},canonicalize,cse
// One parallel region around the shared loop.
func.func @threads(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "parallel" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i + 8] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}
