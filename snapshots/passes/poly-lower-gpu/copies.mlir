// pipeline: poly-lower-gpu{always},canonicalize,cse
// `a` is packed, and goes in straight from the program. Only the even elements of `b` come back, and none goes in.
func.func @spread(%a: !llvm.ptr, %b: !llvm.ptr) -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "b" "program" ["4"] of f32 at %b : !llvm.ptr
    poly.loop "block" "{ S[i] -> [(floor(i/32))] }" {
      poly.loop "thread" "{ S[i] -> [(i mod 32)] }" attributes {extent = 32} {
        poly.stmt "{ S[i] : 0 <= i < 100 }" order "{ S[i] -> [i] }" {
          %x = poly.load "{ S[i] -> a[i] }" : f32
          poly.store %x to "{ S[i] -> b[2i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}
