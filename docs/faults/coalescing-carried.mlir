// RUN: mlir-opt %s --affine-loop-coalescing
func.func @main() {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 iter_args(%count = %zero) -> i32 {
      vector.print %count : i32
      %next = arith.addi %count, %one : i32
      affine.yield %next : i32
    }
  }
  return
}
