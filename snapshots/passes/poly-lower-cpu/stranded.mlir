// pipeline: poly-lower-cpu{always},canonicalize,cse
// T stays in the loop, with the thread whose copy of p it needs, though it runs in the last iteration only.
func.func @stranded(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "p" "nest" ["?"] of f32
    poly.loop "parallel" "{ S[i] -> [(i)]; T[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i, 0] }" {
        %x = poly.load "{ S[i] -> a[i] }" : f32
        poly.store %x to "{ S[i] -> p[i] }" : f32
      }
      poly.stmt "{ T[7] }" order "{ T[i] -> [i, 1] }" {
        %x = poly.load "{ T[i] -> p[i] }" : f32
        poly.store %x to "{ T[i] -> a[8] }" : f32
      }
    }
  }
  return
}
