// pipeline: poly-gpu-map{always}
// Every statement of this nest turned out to be dead, so there is nothing to launch.
func.func @empty() -> i1 {
  %ran = poly.scop "gpu"() assuming "{ : }" {
    poly.array "s" "nest" [] of i64
  }
  return %ran : i1
}
