// RUN: mlir-opt %s --affine-loop-invariant-code-motion
func.func @print_quotients(%x: i32, %divisor: i32, %n: index) {
  affine.for %i = 0 to %n {
    %r = arith.divsi %x, %divisor : i32
    vector.print %r : i32
  }
  return
}
func.func @main() {
  %zero = arith.constant 0 : i32
  %n = arith.constant 0 : index
  call @print_quotients(%zero, %zero, %n) : (i32, i32, index) -> ()
  return
}
