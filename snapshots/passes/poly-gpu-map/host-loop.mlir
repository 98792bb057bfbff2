// pipeline: poly-gpu-map{resident=false},poly-check
// The t loop stays on the host, around a kernel of one thread and a parallel one. A nest with no parallel loop is declined.
func.func @eliminate(%a: !llvm.ptr, %n: i64) -> i1 {
  %ran = poly.scop "gpu"(%n) assuming "[n] -> { : n > 0 }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "p" "nest" [] of f32
    poly.loop "sequential" "{ P[t] -> [(t)]; U[t, i] -> [(t)] }" {
      poly.stmt "[n] -> { P[t] : 0 <= t < n }" order "{ P[t] -> [t, 0, 0] }" {
        %x = poly.load "{ P[t] -> a[t] }" : f32
        poly.store %x to "{ P[t] -> p[] }" : f32
      }
      poly.loop "sequential" "{ U[t, i] -> [(i)] }" {
        poly.stmt "[n] -> { U[t, i] : 0 <= t < i < n }" order "{ U[t, i] -> [t, 1, i] }" {
          %x = poly.load "{ U[t, i] -> a[i] }" : f32
          %y = poly.load "{ U[t, i] -> p[] }" : f32
          %r = arith.subf %x, %y : f32
          poly.store %r to "{ U[t, i] -> a[i] }" : f32
        }
      }
    }
  }
  return %ran : i1
}

func.func @smear(%a: !llvm.ptr, %n: i64) -> i1 {
  %ran = poly.scop "gpu"(%n) assuming "[n] -> { : n > 0 }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ S[i] -> [(i)] }" {
      poly.stmt "[n] -> { S[i] : 0 < i < n }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i - 1] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return %ran : i1
}
