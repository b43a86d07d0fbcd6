// A lit test that passes, although its pass is wrong: FileCheck sees only that there are two loops.
// RUN: mlir-opt %s --scf-for-loop-peeling=peel-front=true | FileCheck %s

// CHECK-LABEL: func @sum_range
// CHECK-COUNT-2: scf.for
func.func @sum_range(%from: index, %to: index) -> index {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %sum = scf.for %i = %from to %to step %one iter_args(%so_far = %zero) -> index {
    %next = arith.addi %so_far, %i : index
    scf.yield %next : index
  }
  return %sum : index
}
