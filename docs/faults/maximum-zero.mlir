// RUN: mlir-opt %s --arith-expand
func.func @greater(%a: f32, %b: f32) -> i32 {
  %m = arith.maximumf %a, %b : f32
  %bits = arith.bitcast %m : f32 to i32
  return %bits : i32
}
func.func @main() {
  %p = arith.constant 0.0 : f32
  %n = arith.constant -0.0 : f32
  %r = call @greater(%p, %n) : (f32, f32) -> i32
  vector.print %r : i32
  return
}
