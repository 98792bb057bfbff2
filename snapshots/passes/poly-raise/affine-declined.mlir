// pipeline: poly-raise
// flags: -o /dev/null
func.func private @log(index)

func.func @calls() {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      func.call @log(%j) : (index) -> ()
    }
  }
  return
}

func.func @halves(%a: memref<8x8xf16>, %x: f16) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      affine.store %x, %a[%i, %j] : memref<8x8xf16>
    }
  }
  return
}

func.func @single(%a: memref<8xf32>, %x: f32) {
  affine.for %i = 0 to 8 {
    affine.store %x, %a[%i] : memref<8xf32>
  }
  return
}
