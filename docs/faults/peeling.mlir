// RUN: mlir-opt %s --scf-for-loop-peeling
module {
  func.func @f(%arg0: i32) -> i32 {
    %c0 = arith.constant 0 : index
    %c-3 = arith.constant -3 : index
    %c4 = arith.constant 4 : index
    %c0_i32 = arith.constant 0 : i32
    %0 = scf.for %arg1 = %c0 to %c-3 step %c4 iter_args(%arg2 = %c0_i32) -> (i32) {
      scf.yield %arg0 : i32
    }
    return %0 : i32
  }
}
