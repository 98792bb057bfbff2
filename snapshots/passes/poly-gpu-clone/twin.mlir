// pipeline: poly-gpu-clone
// A CPU nest gets a GPU twin that runs first. A nest that is for the GPU already gets none.
func.func @cloned(%a: !llvm.ptr, %x: f32) -> i1 {
  %ran = poly.scop "cpu"() assuming "{ : }" {
    poly.array "a" "program" [] of f32 at %a : !llvm.ptr
    poly.stmt "{ S[] }" order "{ S[] -> [0] }" {
      poly.store %x to "{ S[] -> a[] }" : f32
    }
  }
  return %ran : i1
}

func.func @left_alone() -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {}
  return %ran : i1
}
