// RUN: mlir-opt %s --arith-expand
func.func @is_negative(%x: i128, %y: i128) -> i1 {
  %q = arith.floordivsi %x, %y : i128
  %zero = arith.constant 0 : i128
  %r = arith.cmpi slt, %q, %zero : i128
  return %r : i1
}
func.func @main() {
  %x = arith.constant -1 : i128
  %y = arith.constant 2 : i128
  %r = call @is_negative(%x, %y) : (i128, i128) -> i1
  vector.print %r : i1
  return
}
