// pipeline: poly-gpu-map,poly-check
// A thread that walks a long row gets it through a shared tile, so that loads coalesce. A row of three does not.
func.func @long_rows(%a: !llvm.ptr, %y: !llvm.ptr, %n: i64) -> i1 {
  %ran = poly.scop "gpu"(%n) assuming "[n] -> { : n > 0 }" {
    poly.array "a" "program" ["4*n", "4"] of f32 at %a : !llvm.ptr
    poly.array "y" "program" ["4"] of f32 at %y : !llvm.ptr
    poly.loop "sequential" "{ S[i, k] -> [(i)] }" {
      poly.loop "sequential" "{ S[i, k] -> [(k)] }" {
        poly.stmt "[n] -> { S[i, k] : 0 <= i < n and 0 <= k < n }" order "{ S[i, k] -> [i, k] }" {
          %x = poly.load "{ S[i, k] -> a[i, k] }" : f32
          %z = poly.load "{ S[i, k] -> y[i] }" : f32
          %r = arith.addf %z, %x : f32
          poly.store %r to "{ S[i, k] -> y[i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}

func.func @short_rows(%a: !llvm.ptr, %y: !llvm.ptr, %n: i64) -> i1 {
  %ran = poly.scop "gpu"(%n) assuming "[n] -> { : n > 0 }" {
    poly.array "a" "program" ["4*n", "4"] of f32 at %a : !llvm.ptr
    poly.array "y" "program" ["4"] of f32 at %y : !llvm.ptr
    poly.loop "sequential" "{ S[i, k] -> [(i)] }" {
      poly.loop "sequential" "{ S[i, k] -> [(k)] }" {
        poly.stmt "[n] -> { S[i, k] : 0 <= i < n and 0 <= k < 3 }" order "{ S[i, k] -> [i, k] }" {
          %x = poly.load "{ S[i, k] -> a[i, k] }" : f32
          %z = poly.load "{ S[i, k] -> y[i] }" : f32
          %r = arith.addf %z, %x : f32
          poly.store %r to "{ S[i, k] -> y[i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}
