// pipeline: poly-lower-gpu{always},canonicalize,cse
// Declined: a loop with no mapping, a thread loop with more values than threads, and a block that is too large.
func.func @unmapped(%a: !llvm.ptr) -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 100 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return %ran : i1
}

func.func @too_few_threads(%a: !llvm.ptr) -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "block" "{ S[i] -> [(floor(i/32))] }" {
      poly.loop "thread" "{ S[i] -> [(i mod 32)] }" attributes {extent = 16} {
        poly.stmt "{ S[i] : 0 <= i < 100 }" order "{ S[i] -> [i] }" {
          %x = poly.load "{ S[i] -> a[i] }" : f32
          poly.store %x to "{ S[i] -> a[i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}

func.func @too_many_threads(%a: !llvm.ptr) -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "block" "{ S[i] -> [(floor(i/32))] }" {
      poly.loop "thread" "{ S[i] -> [(i mod 32)] }" attributes {extent = 2048} {
        poly.stmt "{ S[i] : 0 <= i < 100 }" order "{ S[i] -> [i] }" {
          %x = poly.load "{ S[i] -> a[i] }" : f32
          poly.store %x to "{ S[i] -> a[i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}
