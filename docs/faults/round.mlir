// RUN: mlir-opt %s --math-expand-ops
func.func @nearest(%x: f32) -> f32 {
  %r = math.round %x : f32
  return %r : f32
}
func.func @main() {
  %x = arith.constant 0.49999997 : f32
  %r = call @nearest(%x) : (f32) -> f32
  vector.print %r : f32
  return
}
