// pipeline: poly-gpu-map,poly-check
// The loop that moves along memory takes x, the innermost axis, even if it was written outermost.
// A square root has one right answer; an exponential does not.
func.func @columns(%a: !llvm.ptr, %n: i64) -> i1 {
  %ran = poly.scop "gpu"(%n) assuming "[n] -> { : n > 0 }" {
    poly.array "a" "program" ["4*n", "4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ S[i, j] -> [(i)] }" {
      poly.loop "sequential" "{ S[i, j] -> [(j)] }" {
        poly.stmt "[n] -> { S[i, j] : 0 <= i, j < n }" order "{ S[i, j] -> [i, j] }" {
          %x = poly.load "{ S[i, j] -> a[j, i] }" : f32
          %r = math.sqrt %x : f32
          poly.store %r to "{ S[i, j] -> a[j, i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}

func.func @exponential(%a: !llvm.ptr, %n: i64) -> i1 {
  %ran = poly.scop "gpu"(%n) assuming "[n] -> { : n > 0 }" {
    poly.array "a" "program" ["4*n", "4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ S[i, j] -> [(i)] }" {
      poly.loop "sequential" "{ S[i, j] -> [(j)] }" {
        poly.stmt "[n] -> { S[i, j] : 0 <= i, j < n }" order "{ S[i, j] -> [i, j] }" {
          %x = poly.load "{ S[i, j] -> a[i, j] }" : f32
          %r = poly.call "expf"(%x) : f32
          poly.store %r to "{ S[i, j] -> a[i, j] }" : f32
        }
      }
    }
  }
  return %ran : i1
}
