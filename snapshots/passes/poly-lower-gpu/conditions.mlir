// pipeline: poly-lower-gpu{always},canonicalize,cse
// A conditional store comes back under a mask, and a domain error as errno. A conditional load could fault,
// so its array is mirrored, which rows behind pointers cannot be.
func.func @masked(%a: !llvm.ptr, %b: !llvm.ptr) -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "b" "program" ["4"] of f32 at %b : !llvm.ptr
    poly.loop "block" "{ S[i] -> [(floor(i/32))] }" {
      poly.loop "thread" "{ S[i] -> [(i mod 32)] }" attributes {extent = 32} {
        poly.stmt "{ S[i] : 0 <= i < 100 }" order "{ S[i] -> [i] }" {
          %x = poly.load "{ S[i] -> a[i] }" : f32
          %nan = arith.cmpf uno, %x, %x : f32
          poly.domain_error if %nan
          poly.store %x to "{ S[i] -> b[i] }" if %nan : f32
        }
      }
    }
  }
  return %ran : i1
}

func.func @could_fault(%a: !llvm.ptr, %b: !llvm.ptr, %c: i1) -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "b" "program" ["4"] of f32 at %b : !llvm.ptr
    poly.loop "block" "{ S[i] -> [(floor(i/32))] }" {
      poly.loop "thread" "{ S[i] -> [(i mod 32)] }" attributes {extent = 32} {
        poly.stmt "{ S[i] : 0 <= i < 100 }" order "{ S[i] -> [i] }" {
          %x = poly.load "{ S[i] -> a[i] }" if %c : f32
          poly.store %x to "{ S[i] -> b[i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}

func.func @in_rows(%a: !llvm.ptr, %b: !llvm.ptr, %c: i1) -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "a" "program" ["8", "4"] of f32 at %a : !llvm.ptr {table_rank = 1}
    poly.array "b" "program" ["4"] of f32 at %b : !llvm.ptr
    poly.loop "block" "{ S[i] -> [(floor(i/32))] }" {
      poly.loop "thread" "{ S[i] -> [(i mod 32)] }" attributes {extent = 32} {
        poly.stmt "{ S[i] : 0 <= i < 100 }" order "{ S[i] -> [i] }" {
          %x = poly.load "{ S[i] -> a[i, 0] }" if %c : f32
          poly.store %x to "{ S[i] -> b[i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}
