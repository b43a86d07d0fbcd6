// RUN: mlir-opt %s --test-vector-unrolling-patterns
module {
  func.func @f(%arg0: vector<4xi32>, %arg1: i32) -> i32 {
    %0 = vector.reduction <xor>, %arg0, %arg1 : vector<4xi32> into i32
    return %0 : i32
  }
}
