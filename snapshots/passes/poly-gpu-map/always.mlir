// pipeline: poly-gpu-map{always},poly-check
// With `always`, even a nest with no parallel loop becomes a kernel.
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
