// RUN: mlir-opt %s --test-loop-unrolling=unroll-factor=4
module {
  func.func @f(%arg0: i8, %arg1: index) -> index {
    %c0_i8 = arith.constant 0 : i8
    %0 = scf.for %arg2 = %c0_i8 to %arg0 step %arg0 iter_args(%arg3 = %arg1) -> (index)  : i8 {
      %c0 = arith.constant 0 : index
      scf.yield %c0 : index
    }
    return %0 : index
  }
}
