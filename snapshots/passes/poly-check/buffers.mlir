// pipeline: poly-check,poly-print-loops
// flags: --split-input-file -o /dev/null
// p stands for the upper half of a.
func.func @legal(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "p" "nest" ["8"] of f32
    poly.loop "sequential" "{ F[i] -> [(i)] }" {
      poly.stmt "{ F[i] : 0 <= i < 8 }" {
        %x = poly.load "{ F[i] -> a[i + 8] }" : f32
        poly.store %x to "{ F[i] -> p[i] }" : f32
      }
    }
    poly.loop "sequential" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> p[i] }" was "{ S[i] -> a[i + 8] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}

// -----
// The slots are read in the wrong order.
func.func @wrong_slot(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "p" "nest" ["8"] of f32
    poly.loop "sequential" "{ F[i] -> [(i)] }" {
      poly.stmt "{ F[i] : 0 <= i < 8 }" {
        %x = poly.load "{ F[i] -> a[i + 8] }" : f32
        poly.store %x to "{ F[i] -> p[i] }" : f32
      }
    }
    poly.loop "sequential" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> p[7 - i] }" was "{ S[i] -> a[i + 8] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}

// -----
// The copy comes after the reads.
func.func @filled_late(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "p" "nest" ["8"] of f32
    poly.loop "sequential" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> p[i] }" was "{ S[i] -> a[i + 8] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
    poly.loop "sequential" "{ F[i] -> [(i)] }" {
      poly.stmt "{ F[i] : 0 <= i < 8 }" {
        %x = poly.load "{ F[i] -> a[i + 8] }" : f32
        poly.store %x to "{ F[i] -> p[i] }" : f32
      }
    }
  }
  return
}

// -----
// Eight elements do not fit.
func.func @too_small(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "p" "nest" ["4"] of f32
    poly.loop "sequential" "{ F[i] -> [(i)] }" {
      poly.stmt "{ F[i] : 0 <= i < 8 }" {
        %x = poly.load "{ F[i] -> a[i + 8] }" : f32
        poly.store %x to "{ F[i] -> p[i] }" : f32
      }
    }
    poly.loop "sequential" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> p[i] }" was "{ S[i] -> a[i + 8] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}

// -----
// A read is sent to storage that nothing writes.
func.func @never_filled(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "p" "nest" ["8"] of f32
    poly.loop "sequential" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> p[i] }" was "{ S[i] -> a[i + 8] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}
