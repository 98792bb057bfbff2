// pipeline: poly-check
// flags: --split-input-file
func.func @certain_access(%a: !llvm.ptr, %go: i1) -> i1 {
  %ran = poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" [] of i8 at %a : !llvm.ptr
    poly.stmt "{ S[] }" {
      poly.repeat if %go {
      ^round(%running: i1):
        %0 = poly.load "{ S[] -> a[] }" : i8
        poly.again if %go
      }
    }
  }
  return %ran : i1
}

// -----

func.func @nothing_for_the_next_round(%go: i1, %first: i32) -> i1 {
  %ran = poly.scop "cpu"() assuming "{ : }" {
    poly.stmt "{ S[] }" {
      poly.repeat if %go from %first : i32 {
      ^round(%running: i1, %k: i32):
        poly.again if %go
      }
    }
  }
  return %ran : i1
}

// -----

func.func @unknown_reach(%a: !llvm.ptr, %n: i64) -> i1 {
  %ran = poly.scop "cpu"(%n) assuming "[n] -> { : }" {
    poly.array "a" "program" [] of i8 at %a : !llvm.ptr {reach = ["n", "m"]}
  }
  return %ran : i1
}
