// pipeline: poly-lower-cpu{always},cse,canonicalize

// The division and the call run only if a lane is active, and the call only for active lanes. The cheap sum is masked.
func.func @sparse(%a: memref<2xf64>) -> i1 {
  %ran = poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["8"] of f64 at %a : memref<2xf64>
    poly.loop "vector" "{ S[i] -> [(i)] }" attributes {tile = 2, extent = 2} {
      poly.stmt "{ S[i] : 0 <= i < 2 }" order "{ S[i] -> [i] }" {
        %x = poly.load "{ S[i] -> a[i] }" : f64
        %one = arith.constant 1.0 : f64
        %is_large = arith.cmpf ogt, %x, %one : f64
        %quotient = arith.divf %one, %x : f64
        %angle = poly.masked_call "atan"(%quotient) if %is_large : f64 -> f64
        %sum = arith.addf %x, %one : f64
        %result = arith.select %is_large, %angle, %sum : f64
        poly.store %result to "{ S[i] -> a[i] }" : f64
      }
    }
  }
  return %ran : i1
}
