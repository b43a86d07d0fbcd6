// RUN: mlir-opt %s --arith-expand=include-f8e8m0
func.func @widen(%bits: i8) -> i32 {
  %scale = arith.bitcast %bits : i8 to f8E8M0FNU
  %wide = arith.extf %scale : f8E8M0FNU to f32
  %r = arith.bitcast %wide : f32 to i32
  return %r : i32
}
func.func @main() {
  %x = arith.constant 0 : i8
  %r = call @widen(%x) : (i8) -> i32
  vector.print %r : i32
  return
}
