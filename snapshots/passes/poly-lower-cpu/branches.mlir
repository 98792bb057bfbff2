// pipeline: poly-lower-cpu{always},cse,canonicalize

// The condition is tested once for each row, and the store in the loop over j has no condition.
func.func @invariant(%a: memref<8x100xf64>, %flags: memref<8xi8>) -> i1 {
  %ran = poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["800", "8"] of f64 at %a : memref<8x100xf64>
    poly.array "flags" "program" ["1"] of i8 at %flags : memref<8xi8>
    poly.loop "sequential" "{ S[i, j] -> [(i)] }" {
      poly.loop "sequential" "{ S[i, j] -> [(j)] }" {
        poly.stmt "{ S[i, j] : 0 <= i < 8 and 0 <= j < 100 }" order "{ S[i, j] -> [i, j] }" {
          %flag = poly.load "{ S[i, j] -> flags[i] }" : i8
          %is_active = arith.trunci %flag : i8 to i1
          %one = arith.constant 1.0 : f64
          poly.store %one to "{ S[i, j] -> a[i, j] }" if %is_active : f64
          poly.branch "{ S[i, j] -> B[i] }" if %is_active
        }
      }
    }
  }
  return %ran : i1
}

// With the loops interchanged, the condition varies in the innermost one, and stays on the store.
func.func @varying(%a: memref<8x100xf64>, %flags: memref<8xi8>) -> i1 {
  %ran = poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["800", "8"] of f64 at %a : memref<8x100xf64>
    poly.array "flags" "program" ["1"] of i8 at %flags : memref<8xi8>
    poly.loop "sequential" "{ S[i, j] -> [(j)] }" {
      poly.loop "sequential" "{ S[i, j] -> [(i)] }" {
        poly.stmt "{ S[i, j] : 0 <= i < 8 and 0 <= j < 100 }" order "{ S[i, j] -> [i, j] }" {
          %flag = poly.load "{ S[i, j] -> flags[i] }" : i8
          %is_active = arith.trunci %flag : i8 to i1
          %one = arith.constant 1.0 : f64
          poly.store %one to "{ S[i, j] -> a[i, j] }" if %is_active : f64
          poly.branch "{ S[i, j] -> B[i] }" if %is_active
        }
      }
    }
  }
  return %ran : i1
}
