// RUN: mlir-opt %s --int-range-optimizations
func.func @sum_or_seven(%n: index, %wants_sum: i1) -> i32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %seven = arith.constant 7 : i32
  %sum = scf.parallel (%i) = (%zero) to (%n) step (%one) init (%seven) -> i32 {
    scf.reduce(%seven : i32) {
    ^bb0(%a: i32, %b: i32):
      %both = arith.addi %a, %b : i32
      scf.reduce.return %both : i32
    }
  }
  %r = scf.if %wants_sum -> i32 {
    scf.yield %sum : i32
  } else {
    scf.yield %seven : i32
  }
  return %r : i32
}
func.func @main() {
  %n = arith.constant 2 : index
  %true = arith.constant true
  %r = call @sum_or_seven(%n, %true) : (index, i1) -> i32
  vector.print %r : i32
  return
}
