// pipeline: poly-check
// flags: --split-input-file -o /dev/null
// Each sum reads the one before it, which is finished.
func.func @legal(%a: !llvm.ptr, %y: !llvm.ptr) {
  poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["400", "4"] of i32 at %a : !llvm.ptr
    poly.array "y" "program" ["4"] of i32 at %y : !llvm.ptr
    poly.loop "sequential" "{ S[i, k] -> [(i)] }" {
      poly.loop "thread" "{ S[i, k] -> [(k)] }" attributes {combines, extent = 32} {
        poly.stmt "{ S[i, k] : 0 <= i < 9 and 0 <= k < 32 }" order "{ S[i, k] -> [i, k] }" {
          %z = poly.load "{ S[i, k] -> y[i] }" : i32
          %x = poly.load "{ S[i, k] -> y[i - 1] }" : i32
          %r = arith.addi %z, %x : i32
          poly.store %r to "{ S[i, k] -> y[i] }" : i32
        }
      }
    }
  }
  return
}

// -----
// One term is the unfinished sum.
func.func @reads_itself(%a: !llvm.ptr, %y: !llvm.ptr) {
  poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["400", "4"] of i32 at %a : !llvm.ptr
    poly.array "y" "program" ["4"] of i32 at %y : !llvm.ptr
    poly.loop "sequential" "{ S[i, k] -> [(i)] }" {
      poly.loop "thread" "{ S[i, k] -> [(k)] }" attributes {combines, extent = 32} {
        poly.stmt "{ S[i, k] : 0 <= i < 9 and 0 <= k < 32 }" order "{ S[i, k] -> [i, k] }" {
          %z = poly.load "{ S[i, k] -> y[i] }" : i32
          %x = poly.load "{ S[i, k] -> y[k] }" : i32
          %r = arith.addi %z, %x : i32
          poly.store %r to "{ S[i, k] -> y[i] }" : i32
        }
      }
    }
  }
  return
}

// -----
// The lanes add to two elements.
func.func @two_sums(%a: !llvm.ptr, %y: !llvm.ptr) {
  poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["400", "4"] of i32 at %a : !llvm.ptr
    poly.array "y" "program" ["4"] of i32 at %y : !llvm.ptr
    poly.loop "sequential" "{ S[i, k] -> [(i)] }" {
      poly.loop "thread" "{ S[i, k] -> [(k)] }" attributes {combines, extent = 32} {
        poly.stmt "{ S[i, k] : 0 <= i < 9 and 0 <= k < 32 }" order "{ S[i, k] -> [i, k] }" {
          %z = poly.load "{ S[i, k] -> y[k mod 2] }" : i32
          %x = poly.load "{ S[i, k] -> a[i, k] }" : i32
          %r = arith.addi %z, %x : i32
          poly.store %r to "{ S[i, k] -> y[k mod 2] }" : i32
        }
      }
    }
  }
  return
}

// -----
// These floats may not be reassociated.
func.func @ordered(%a: !llvm.ptr, %y: !llvm.ptr) {
  poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["400", "4"] of f32 at %a : !llvm.ptr
    poly.array "y" "program" ["4"] of f32 at %y : !llvm.ptr
    poly.loop "sequential" "{ S[i, k] -> [(i)] }" {
      poly.loop "thread" "{ S[i, k] -> [(k)] }" attributes {combines, extent = 32} {
        poly.stmt "{ S[i, k] : 0 <= i < 9 and 0 <= k < 32 }" order "{ S[i, k] -> [i, k] }" {
          %z = poly.load "{ S[i, k] -> y[i] }" : f32
          %x = poly.load "{ S[i, k] -> a[i, k] }" : f32
          %r = arith.addf %z, %x : f32
          poly.store %r to "{ S[i, k] -> y[i] }" : f32
        }
      }
    }
  }
  return
}

// -----
// The last warp is not whole.
func.func @ragged(%a: !llvm.ptr, %y: !llvm.ptr) {
  poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["400", "4"] of i32 at %a : !llvm.ptr
    poly.array "y" "program" ["4"] of i32 at %y : !llvm.ptr
    poly.loop "sequential" "{ S[i, k] -> [(i)] }" {
      poly.loop "thread" "{ S[i, k] -> [(k)] }" attributes {combines, extent = 40} {
        poly.stmt "{ S[i, k] : 0 <= i < 9 and 0 <= k < 32 }" order "{ S[i, k] -> [i, k] }" {
          %z = poly.load "{ S[i, k] -> y[i] }" : i32
          %x = poly.load "{ S[i, k] -> a[i, k] }" : i32
          %r = arith.addi %z, %x : i32
          poly.store %r to "{ S[i, k] -> y[i] }" : i32
        }
      }
    }
  }
  return
}
