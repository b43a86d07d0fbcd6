// RUN: mlir-opt %s --arith-expand=include-f4e2m1
func.func @narrow(%a: f32) -> i32 {
  %t = arith.truncf %a : f32 to f4E2M1FN
  %bits = arith.bitcast %t : f4E2M1FN to i4
  %wide = arith.extui %bits : i4 to i32
  return %wide : i32
}
func.func @main() {
  %x = arith.constant 5.0 : f32
  %r = call @narrow(%x) : (f32) -> i32
  vector.print %r : i32
  %z = arith.constant -0.0 : f32
  %s = call @narrow(%z) : (f32) -> i32
  vector.print %s : i32
  return
}
