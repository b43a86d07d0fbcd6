// RUN: mlir-opt %s --test-loop-unrolling=unroll-factor=2
func.func @trips(%from: index, %to: index, %step: index) -> index {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = scf.for %i = %from to %to step %step iter_args(%count = %zero) -> index {
    %next = arith.addi %count, %one : index
    scf.yield %next : index
  }
  return %n : index
}
func.func @main() {
  %from = arith.constant 3 : index
  %to = arith.constant 1 : index
  %step = arith.constant 2 : index
  %r = call @trips(%from, %to, %step) : (index, index, index) -> index
  vector.print %r : index
  return
}
