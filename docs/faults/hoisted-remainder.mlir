// RUN: mlir-opt %s --loop-invariant-code-motion
func.func @print_remainders(%x: i32, %n: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %i = %zero to %n step %one : i32 {
    %r = arith.remsi %x, %n : i32
    vector.print %r : i32
  }
  return
}
func.func @main() {
  %zero = arith.constant 0 : i32
  call @print_remainders(%zero, %zero) : (i32, i32) -> ()
  return
}
