// pipeline: 
// flags: --split-input-file -o /dev/null
// The set does not parse.
func.func @syntax(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[i] : 0 <= }" {
      %x = poly.load "{ S[i] -> a[i] }" : f32
      poly.store %x to "{ S[i] -> a[i] }" : f32
    }
  }
  return
}

// -----
// No upper bound.
func.func @unbounded(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[i] : i >= 0 }" {
      %x = poly.load "{ S[i] -> a[i] }" : f32
      poly.store %x to "{ S[i] -> a[i] }" : f32
    }
  }
  return
}

// -----
// No array b.
func.func @undeclared(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[i] : 0 <= i < 8 }" {
      %x = poly.load "{ S[i] -> b[i] }" : f32
      poly.store %x to "{ S[i] -> a[i] }" : f32
    }
  }
  return
}

// -----
// One subscript too many.
func.func @rank(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[i] : 0 <= i < 8 }" {
      %x = poly.load "{ S[i] -> a[i, 0] }" : f32
      poly.store %x to "{ S[i] -> a[i] }" : f32
    }
  }
  return
}

// -----
// An element for some instances only.
func.func @partial(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[i] : 0 <= i < 8 }" {
      %x = poly.load "{ S[i] -> a[i] : i < 4 }" : f32
      poly.store %x to "{ S[i] -> a[i] }" : f32
    }
  }
  return
}

// -----
// Many elements for one instance.
func.func @many(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[i] : 0 <= i < 8 }" {
      %x = poly.load "{ S[i] -> a[j] }" : f32
      poly.store %x to "{ S[i] -> a[i] }" : f32
    }
  }
  return
}

// -----
// The wrong type.
func.func @element(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[i] : 0 <= i < 8 }" {
      %x = poly.load "{ S[i] -> a[i] }" : f64
    }
  }
  return
}

// -----
// n is not passed in.
func.func @parameter(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[i] : 0 <= i < 8 }" {
      %x = poly.value "[n] -> { S[i] -> [(n)] }"
    }
  }
  return
}

// -----
// No such role.
func.func @role(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "fast" "{ S[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" {
        %x = poly.load "{ S[i] -> a[i] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}

// -----
// The loop is another statement's.
func.func @value(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.loop "sequential" "{ T[i] -> [(i)] }" {
      poly.stmt "{ S[i] : 0 <= i < 8 }" {
        %x = poly.load "{ S[i] -> a[i] }" : f32
        poly.store %x to "{ S[i] -> a[i] }" : f32
      }
    }
  }
  return
}

// -----
// One name twice.
func.func @twice(%a: !llvm.ptr) {
  poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" ["4"] of f32 at %a : !llvm.ptr
    poly.array "a" "nest" ["8"] of f32
  }
  return
}
