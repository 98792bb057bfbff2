// pipeline: poly-check,poly-print-loops
// flags: --split-input-file -o /dev/null
// Independent instances may run backwards and at once.
func.func @legal(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "parallel" "{ S[i] -> [(-i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i + 8] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}

// -----
// Each instance reads what the one before wrote.
func.func @reversed(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ S[i] -> [(-i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i] }" : f32
        poly.store %x to "{ S[i] -> a[i + 1] }" : f32
      }
    }
  }
  return
}

// -----
// Threads may not share a chain.
func.func @threads(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "parallel" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i] }" : f32
        poly.store %x to "{ S[i] -> a[i + 1] }" : f32
      }
    }
  }
  return
}

// -----
// Nor may lanes.
func.func @lanes(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "vector" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i] }" : f32
        poly.store %x to "{ S[i] -> a[i + 1] }" : f32
      }
    }
  }
  return
}

// -----
// T came second, and reads what S writes.
func.func @swapped(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ T[] }" order "{ T[] -> [1] }" {
      %x = poly.load "{ T[] -> a[1] }" : f32
      poly.store %x to "{ T[] -> a[2] }" : f32
    }
    poly.stmt "{ S[] }" order "{ S[] -> [0] }" {
      %x = poly.load "{ S[] -> a[0] }" : f32
      poly.store %x to "{ S[] -> a[1] }" : f32
    }
  }
  return
}
