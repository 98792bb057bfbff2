// pipeline: poly-check,poly-print-loops
// flags: --split-input-file -o /dev/null
// Nothing writes a[8].
func.func @legal(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ S[i] -> [(i)] }" attributes {holds} {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[8] }" {held} : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}

// -----
// The fifth instance overwrites a[8] in memory.
func.func @stale(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ S[i] -> [(i)] }" attributes {holds} {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[8] }" {held} : f32
        poly.store %x to "{ S[i] -> a[i + 4] }" : f32
      }
    }
  }
  return
}
