// RUN: mlir-opt %s --test-math-algebraic-simplification
func.func @inverse_square(%x: i32) -> i32 {
  %exponent = arith.constant -2 : i32
  %r = math.ipowi %x, %exponent : i32
  return %r : i32
}
func.func @main() {
  %x = arith.constant 65536 : i32
  %r = call @inverse_square(%x) : (i32) -> i32
  vector.print %r : i32
  return
}
