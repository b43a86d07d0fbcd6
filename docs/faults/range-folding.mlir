// RUN: mlir-opt %s --scf-for-loop-range-folding
module {
  func.func @f(%arg1: i16, %arg2: i32, %arg3: i16) {
    %0:2 = scf.for %arg16 = %arg2 to %arg2 step %arg2 iter_args(%arg17 = %arg1, %arg18 = %arg3) -> (i16, i16)  : i32 {
      %1 = arith.muli %arg16, %arg2 : i32
      scf.yield %arg1, %arg1 : i16, i16
    }
    return
  }
}
