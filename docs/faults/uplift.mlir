// RUN: mlir-opt %s --test-scf-uplift-while-to-for
module {
  func.func @f() -> index {
    %c0_i32 = arith.constant 0 : i32
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %0:2 = scf.while (%arg0 = %c0, %arg1 = %c0_i32) : (index, i32) -> (index, i32) {
      %1 = arith.cmpi slt, %arg0, %c0 : index
      scf.condition(%1) %arg0, %arg1 : index, i32
    } do {
    ^bb0(%arg0: index, %arg1: i32):
      %1 = arith.addi %arg0, %c1 : index
      scf.yield %1, %arg1 : index, i32
    }
    return %0#0 : index
  }
}
