// pipeline: poly-gpu-map{product-block=8,4 registers=2,1 tile=8},poly-check
// Both operands go through shared tiles, and each thread holds two sums in registers.
func.func @product(%a: !llvm.ptr, %b: !llvm.ptr, %c: !llvm.ptr, %n: i64) -> i1 {
  %ran = poly.scop "gpu"(%n) assuming "[n] -> { : n > 0 }" {
    poly.array "a" "program" ["4*n", "4"] of f32 at %a : !llvm.ptr
    poly.array "b" "program" ["4*n", "4"] of f32 at %b : !llvm.ptr
    poly.array "c" "program" ["4*n", "4"] of f32 at %c : !llvm.ptr
    poly.loop "sequential" "{ S[i, j, k] -> [(i)] }" {
      poly.loop "sequential" "{ S[i, j, k] -> [(j)] }" {
        poly.loop "sequential" "{ S[i, j, k] -> [(k)] }" {
          poly.stmt "[n] -> { S[i, j, k] : 0 <= i, j, k < n }" order "{ S[i, j, k] -> [i, j, k] }" {
            %x = poly.load "{ S[i, j, k] -> a[i, k] }" : f32
            %y = poly.load "{ S[i, j, k] -> b[k, j] }" : f32
            %z = poly.load "{ S[i, j, k] -> c[i, j] }" : f32
            %r = math.fma %x, %y, %z : f32
            poly.store %r to "{ S[i, j, k] -> c[i, j] }" : f32
          }
        }
      }
    }
  }
  return %ran : i1
}
