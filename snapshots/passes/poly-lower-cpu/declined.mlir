// pipeline: poly-lower-cpu
// With no tiles, vectors or threads the original loops are as good.
func.func @declined(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i] }" : f32
        poly.store %x to "{ S[i] -> a[i + 1] }" : f32
      }
    }
  }
  return
}
